"""A table of strings, whatever format it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdkgc.errors import PdkgcError
from pdkgc.graph.text import clean

TEXT = pa.large_string()
ROW = pa.large_list(TEXT)
TOP_ROWS = 100
MAX_COLUMNS = 2_000


@dataclass(frozen=True)
class Table:
    """Columns are made on request, since most of a wide table is never used."""

    origin: str
    header: list[str] | None
    width: int
    column: Callable[[int], pa.Array]
    lines: np.ndarray  # each row's number in its file
    unit: str = "line"
    frame: pd.DataFrame | None = None  # the user's own values, where they have types

    def place(self, row: int) -> str:
        return f"{self.origin}, {self.unit} {self.lines[row]}"

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, origin: str, lines: Sequence[int] | None = None) -> Table:
        if any(name is not None for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        numbered = list(frame.columns) == list(range(frame.shape[1]))
        return cls(
            origin,
            None if numbered else [str(name) for name in frame.columns],
            frame.shape[1],
            lambda position: _strings(frame.iloc[:, position]),
            np.arange(1, len(frame) + 1) if lines is None else np.array(lines),
            "row" if lines is None else "line",
            frame,
        )


@dataclass(frozen=True)
class Rows:
    """The filled rows of a text file or a sheet, before it is known which of them is a header."""

    origin: str
    cells: pa.Array
    starts: np.ndarray
    widths: np.ndarray  # up to each row's last filled cell
    lines: np.ndarray
    unit: str = "line"

    @classmethod
    def gather(cls, origin: str, batches: Iterable[tuple[pa.Array, np.ndarray]], unit: str = "line") -> Rows:
        """From batches of rows, as lists of strings, and their line numbers."""
        cells, starts, widths, lines, offset = [], [], [], [], 0
        for rows, numbers in batches:
            flat, bounds = pc.utf8_trim_whitespace(rows.flatten()).cast(TEXT), rows.offsets.to_numpy()
            filled = np.append(-1, np.flatnonzero(pc.binary_length(flat).to_numpy()))
            reach = filled[np.searchsorted(filled, bounds[1:]) - 1] + 1 - bounds[:-1]
            cells.append(flat)
            starts.append(bounds[:-1][reach > 0].astype(np.int64) + offset)
            widths.append(reach[reach > 0].astype(np.int32))
            lines.append(numbers[reach > 0])
            offset += len(flat)
        if not sum(map(len, lines)):
            raise PdkgcError(f"{origin} is empty")
        joined = [np.concatenate(arrays) for arrays in (starts, widths, lines)]
        return cls(origin, pa.concat_arrays(cells), joined[0], joined[1], joined[2], unit)

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.origin}, {self.unit} {self.lines[row]}"

    @cached_property
    def top(self) -> list[list[str]]:
        """The first rows, among which a title and a header are looked for."""
        return [
            self.cells[start : start + min(width, MAX_COLUMNS + 1)].to_pylist()
            for start, width in zip(self.starts[:TOP_ROWS], self.widths, strict=False)
        ]

    def select(self, rows: slice | np.ndarray) -> Rows:
        return replace(self, starts=self.starts[rows], widths=self.widths[rows], lines=self.lines[rows])

    def column(self, position: int) -> pa.Array:
        return self.cells.take(pa.array(self.starts + position, mask=self.widths <= position)).fill_null("")

    def table(self, header: list[str] | None = None, width: int = 0) -> Table:
        """These rows as data. One that is too long has a stray separator, which shifts its cells."""
        width = len(header) if header else width
        if width > MAX_COLUMNS:
            raise PdkgcError(f"{self.origin}: more than the limit of {MAX_COLUMNS:,} columns")
        for row in np.flatnonzero(self.widths > width)[:1]:
            raise PdkgcError(
                f"{self.place(row)}: {self.widths[row]} columns where the table has {width}; "
                "put quotes around a cell that holds the separator"
            )
        return Table(self.origin, header, width, self.column, self.lines, self.unit)


def cell_text(value: Any) -> str:
    """A typed value as it looks in a spreadsheet: 7.0 is "7", and a date has no midnight."""
    if isinstance(value, list | np.ndarray):
        return ", ".join(map(cell_text, value))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def string_array(values: Iterable[Any], kind: pa.DataType = TEXT) -> pa.Array:
    try:
        array = pa.array(values, kind)
    except UnicodeEncodeError as error:
        raise PdkgcError(f"{error.object[:60]!r} is not valid Unicode text") from None
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _strings(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.StringDtype):
        return string_array(values).fill_null("")
    return string_array([cell_text(value) for value in values.tolist()])


def encode(columns: Iterable[pa.Array]) -> tuple[np.ndarray, pa.Array]:
    """Codes for the columns' cells, end to end, and the sorted, cleaned strings that they stand for."""
    # Cleaning the distinct strings alone is what makes ten million facts quick.
    coded = [pc.dictionary_encode(column) for column in columns]
    spellings = pc.unique(pa.chunked_array([column.dictionary for column in coded], TEXT))
    tidy = string_array([clean(spelling) for spelling in spellings.to_pylist()])
    values = pc.unique(tidy).sort()
    value_of = pc.index_in(tidy, values).to_numpy()
    codes = [value_of[pc.index_in(column.dictionary, spellings).take(column.indices)] for column in coded]
    return np.concatenate(codes), values


def cleaned(column: pa.Array) -> pd.Series:
    codes, values = encode([column])
    return values.take(codes).to_pandas().astype(str)
