"""Facts from a table: finding its head, relation and tail."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdkgc.errors import PdkgcError
from pdkgc.graph import Notes
from pdkgc.graph.facts import ROLES
from pdkgc.readers.files import suffix_of
from pdkgc.readers.formats import as_path, read_tabular
from pdkgc.readers.headers import content_columns, find_column, headed, plain, record_columns
from pdkgc.readers.table import TEXT, Rows, Table, string_array

UNNAMED_RELATION = "related_to"
Columns = str | Sequence[str | int] | None

# Ends are matched as pairs, so that a "source" of provenance beside subject and object is not a head.
_FAMILIES = [
    ("head", "relation", "tail"),
    ("subject", "predicate", "object"),
    ("startid", "type", "endid"),
    ("source", "type", "target"),
    ("from", "type", "to"),
    ("src", "type", "dst"),
    ("node1", "label", "node2"),
    ("entity1", "relation", "entity2"),
    ("start", "type", "end"),
    ("subj", "pred", "obj"),
    ("h", "r", "t"),
    ("s", "p", "o"),
]
_SURE_RELATION_NAMES = ["predicate", "relation", "relationship", "rel", "relationid", "predicateid"]
_RELATION_TYPE_NAMES = ["relationtype", "relationshiptype", "reltype", "edgetype", "interaction", "metaedge"]
RELATION_NAMES = [*_SURE_RELATION_NAMES, *_RELATION_TYPE_NAMES, "property", "type", "label", "edge"]
_NOT_RELATIONS = {"id", "key", "weight", "score", "probability", "confidence", "count", "value", "distance"}
_HEADER_SAMPLE = 10_000
_HINT = "set --columns HEAD,RELATION,TAIL, by name or by number from 1"


@dataclass(frozen=True)
class Edges:
    """A table and the positions of its head, its tail and, if it has one, its relation."""

    table: Table
    roles: dict[str, int]

    def column(self, role: str) -> pa.Array:
        if role in self.roles:
            return self.table.column(self.roles[role])
        return pa.repeat(pa.scalar(UNNAMED_RELATION, TEXT), len(self.table.lines))

    @classmethod
    def from_triples(cls, triples: Sequence[tuple[str, str, str]], origin: str) -> "Edges":
        def column(position: int) -> pa.Array:
            return string_array([triple[position] for triple in triples])

        table = Table(origin, list(ROLES), 3, column, np.arange(1, len(triples) + 1), "fact")
        return cls(table, {role: position for position, role in enumerate(ROLES)})


def read_edges(
    source: Any,
    columns: Columns,
    encoding: str,
    notes: Notes,
    *,
    rows_to_guess: int = 2,
    known_header: list[str] | None = None,
) -> Edges:
    """An unusual header is told from a fact by `known_header`, else by at least `rows_to_guess` rows."""
    wanted = parse_columns(columns)
    data = read_tabular(source, encoding, lambda row: row == known_header or _is_header(row, wanted), notes)
    if isinstance(data, Rows):
        if suffix_of(as_path(source)) == ".sif" and not wanted and (data.widths != 3).any():
            return _spread_sif(data, notes)
        guess = known_header is None and len(data) > rows_to_guess
        data = _without_usual_header(data, wanted, guess, notes)
    edges = Edges(data, _roles(data, wanted))
    record_columns(data, edges.roles, notes)
    if "relation" not in edges.roles:
        notes.remarks.append(f"{data.origin} has no relation column, so every fact is {UNNAMED_RELATION!r}")
    _check_id_spaces(edges)
    _check_single_values(edges)
    return edges


def named_ends(header: Sequence[str]) -> dict[str, int]:
    """The roles that a header gives by their usual names; empty unless it has both ends."""
    for head, relation, tail in _FAMILIES:
        for ending in ("", "id", "node", "entity", "name", "label"):
            ends = find_column(header, [head + ending]), find_column(header, [tail + ending])
            if None not in ends:
                # Beside a column named for the relation, "type" and "label" say something else.
                own = [] if relation in ("type", "label") else [relation, relation + ending]
                found = ends[0], find_column(header, [*own, *RELATION_NAMES], ends), ends[1]
                return {role: at for role, at in zip(ROLES, found, strict=True) if at is not None}
    return {}


def parse_columns(columns: Columns) -> list[str]:
    wanted = [
        str(name).strip() for name in (columns.split(",") if isinstance(columns, str) else columns or ())
    ]
    if wanted and (len(wanted) not in (2, 3) or len(set(wanted)) < len(wanted)):
        raise PdkgcError(f"--columns {','.join(wanted)!r} does not give three different columns; {_HINT}")
    return wanted


def _is_header(row: list[str], wanted: list[str]) -> bool:
    names = [name.casefold() for name in wanted if not name.isdecimal()]
    if names:
        # Most of them will do, so that a misspelt one is reported against the real header.
        return 2 * len(set(names) & {cell.casefold() for cell in row}) > len(names)
    roles = named_ends(row)
    # Single letters make a header only as a full set: "s likes o" is a fact.
    return bool(roles) and (len(roles) == 3 or len(plain(row[roles["head"]])) > 1)


def _roles(table: Table, wanted: list[str]) -> dict[str, int]:
    if wanted:
        roles = ROLES if len(wanted) == 3 else ("head", "tail")
        return {role: _position(table, name) for role, name in zip(roles, wanted, strict=True)}
    header = table.header or []
    named = named_ends(header)
    if len(named) == 3:
        return named
    positions = content_columns(table) if table.width != 3 or named or "" in header else [0, 1, 2]
    if named:
        rest = [
            at for at in positions if at not in named.values() and plain(header[at]) not in _NOT_RELATIONS
        ]
        if len(rest) > 1:
            raise PdkgcError(
                f"{table.origin}: no column among {header!r:.200} is named as the relation; {_HINT}"
            )
        return named | dict(zip(["relation"], rest, strict=False))
    if not len(table.lines):
        raise PdkgcError(f"{table.origin} has no facts")
    if len(positions) != 3:
        raise PdkgcError(
            f"{table.place(0)}: expected 3 columns or usual names, found {len(positions)}; {_HINT}"
        )
    if header and find_column(header, _SURE_RELATION_NAMES) not in (None, positions[1]):
        raise PdkgcError(f"{table.origin}: the relation is not the middle one of {header!r:.200}; {_HINT}")
    return dict(zip(ROLES, positions, strict=True))


def _position(table: Table, name: str) -> int:
    header = [column.casefold() for column in table.header or []]
    if name.isdecimal() and 1 <= int(name) <= table.width:
        return int(name) - 1
    if name.casefold() in header:
        return header.index(name.casefold())
    has = f"{table.header!r:.200}" if table.header else f"{table.width} columns and no such header"
    raise PdkgcError(f"--columns: no column {name!r} in {table.origin}, which has {has}")


def _without_usual_header(rows: Rows, wanted: list[str], guess: bool, notes: Notes) -> Table:
    width = max(int(np.median(rows.widths)), min(3, rows.widths.max()))
    # Columns given by number say nothing of the others, which may be ragged.
    table = rows.table(width=rows.widths.max() if wanted else width)
    if wanted:
        return table
    if table.width > 3 and not rows.top[0][0] and len(content_columns(table)) == 4:
        return headed(rows, notes)  # the blank corner above an index column
    columns = [table.column(position) for position in _roles(table, wanted).values()]
    first = [column[0].as_py() for column in columns]
    if not all(first) or _recurs(first, columns):
        return table
    if plain(first[1]) not in RELATION_NAMES:
        loners = _loners(columns)
        if not guess or not loners[0] or np.mean(loners[1:]) > 0.1:
            return table
        if any(loners[1:]):
            raise PdkgcError(
                f"{rows.place(0)} could be a header or a fact; set --columns {','.join(first)!r:.100} "
                "if it is a header, or --columns 1,2,3 if it is a fact"
            )
    notes.remarks.append(
        f"{rows.place(0)}, {first!r:.100}, was taken for a header; set --columns 1,2,3 if it is a fact"
    )
    return headed(rows, notes)


def _recurs(first: list[str], columns: list[pa.Array]) -> bool:
    """Whether the first row's relation is used again, or both of its ends are."""

    def again(value: str, *places: pa.Array) -> bool:
        return any(pc.any(pc.equal(column[1:], value)).as_py() for column in places)

    ends = columns[0], columns[2]
    return again(first[1], columns[1]) or (again(first[0], *ends) and again(first[2], *ends))


def _loners(columns: list[pa.Array]) -> list[bool]:
    """For the first rows, whether no cell is like any other row's. Q42 is like Q7, and an IRI like any."""
    shapes = [pc.replace_substring_regex(column[:_HEADER_SAMPLE], r"(\d|://).*", "0") for column in columns]
    rows = [set(row) for row in zip(*(column.to_pylist() for column in shapes), strict=True)]
    counts = Counter(cell for row in rows for cell in row)
    return [all(counts[cell] == 1 for cell in row) for row in rows]


def _spread_sif(rows: Rows, notes: Notes) -> Edges:
    """A SIF line may list several tails, or a node alone."""
    for row in np.flatnonzero(rows.widths == 2)[:1]:
        raise PdkgcError(f"{rows.place(row)}: the fact has no tail")
    notes.leave_out("SIF lines with a node and no fact", (rows.widths == 1).sum())
    tails = np.maximum(rows.widths - 2, 0)
    spread = rows.select(np.repeat(np.arange(len(rows)), tails))
    nth = np.arange(len(spread)) - np.repeat(np.cumsum(tails) - tails, tails)
    columns = [spread.column(0), spread.column(1), spread.cells.take(spread.starts + 2 + nth)]
    table = Table(rows.origin, None, 3, columns.__getitem__, spread.lines)
    return Edges(table, _roles(table, []))


def _check_single_values(edges: Edges) -> None:
    frame = edges.table.frame
    for role, position in edges.roles.items():
        if frame is not None and frame.dtypes.iloc[position] == np.dtype(object):
            nested = frame.iloc[:, position].map(type).isin([list, dict, np.ndarray])
            for row in np.flatnonzero(nested)[:1]:
                raise PdkgcError(
                    f"{edges.table.place(row)}: the {role} holds a list or an object, not one id"
                )


def _check_id_spaces(edges: Edges) -> None:
    """In a Neo4j export, 1 under :START_ID(Person) and 1 under :END_ID(Movie) are two nodes."""
    header = edges.table.header or [""] * edges.table.width
    spaces = {
        space for end in ("head", "tail") for space in re.findall(r"_ID\((.+)\)", header[edges.roles[end]])
    }
    if len(spaces) == 2 and pc.any(pc.is_in(edges.column("head"), edges.column("tail"))).as_py():
        raise PdkgcError(f"{edges.table.origin}: id spaces {sorted(spaces)} share ids; make the ids unique")
