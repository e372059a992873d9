"""OBO ontologies: live terms, their `is_a` and `relationship` lines, definitions and synonyms."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pdkgc.errors import PdkgcError
from pdkgc.graph import Notes
from pdkgc.graph.text import clean
from pdkgc.readers.assemble import Contents
from pdkgc.readers.files import text_lines
from pdkgc.readers.ontology import describe
from pdkgc.readers.texts import Texts

Stanza = dict[str, list[str]]

_LINE = re.compile(r"([\w-]+)\s*:(.*)")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_TRAILER = re.compile(r"(?:^|\s)(?:!|\{[\w:-]+=)")  # a comment, or modifiers
_WORD_COUNTS = {"id": 1, "is_a": 1, "instance_of": 1, "relationship": 2}
_SYNONYMS = ("synonym", "exact_synonym", "narrow_synonym", "broad_synonym", "related_synonym")
_AXIOMS = ("intersection_of", "union_of", "disjoint_from", "equivalent_to")


def read_obo(path: Path, encoding: str, notes: Notes) -> Contents:
    stanzas = list(_stanzas(path, encoding))
    obsolete = {tags["id"][0] for _, tags in stanzas if tags["is_obsolete"] == ["true"]}
    triples, entity_rows, relation_rows = [], [], []
    for kind, tags in stanzas:
        term = tags["id"][0]
        name, definition = ((values or [""])[0] for values in (tags["name"], tags["def"] or tags["comment"]))
        row = (term, name, describe(name, definition, [text for tag in _SYNONYMS for text in tags[tag]]), "")
        if kind == "Typedef":
            relation_rows.append(row)
            continue
        if term in obsolete:
            notes.leave_out("obsolete terms")
        else:
            entity_rows.append(row)
        triples += [(term, tag, parent) for tag in ("is_a", "instance_of") for parent in tags[tag]]
        triples += [(term, relation, tail) for relation, tail in map(str.split, tags["relationship"])]
        notes.leave_out(
            "lines of logical definitions and disjointness", sum(len(tags[tag]) for tag in _AXIOMS)
        )
    live = [triple for triple in triples if triple[0] not in obsolete and triple[2] not in obsolete]
    notes.leave_out("facts about obsolete terms", len(triples) - len(live))
    return Contents.from_triples(
        live, str(path), Texts.from_rows(entity_rows), Texts.from_rows(relation_rows)
    )


def _stanzas(path: Path, encoding: str) -> Iterator[tuple[str, Stanza]]:
    kind, start = "", 0
    tags: Stanza = defaultdict(list)

    def finished() -> Iterator[tuple[str, Stanza]]:
        if kind in ("Term", "Typedef", "Instance"):
            if len(tags["id"]) != 1:
                raise PdkgcError(f"{path}, line {start}: a [{kind}] needs one id, not {len(tags['id'])}")
            yield kind, tags

    for number, line in enumerate(map(str.strip, text_lines(path, encoding)), 1):
        if line.startswith("["):
            yield from finished()
            kind, start, tags = line[1:].partition("]")[0].strip().title(), number, defaultdict(list)
        elif line and line[0] != "!" and kind:
            if not (match := _LINE.fullmatch(line)):
                raise PdkgcError(f"{path}, line {number}: expected 'tag: value', not {line!r:.60}")
            tag, value = match[1], _value(match[1], match[2].strip())
            if tag in _WORD_COUNTS and len(value.split()) != _WORD_COUNTS[tag]:
                expected = "a relation and a term" if tag == "relationship" else "one id"
                raise PdkgcError(f"{path}, line {number}: {tag} takes {expected}, not {value!r:.60}")
            tags[tag].append(value)
    yield from finished()


def _value(tag: str, text: str) -> str:
    quoted = _QUOTED.match(text) if tag == "def" or tag in _SYNONYMS else None
    text = quoted[1] if quoted else _TRAILER.split(text, maxsplit=1)[0]
    return clean(re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntW" else escape[1], text))
