"""Folders: the layouts in which benchmarks are published, and a table of edges beside one of nodes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from pdkgc.errors import PdkgcError
from pdkgc.graph import Graph, Notes, Vocabulary
from pdkgc.readers.assemble import UNSPLIT, Contents, split_graph
from pdkgc.readers.delimited import SPACES, read_delimited
from pdkgc.readers.edges import Columns, Edges, read_edges
from pdkgc.readers.files import stem_of, suffix_of, text_lines
from pdkgc.readers.formats import TABLE_SUFFIXES
from pdkgc.readers.table import Rows, cleaned
from pdkgc.readers.texts import Texts, read_text_table, text_frame

_SPLITS = {"train": "train|training", "valid": "valid|validation|val|dev", "test": "test|testing"}
_EDGES = "edges?|triples|facts|links|relationships|rels"
_NODES = "nodes?|entities|vertices"
_RELATIONS = "relations|metaedges|predicates"


class Folder:
    """A folder's tables. Those never asked for are reported as set aside."""

    def __init__(self, path: Path, encoding: str, notes: Notes) -> None:
        self.path, self.encoding, self.notes = path, encoding, notes
        try:
            files = sorted(file for file in path.iterdir() if file.is_file() and file.name[0] not in ".~")
        except OSError as error:
            raise PdkgcError(f"{path}: {error.strerror}") from None
        self.unread = [file for file in files if suffix_of(file) in (*TABLE_SUFFIXES, ".json")]

    def take(self, pattern: str, *, anywhere: bool = False) -> Path | None:
        """The file whose name matches, or with `anywhere` has a matching word."""
        pattern = rf"(.*[\W_])?({pattern})([\W_].*)?" if anywhere else pattern
        matches = [file for file in self.unread if re.fullmatch(pattern, stem_of(file))]
        if len(matches) > 1:
            raise PdkgcError(
                f"{self.path}: both {matches[0].name} and {matches[1].name} could be meant; "
                "join them, or give one file of facts with --entities and --relations"
            )
        if matches:
            self.unread.remove(matches[0])
        return matches[0] if matches else None

    def pairs(self, stem: str, column: str, *, counted: bool = False) -> pd.DataFrame:
        """A headerless file of a key, a tab and text in which quotes mean nothing; empty if it is absent."""
        path = self.take(stem)
        lines = list(text_lines(path, self.encoding)) if path else []
        start = int(counted and bool(lines) and lines[0].strip().isdecimal())
        rows = [
            line.partition("\t") if "\t" in line else line.rpartition(" ")
            for line in lines[start:]
            if line.strip()
        ]
        keys, values = (cleaned(pa.array([row[at] for row in rows], pa.large_string())) for at in (0, 2))
        return text_frame({"id": keys, column: values})


def read_folder(path: Path, columns: Columns, encoding: str, notes: Notes, seed: int) -> Contents | Graph:
    folder = Folder(path, encoding, notes)
    numbered = any(stem_of(file) == "train2id" for file in folder.unread)
    result = _read_id_files(folder, seed) if numbered else _read_tables(folder, columns)
    if folder.unread:
        names = ", ".join(file.name for file in folder.unread[:6])
        notes.leave_out(f"files with no known role ({names})", len(folder.unread))
    return result


def _read_tables(folder: Folder, columns: Columns) -> Contents:
    files = {name: file for name, pattern in _SPLITS.items() if (file := folder.take(pattern))}
    entity_texts = [
        Texts(folder.pairs("entity2text", "name")),
        Texts(folder.pairs("entity2textlong", "description")),
    ]
    relation_texts = [Texts(folder.pairs("relation2text", "name"))]
    relations = folder.take(_RELATIONS, anywhere=True)
    entities = folder.take(_NODES, anywhere=True)
    if not files:
        only = folder.unread.pop() if len(folder.unread) == 1 else None
        if file := only or folder.take(_EDGES, anywhere=True):
            files = {UNSPLIT: file}
        elif relations and not folder.unread:
            files, relations = {UNSPLIT: relations}, None
    if not files.keys() & {"train", UNSPLIT}:
        raise PdkgcError(
            f"{folder.path} has no train file and no table of edges; give the file that has the facts"
        )
    for file, tables in ((entities, entity_texts), (relations, relation_texts)):
        if file:
            tables.append(read_text_table(file, folder.encoding, folder.notes))
    edges: dict[str, Edges] = {}
    for name, file in files.items():
        if not edges:
            edges[name] = read_edges(file, columns, folder.encoding, folder.notes)
        elif file.stat().st_size:
            # A small split cannot tell its own header from a fact; train can.
            header = edges["train"].table.header or []
            edges[name] = read_edges(file, columns, folder.encoding, folder.notes, known_header=header)
    return Contents(edges, entity_texts, relation_texts)


def _read_id_files(folder: Folder, seed: int) -> Graph:
    """OpenKE's layout: line 1 is a count, and facts are `head tail relation`, by number."""
    entities, relations = _numbered_vocabulary(folder, "entity"), _numbered_vocabulary(folder, "relation")
    splits = {}
    for name in _SPLITS:
        if path := folder.take(f"{name}2id"):
            rows = _counted_rows(read_delimited(path, folder.encoding, SPACES))
            table = rows.table(width=3)
            limits = {0: len(entities), 2: len(relations), 1: len(entities)}
            numbers = [_numbers(table.column(at).to_pandas(), limit, rows) for at, limit in limits.items()]
            splits[name] = np.stack(numbers, axis=1)
            folder.notes.columns[str(path)] = {"head": "column 1", "relation": "column 3", "tail": "column 2"}
    return split_graph(entities, relations, splits, folder.notes, seed)


def _counted_rows(rows: Rows) -> Rows:
    first = rows.top[0]
    if len(first) > 1:
        return rows
    if first[0] != str(len(rows) - 1):
        raise PdkgcError(f"{rows.place(0)} promises {first[0]!r:.30} rows, but {len(rows) - 1} follow")
    return rows.select(slice(1, None))


def _numbers(cells: pd.Series, limit: int, rows: Rows) -> np.ndarray:
    numbers = cells.where(cells.str.fullmatch("[0-9]{1,9}"), str(limit)).astype("int32[pyarrow]").to_numpy()
    for row in np.flatnonzero(numbers >= limit)[:1]:
        raise PdkgcError(f"{rows.place(row)}: expected a number under {limit}, not {cells[row]!r:.30}")
    return numbers


def _numbered_vocabulary(folder: Folder, kind: str) -> Vocabulary:
    listed = folder.pairs(f"{kind}2id", "name", counted=True)
    id_of = dict(zip(listed["name"].tolist(), listed["id"].tolist(), strict=True))
    ids = [id_of.get(str(number), "") for number in range(len(listed))]
    if not ids or "" in ids or len(set(ids)) < len(ids):
        raise PdkgcError(f"{folder.path / f'{kind}2id.txt'} must exist and number each id once, from 0")
    texts = pd.concat(
        folder.pairs(f"{kind}id2{text}", text, counted=True) for text in ("name", "description")
    )
    for number in texts["id"][~texts["id"].isin(id_of)].iloc[:1]:
        raise PdkgcError(f"{folder.path}: there is text for {kind} {number!r:.30}, which {kind}2id.txt lacks")
    return Vocabulary(kind=kind).extended(ids, texts.assign(id=texts["id"].map(id_of)))
