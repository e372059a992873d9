"""From tables of strings to a Graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from pdkgc.errors import PdkgcError
from pdkgc.graph import Graph, Notes, Vocabulary
from pdkgc.graph.facts import ROLES, distinct, no_facts
from pdkgc.graph.split import split
from pdkgc.readers.edges import Edges, named_ends
from pdkgc.readers.headers import find_column, plain
from pdkgc.readers.table import cleaned, encode
from pdkgc.readers.texts import Texts, text_frame

UNSPLIT = "all"


@dataclass
class Contents:
    """What a source holds. Where two tables have text for an id, the later one wins."""

    edges: dict[str, Edges]  # by UNSPLIT, or by "train", "valid" and "test"
    entity_texts: list[Texts] = field(default_factory=list)
    relation_texts: list[Texts] = field(default_factory=list)
    text_makes_entities: bool = True

    @classmethod
    def from_triples(
        cls, triples: Sequence[tuple[str, str, str]], origin: str, entities: Texts, relations: Texts
    ) -> "Contents":
        return cls({UNSPLIT: Edges.from_triples(triples, origin)}, [entities], [relations])


def assemble(contents: Contents, notes: Notes) -> tuple[Vocabulary, Vocabulary, dict[str, np.ndarray]]:
    """Entities, relations and facts. Ids are sorted, so that neither row order nor the split moves one."""
    parts = list(contents.edges.values())
    ends, entity_ids = encode(edges.column(role) for role in ("head", "tail") for edges in parts)
    links, relation_ids = encode(edges.column("relation") for edges in parts)
    entity_texts = _inline_names(parts, "head", "tail") + contents.entity_texts
    relation_texts = _inline_names(parts, "relation") + contents.relation_texts
    entities, entity_index = _vocabulary(
        "entity", entity_ids, entity_texts, contents.text_makes_entities, notes
    )
    relations, relation_index = _vocabulary("relation", relation_ids, relation_texts, False, notes)
    heads, tails = entity_index[ends].reshape(2, -1)
    rows = np.stack([heads, relation_index[links], tails], axis=1)
    by_part = np.split(rows, np.cumsum([len(edges.table.lines) for edges in parts]))
    splits = {
        name: _complete(own, edges)
        for (name, edges), own in zip(contents.edges.items(), by_part, strict=False)
    }
    if broken := [identifier for identifier in entities.ids + relations.ids if "\n" in identifier]:
        notes.remarks.append(f"ids such as {broken[0]!r:.80} hold a line break: is there a stray quote?")
    fewest_ends = min(np.count_nonzero(np.bincount(end + 1)) for end in (heads, tails))
    if len(relations) > fewest_ends and not named_ends(parts[0].table.header or []):
        notes.remarks.append(
            "there are more relations than heads or than tails: if the columns are in another order "
            "than head, relation, tail, set --columns"
        )
    return entities, relations, splits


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
        reasons = "".join(f"; set aside: {count:,} {what}" for what, count in notes.set_aside.most_common(1))
        raise PdkgcError(f"{notes.source} has no facts{reasons}")
    if UNSPLIT in unique:
        train, valid, test = split(unique[UNSPLIT], len(relations), seed)
        notes.split = f"automatic, seed {seed}"
    elif not len(valid):
        train, valid, _ = split(train, len(relations), seed, with_test=False)
        notes.split = f"valid drawn from train, seed {seed}"
    return Graph(entities, relations, train, valid, test, notes=notes)


def with_texts(vocabulary: Vocabulary, tables: list[Texts], notes: Notes) -> Vocabulary:
    """The vocabulary with the tables' text, and any entities that only they have appended."""
    used = pd.Series(vocabulary.ids, dtype=str)
    return vocabulary.extended([], _merged(tables, used, vocabulary.kind, vocabulary.kind == "entity", notes))


def _vocabulary(
    kind: str, ids: pa.Array, tables: list[Texts], keep_unused: bool, notes: Notes
) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary, and the place in it of each of the facts' sorted ids: -1 for an empty cell."""
    cells = ids.to_pandas().astype(str)
    used = cells[cells != ""]
    texts = _merged(tables, used, kind, keep_unused, notes)
    everything = pd.Index(pd.concat([used, texts["id"]]).drop_duplicates().sort_values())
    vocabulary = Vocabulary(kind=kind).extended(everything.tolist(), texts)
    return vocabulary, everything.get_indexer(cells).astype(np.int32)


def _merged(tables: list[Texts], used: pd.Series, kind: str, keep_unused: bool, notes: Notes) -> pd.DataFrame:
    """One table of text, after checking that each of the user's is about this graph."""
    frames = [text_frame({})]
    for texts in tables:
        frame, is_used = texts.frame, pd.Index(used).get_indexer(texts.frame["id"]) >= 0
        if texts.origin and len(frame) and len(used) and not is_used.any():
            raise PdkgcError(
                f"{texts.origin}: none of its ids, such as {frame['id'].iloc[0]!r:.60}, is among the facts' "
                f"{kind} ids, such as {used.iloc[0]!r:.60}; name the matching column 'id'"
            )
        if not texts.has_header and len(frame) > 1 and not is_used[0] and is_used[1:].mean() > 0.9:
            notes.remarks.append(
                f"the first row of {texts.origin} was taken for a header: no fact has its id"
            )
            frame, is_used = frame[1:], is_used[1:]
        if texts.origin and not keep_unused:
            notes.leave_out(f"{kind} texts whose id is in no fact", (~is_used).sum())
        frames.append(frame if keep_unused else frame[is_used])
    return pd.concat(frames)


def _inline_names(parts: list[Edges], *roles: str) -> list[Texts]:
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
                tables.append(names[names["id"] != ""].drop_duplicates())
    return [Texts(pd.concat(tables).sort_values("name"))] if tables else []


def _complete(rows: np.ndarray, edges: Edges) -> np.ndarray:
    """The rows less the empty ones. A row with only part of a fact is an error."""
    missing = rows < 0
    empty = missing[:, [ROLES.index(role) for role in edges.roles]].all(axis=1)
    for row in np.flatnonzero(missing.any(axis=1) & ~empty)[:1]:
        raise PdkgcError(f"{edges.table.place(row)}: the fact has no {ROLES[missing[row].argmax()]}")
    return rows[~empty]
