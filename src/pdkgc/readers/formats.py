"""Rows or a table from a file of any tabular format."""

import io
import json
import os
import re
import zipfile
import zlib
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdkgc.errors import PdkgcError
from pdkgc.graph import Notes
from pdkgc.readers.delimited import read_delimited
from pdkgc.readers.files import check_expansion, read_bytes, read_text, suffix_of, text_lines, unreadable
from pdkgc.readers.headers import HeaderTest, under_header
from pdkgc.readers.table import ROW, TOP_ROWS, Rows, Table, cell_text

TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".tab", ".sif", ".parquet", ".pq", ".xlsx", ".jsonl", ".ndjson")
MAX_SHEET_CELLS = 50_000_000
_BYTES_PER_ROW = 24


def optional(module: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise PdkgcError(f"{purpose} needs {module}: install pdkgc with the 'formats' extra") from None


def read_tabular(source: Any, encoding: str, is_header: HeaderTest, notes: Notes) -> Rows | Table:
    """A table, or rows where the file has no header that `is_header` knows."""
    data = _read(source, encoding, is_header, notes)
    return under_header(data, is_header, notes) if isinstance(data, Rows) else data


def _read(source: Any, encoding: str, is_header: HeaderTest, notes: Notes) -> Rows | Table:
    if isinstance(source, pd.DataFrame):
        return Table.from_frame(source, "the DataFrame")
    if isinstance(source, list | tuple | set | np.ndarray):
        return Table.from_frame(_frame_of(source), "the list")
    path = as_path(source)
    match suffix_of(path):
        case ".parquet" | ".pq":
            return _read_parquet(path)
        case ".xlsx":
            return _read_xlsx(path, is_header, notes)
        case ".jsonl" | ".ndjson":
            return _read_json_lines(path, encoding)
        case ".json":
            return _read_json(path, encoding)
        case ".xls" | ".ods" | ".zip" | ".bz2" | ".xz" | ".zst" | ".tar" | ".graphml" | ".gexf":
            raise PdkgcError(f"{path}: this format is not read; use {', '.join(TABLE_SUFFIXES)}, RDF or OBO")
    return read_delimited(path, encoding)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_path(source: Any) -> Path:
    if not is_path(source):
        raise PdkgcError(f"expected a path or a table, not {type(source).__name__}")
    if not str(source) or "\0" in str(source):
        raise PdkgcError(f"{source!r} is not a path")
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on an unknown user)


def _frame_of(records: Any) -> pd.DataFrame:
    records = list(records)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict if isinstance(records[0], dict) else list | tuple | np.ndarray):
            raise PdkgcError(f"the list, row {number}: expected (head, relation, tail), not {record!r:.60}")
    return _padded_frame(records)


def _padded_frame(records: list[Any]) -> pd.DataFrame:
    """From objects, or from sequences that need not be equally long."""
    rows = [record if isinstance(record, dict) else dict(enumerate(record)) for record in records]
    return pd.DataFrame(rows, dtype=object)


def _read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    data = read_bytes(path)
    try:
        file = ParquetFile(pa.BufferReader(data))
        groups = [file.metadata.row_group(number) for number in range(file.metadata.num_row_groups)]
        unpacked = sum(max(group.total_byte_size, _BYTES_PER_ROW * group.num_rows) for group in groups)
        check_expansion(path, len(data), unpacked)
        return Table.from_frame(file.read().to_pandas(integer_object_nulls=True), str(path))
    except (pa.ArrowException, OSError) as error:
        raise unreadable(path, "Parquet", error) from None


def _read_xlsx(path: Path, is_header: HeaderTest, notes: Notes) -> Rows:
    """The first sheet with a usual header, else the one with the most rows."""
    calamine = optional("python_calamine", "reading xlsx")
    data = read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_expansion(path, len(data), sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                _check_sheet_size(archive.read(name) if "worksheets/" in name else b"", path)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except (zipfile.BadZipFile, zlib.error, calamine.CalamineError) as error:
        raise unreadable(path, "xlsx", error) from None
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise PdkgcError(f"{path} is empty")

    def cells(sheet: Any, count: int | None = None) -> list[list[str]]:
        return [[cell_text(value) for value in row] for row in sheet.to_python(nrows=count)]

    headed = (sheet for sheet in filled if any(map(is_header, cells(sheet, TOP_ROWS))))
    chosen = next(headed, max(filled, key=lambda sheet: sheet.height))
    notes.leave_out(f"sheets of {path.name} other than {chosen.name!r}", len(filled) - 1)
    rows = pa.array(cells(chosen), ROW)
    origin = f"{path}, sheet {chosen.name!r}" if len(filled) > 1 else str(path)
    return Rows.gather(origin, [(rows, np.arange(len(rows)) + chosen.start[0] + 1)], "row")


def _check_sheet_size(xml: bytes, path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner would exhaust memory."""
    columns = set(re.findall(rb' r="([A-Z]{1,3})\d', xml))
    width = max(
        (sum((letter - 64) * 26**at for at, letter in enumerate(name[::-1])) for name in columns), default=0
    )
    height = max(map(int, re.findall(rb' r="(\d{1,9})"', xml)), default=0)
    if width * height > MAX_SHEET_CELLS:
        raise PdkgcError(f"{path}: {height:,} by {width:,} cells is over the limit of {MAX_SHEET_CELLS:,}")


def _parse_json(text: str, place: str) -> Any:
    try:
        # Numbers stay as they were written: 7 and 7.0 are two ids.
        return json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " * ("\n" in text) + f"column {error.colno}"
        raise PdkgcError(f"{place}: cannot be read as JSON: {error.msg} at {where}") from None
    except RecursionError:
        raise PdkgcError(f"{place}: nested too deeply") from None


def _read_json_lines(path: Path, encoding: str) -> Table:
    records: dict[int, Any] = {}
    shapes = set()
    for number, line in enumerate(text_lines(path, encoding), 1):
        if line.strip():
            records[number] = _parse_json(line.strip(), f"{path}, line {number}")
            shapes.add(type(records[number]))
            if shapes not in ({dict}, {list}):
                raise PdkgcError(f"{path}, line {number}: expected a JSON object on every line")
    if not records:
        raise PdkgcError(f"{path} is empty")
    return Table.from_frame(_padded_frame(list(records.values())), str(path), list(records))


def _read_json(path: Path, encoding: str) -> Table:
    """A list of objects, or an object that maps each id to one."""
    document = _parse_json(read_text(path, encoding), str(path))
    if isinstance(document, dict) and all(isinstance(value, dict) for value in document.values()):
        document = [{"id": key, **value} for key, value in document.items()]
    if not isinstance(document, list) or not all(isinstance(record, dict) for record in document):
        raise PdkgcError(f"{path}: expected a list of objects, or ids mapped to objects")
    return Table.from_frame(pd.DataFrame(document, dtype=object), str(path))
