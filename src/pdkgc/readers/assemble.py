"""From tables of strings to a Graph."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph import Graph, Notes, Vocabulary
from pdkgc.graph.facts import distinct, no_facts
from pdkgc.graph.split import split
from pdkgc.readers.edges import ROLES, Edges
from pdkgc.readers.headers import find_column, plain
from pdkgc.readers.table import cleaned, encode, string_array
from pdkgc.readers.texts import text_frame

UNSPLIT = "all"


@dataclass
class Contents:
    """What a source holds. Of two text tables the later wins."""

    edges: dict[str, Edges]  # by UNSPLIT, or by "train", "valid" and "test"
    entity_texts: list[pd.DataFrame] = field(default_factory=list)
    relation_texts: list[pd.DataFrame] = field(default_factory=list)


def assemble(contents: Contents, notes: Notes, seed: int) -> Graph:
    parts = list(contents.edges.values())
    ends, entity_ids = encode([edges.column(role) for role in ("head", "tail") for edges in parts])
    links, relation_ids = encode([edges.column("relation") for edges in parts])
    heads, tails = ends.reshape(2, -1)
    rows = np.stack([heads, links, tails], axis=1)
    used_entities, used_relations = entity_ids.to_pylist(), relation_ids.to_pylist()
    # The empty string sorts first.
    missing = (rows == 0) & [ids[:1] == [""] for ids in (used_entities, used_relations, used_entities)]

    entity_texts = [*_inline_names(parts, "head", "tail"), *contents.entity_texts]
    relation_texts = [*_inline_names(parts, "relation"), *contents.relation_texts]
    entities, entity_index = _vocabulary("entity", used_entities, entity_texts, notes)
    relations, relation_index = _vocabulary("relation", used_relations, relation_texts, notes)
    for position, index in enumerate((entity_index, relation_index, entity_index)):
        rows[:, position] = index[rows[:, position]]

    splits, start = {}, 0
    for name, edges in contents.edges.items():
        own = slice(start, start := start + len(edges.table.lines))
        splits[name] = rows[own][_filled_rows(edges, missing[own])]
    return split_graph(entities, relations, splits, notes, seed)


def split_graph(
    entities: Vocabulary, relations: Vocabulary, splits: dict[str, np.ndarray], notes: Notes, seed: int
) -> Graph:
    """Use the splits that are given, and draw those that training needs."""
    if seed < 0:
        raise PdkgcError(f"--seed must be 0 or more, not {seed}")
    unique = {name: distinct(facts.astype(np.int32, copy=False)) for name, facts in splits.items()}
    notes.leave_out("repeats of a fact", sum(map(len, splits.values())) - sum(map(len, unique.values())))
    train, valid, test = (unique.get(name, no_facts()) for name in ("train", "valid", "test"))
    if not len(unique.get(UNSPLIT, train)):
        raise PdkgcError(f"{notes.source} has no facts to train on")
    if UNSPLIT in unique:
        train, valid, test = split(unique[UNSPLIT], len(relations), seed)
        notes.split = f"automatic, seed {seed}"
    elif not len(valid):
        train, valid, _ = split(train, len(relations), seed, with_test=False)
        notes.split = f"valid drawn from train, seed {seed}"
    return Graph(entities, relations, train, valid, test, notes=notes)


def with_texts(vocabulary: Vocabulary, tables: list[pd.DataFrame], notes: Notes) -> Vocabulary:
    """The vocabulary with the tables' text, and any entities that only they have appended."""
    tables = [_fitted(table, vocabulary.ids, vocabulary.kind, notes) for table in tables]
    return vocabulary.extended([], pd.concat(tables)) if tables else vocabulary


def _vocabulary(
    kind: str, used: list[str], tables: list[pd.DataFrame], notes: Notes
) -> tuple[Vocabulary, np.ndarray]:
    """Sorted ids, so that neither row order nor the split moves one; and where each used id went."""
    texts = pd.concat([_fitted(table, used, kind, notes) for table in tables]) if tables else None
    text_ids = string_array([] if texts is None else texts["id"])
    codes, ids = (
        encode([string_array(used), text_ids]) if tables else (np.arange(len(used)), string_array(used))
    )
    blank = used[:1] == [""]
    return Vocabulary(kind=kind).extended(ids[int(blank) :].to_pylist(), texts), codes[: len(used)] - blank


def _fitted(texts: pd.DataFrame, used: list[str], kind: str, notes: Notes) -> pd.DataFrame:
    """Check that a user's text table is about this graph. Text without facts makes an entity, not a relation."""
    is_used = texts["id"].isin(used)
    origin = texts.attrs.get("origin")
    if origin and len(texts) and used and not is_used.any():
        raise PdkgcError(
            f"{origin}: none of its ids, such as {texts['id'].iloc[0]!r}, is among the facts' {kind} ids, "
            f"such as {used[-1]!r}; name the matching column 'id'"
        )
    if origin and not texts.attrs["has_header"] and len(texts) > 1 and not is_used[0] and is_used[1:].all():
        notes.remarks.append(f"the first row of {origin} was taken for a header: its id alone is in no fact")
        return texts[1:]
    if kind == "relation":
        notes.leave_out("relations with text but no facts", (~is_used).sum() if origin else 0)
        return texts[is_used]
    return texts


def _inline_names(parts: list[Edges], *roles: str) -> list[pd.DataFrame]:
    """Names in columns beside the ids, as in the files that `discover` writes."""
    tables = []
    for edges in parts:
        header = edges.table.header or []
        for role in (role for role in roles if header and role in edges.roles):
            stem = plain(header[edges.roles[role]]).removesuffix("id")
            position = find_column(header, [stem + "name", stem + "label"], list(edges.roles.values()))
            if stem and position is not None:
                names = text_frame(
                    {"id": cleaned(edges.column(role)), "name": cleaned(edges.table.column(position))}
                )
                tables.append(names[names["id"] != ""].drop_duplicates().sort_values("name"))
    return tables


def _filled_rows(edges: Edges, missing: np.ndarray) -> np.ndarray:
    empty = missing[:, [ROLES.index(role) for role in edges.roles]].all(axis=1)
    for row in np.flatnonzero(missing.any(axis=1) & ~empty)[:1]:
        raise PdkgcError(f"{edges.table.place(row)}: the fact has no {ROLES[missing[row].argmax()]}")
    return ~empty
