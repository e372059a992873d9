"""Printing what was understood of a graph."""

from collections.abc import Iterator
from typing import Any

from pdkgc.cli.terminal import print_json, say
from pdkgc.graph import Graph, summary

_LISTED = 12


def print_summary(graph: Graph, *, short: bool, as_json: bool = False) -> None:
    """The short form goes to stderr, beside a command's progress; the full form and JSON go to stdout."""
    facts = summary(graph)
    if as_json:
        print_json(facts)
        return
    for line in _short_form(facts) if short else _full_form(facts):
        say(line, aside=short)


def _overview(facts: dict[str, Any]) -> Iterator[str]:
    entities, relations = facts["text"]["entities"], facts["text"]["relations"]
    yield "{source}: {entities:,} entities, {relations:,} relations, {facts:,} facts".format_map(facts)
    yield "Split ({split}): {train:,} train, {valid:,} valid, {test:,} test".format_map(facts)
    yield (
        f"Text: {entities['named']:,} entities named, {entities['described']:,} described, "
        f"{entities['typed']:,} typed; {relations['named']:,} relations named"
        + ("" if facts["language"] == "en" else "; not English")
    )
    if facts["entities_without_facts"]:
        yield f"Entities with no facts, which are candidates too: {facts['entities_without_facts']:,}"
    held_out = "test" if facts["test"] else "valid"
    phrases = {
        "in_train": "are also in train",
        "mirror_in_train": "have their mirror in train",
        "unseen_entity": "have an entity with no training fact",
    }
    for key, count in facts["leakage"][held_out].items():
        if count:
            yield f"{count:,} {held_out} facts ({count / facts[held_out]:.1%}) {phrases[key]}"
    yield from (f"Note: {remark}" for remark in facts["remarks"])


def _short_form(facts: dict[str, Any]) -> Iterator[str]:
    yield from _overview(facts)
    yield f"For example: {_fact(facts['sample'][0])}"
    if facts["set_aside"]:
        what, count = next(iter(facts["set_aside"].items()))
        more = " and more" if len(facts["set_aside"]) > 1 else ""
        yield f"Set aside: {what} ({count:,}){more}; see `pdkgc inspect`"


def _full_form(facts: dict[str, Any]) -> Iterator[str]:
    yield from _overview(facts)
    names = {relation["id"]: relation["name"] for relation in facts["facts_by_relation"]}
    by_size = [f"{relation['facts']:>9,}  {relation['name']}" for relation in facts["facts_by_relation"]]
    sections = {
        "Columns": [
            f"{origin}: " + ", ".join(f"{role} = {column}" for role, column in roles.items())
            for origin, roles in facts["columns"].items()
        ],
        "Sample facts": [_fact(fact) for fact in facts["sample"]],
        "Facts by relation": _shortened(by_size),
        "Symmetric relations": _shortened([names[relation] for relation in facts["symmetric"]]),
        "Inverse relations": _shortened(
            [f"{names[one]} <-> {names[other]}" for one, other in facts["inverse"]]
        ),
        "Set aside": [f"{count:>9,}  {what}" for what, count in facts["set_aside"].items()],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines))


def _fact(names: list[str]) -> str:
    return " | ".join(name if len(name) <= 60 else name[:57] + "..." for name in names)


def _shortened(lines: list[str]) -> list[str]:
    more = len(lines) - _LISTED
    return lines if more <= 1 else [*lines[:_LISTED], f"and {more:,} more (see --json)"]
