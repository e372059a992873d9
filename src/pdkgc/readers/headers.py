"""Which row is the header, and which column plays which role."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow.compute as pc

from pdkgc.errors import PdkgcError
from pdkgc.graph import Notes
from pdkgc.readers.table import MAX_COLUMNS, Rows, Table

HeaderTest = Callable[[list[str]], bool]

# Neptune's ~label and Neo4j's :LABEL are types, where a plain "label" is a name.
_TYPE_MARK = re.compile(r"^[~:_]labels?$")
_VALUE_TYPE = re.compile(r":(string|int|long|float|double|boolean|date)(\[\])?$|\(.*\)$")
_INDEX_COLUMN = re.compile(r"(unnamed\d+|index|row|level0)?")


@lru_cache(MAX_COLUMNS * 2)
def plain(column: str) -> str:
    """A column's name without case, punctuation, prefix or value type: `~From` gives "from"."""
    name = _VALUE_TYPE.sub("", column.strip().casefold())
    if _TYPE_MARK.match(name):
        return "type"
    return re.sub(r"[\W_]", "", name if name.startswith("unnamed") else name.rpartition(":")[2])


def find_column(header: Sequence[str], names: Iterable[str], taken: Iterable[int | None] = ()) -> int | None:
    """The position of the first of `names` that the header has."""
    positions = {plain(column): at for at, column in reversed(list(enumerate(header))) if at not in taken}
    return next((positions[name] for name in names if name in positions), None)


def content_columns(table: Table) -> list[int]:
    """All columns but empty ones and a leading index."""
    positions = [at for at in range(table.width) if pc.any(pc.not_equal(table.column(at), "")).as_py()]
    if table.header and positions and _INDEX_COLUMN.fullmatch(plain(table.header[positions[0]])):
        return positions[1:]
    return positions


def under_header(rows: Rows, is_header: HeaderTest, notes: Notes) -> Table | Rows:
    """The table below the first recognised header, or else the rows below any title and comments."""
    filled = [sum(map(bool, row)) for row in rows.top]
    is_comment = [row[0].startswith("#") for row in rows.top]
    for at, row in enumerate(rows.top):
        # A full row above it means that this is a fact that happens to read like a header.
        if all(filled[i] < filled[at] or is_comment[i] for i in range(at)) and is_header(row):
            notes.leave_out("title or comment rows above a header", at)
            return headed(rows.select(slice(at, None)), notes)
    usual = max(np.median(filled), filled[-1])
    titles = (
        count < usual and (count == 1 or comment) for count, comment in zip(filled, is_comment, strict=True)
    )
    start = next(at for at, is_title in enumerate(titles) if not is_title)
    notes.leave_out(f"title or comment rows, such as {rows.top[0][0][:40]!r}", start)
    return rows.select(slice(start, None))


def headed(rows: Rows, notes: Notes) -> Table:
    """The table whose header is the first row. Files joined end to end repeat it."""
    header, body = rows.top[0], rows.select(slice(1, None))
    repeats = np.flatnonzero(body.widths == len(header))
    for position in reversed(range(len(header))):
        same = pc.equal(body.select(repeats).column(position), header[position])
        repeats = repeats[same.to_numpy(zero_copy_only=False)]
    notes.leave_out("repeats of the header", len(repeats))
    return (body.select(np.delete(np.arange(len(body)), repeats)) if len(repeats) else body).table(header)


def record_columns(table: Table, roles: dict[str, int], notes: Notes) -> None:
    header = table.header or [f"column {position + 1}" for position in range(table.width)]
    for position in roles.values():
        if header[position] and header.count(header[position]) > 1:
            raise PdkgcError(f"{table.origin}: two columns are named {header[position]!r}; rename one")
    notes.columns[table.origin] = {role: header[position] for role, position in roles.items()}
