"""Writing a table in the format that its suffix names, so that it reads back to the same ids."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.files import replacing
from pdkgc.graph.facts import ROLES
from pdkgc.graph.text import IRI

_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767
# Apostrophes count too, so that reading can always drop exactly one.
_FORMULA = re.compile(r"\s*'*[=+@-]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?|-inf")
_NOT_IN_IRI = re.compile(r'[\x00-\x20<>"{}|^`\\]')


def check_output(path: str | Path) -> None:
    """Refuse, before any long work, a path that `write_table` could not write."""
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise PdkgcError(f"{path}: the suffix must be one of {', '.join(_WRITERS)}")
    if not path.parent.is_dir():
        raise PdkgcError(f"{path}: the folder {path.parent} does not exist")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise PdkgcError(f"{path}: cannot write a file there")
    if path.suffix.lower() == ".xlsx":
        _xlsxwriter()


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write CSV, TSV, xlsx, Parquet, JSON Lines or N-Triples. A failure leaves any earlier file as it was."""
    path = Path(path)
    check_output(path)
    with replacing(path) as temporary:
        _WRITERS[path.suffix.lower()](frame, temporary)


def _rows(frame: pd.DataFrame) -> Iterator[list[Any]]:
    """Plain Python values, with None for what is missing."""
    for row in frame.itertuples(index=False, name=None):
        values = (value.tolist() if isinstance(value, np.ndarray | np.generic) else value for value in row)
        yield [None if pd.isna(value) is True else value for value in values]


def _write_delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        for row in chain([list(frame.columns)], _rows(frame)):
            cells = ["" if value is None else _as_text(str(value)) for value in row]
            if separator == "\t" and {"\t", "\n"} <= set("".join(cells)):
                # Such a row can pass for whole rows with stray quotes, unless its cells hold an empty line.
                cells = [cell + "\n\n" if "\t" in cell or "\n" in cell else cell for cell in cells]
            writer.writerow(cells)


def _as_text(text: str) -> str:
    """The text with an apostrophe before it, if a spreadsheet would run it as a formula."""
    return "'" + text.lstrip() if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _xlsxwriter() -> Any:
    from pdkgc.readers.formats import optional

    return optional("xlsxwriter", "writing xlsx")


def _write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) >= _SHEET_ROWS:
        raise PdkgcError(f"xlsx holds {_SHEET_ROWS - 1:,} rows, not {len(frame):,}; use .csv or .parquet")
    with path.open("wb") as file, _xlsxwriter().Workbook(file, {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, values in enumerate([list(frame.columns), *_rows(frame)]):
            for column, value in enumerate(values):
                # Excel keeps 15 digits of a number, and a longer one may be an id.
                if isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e15):
                    sheet.write(row, column, value)
                elif value is not None and sheet.write_string(row, column, str(value)):
                    raise PdkgcError(
                        f"row {row}, column {column + 1} does not fit xlsx, whose cells hold "
                        f"{_CELL_CHARACTERS:,} characters; use .csv or .parquet"
                    )


def _with_unique_names(frame: pd.DataFrame) -> pd.DataFrame:
    names: list[str] = []
    for name in map(str, frame.columns):
        while name in names:
            name += "_"
        names.append(name)
    return frame.set_axis(names, axis=1)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    frame = _with_unique_names(frame)
    # A Parquet column has one type.
    mixed = [
        name for name in frame if frame[name].dtype == object and frame[name].dropna().map(type).nunique() > 1
    ]
    frame.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


def _write_json_lines(frame: pd.DataFrame, path: Path) -> None:
    names = list(_with_unique_names(frame).columns)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row in _rows(frame):
            file.write(json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=str) + "\n")


def _write_n_triples(frame: pd.DataFrame, path: Path) -> None:
    roles = list(ROLES)
    if not set(roles) <= set(frame.columns):
        raise PdkgcError("N-Triples needs columns head, relation and tail; use .csv, .tsv, .xlsx or .parquet")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row in _rows(frame[roles]):
            for value in map(str, row):
                if not IRI.match(value) or _NOT_IN_IRI.search(value):
                    raise PdkgcError(f"N-Triples needs IRIs, and {value!r:.80} is not one; use .csv or .tsv")
            file.write("<{}> <{}> <{}> .\n".format(*row))


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".nt": _write_n_triples,
}
