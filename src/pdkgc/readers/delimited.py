"""Rows from TSV, CSV and SIF text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdkgc.errors import PdkgcError
from pdkgc.readers.files import MAX_LINE, suffix_of, text_blocks, text_lines
from pdkgc.readers.table import ROW, TEXT, Rows

SPACES = " "
_SEPARATORS = "\t,;|"
_QUOTED = r'"(?:[^"]|"")*"'
_SAMPLE_LINES = 200
_BATCH_ROWS = 100_000


def read_delimited(path: Path, encoding: str, separator: str | None = None) -> Rows:
    separator = separator or _find_separator(path, encoding)
    rows = Rows.gather(str(path), _split_lines(path, encoding, separator))
    if pc.any(pc.starts_with(rows.cells, '"')).as_py():
        rows = _honour_quotes(rows, path, encoding, separator)
    if pc.any(pc.starts_with(rows.cells, "'")).as_py():
        # Undo the apostrophe with which writers keep a spreadsheet from running a cell as a formula.
        rows = replace(rows, cells=pc.replace_substring_regex(rows.cells, "^'('*[=+@-])", r"\1"))
    return rows


def _find_separator(path: Path, encoding: str) -> str:
    """The one that cuts the first lines most evenly. Tabs win: a TSV may well hold "Paris, TX"."""
    _, block = next(text_blocks(path, encoding), (1, ""))
    unquoted = re.sub(
        r'(?m)(?:^|(?<=[\t,;|])) *"[^"]*+(?:""[^"]*+)*+"(?= *(?:$|[\t,;|]))', "x", block[: 1 << 20]
    )
    filled = (line.strip(" \n") for line in io.StringIO(unquoted) if line.strip() and line[0] != "#")
    lines = list(islice(filled, _SAMPLE_LINES))
    evenness = {}
    for separator in _SEPARATORS:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        if counts and (2 * counts.total() >= len(lines) or len(lines) < 8):
            count, agreeing = counts.most_common(1)[0]
            evenness[separator] = (
                separator == "\t" and 2 * counts.total() >= len(lines),
                agreeing,
                count == 2,
            )
    if not evenness:
        return {".csv": ",", ".tsv": "\t"}.get(suffix_of(path), SPACES)
    best = [separator for separator, score in evenness.items() if score == max(evenness.values())]
    if len(best) > 1:
        raise PdkgcError(f"{path}: the separator could be {best[0]!r} or {best[1]!r}; add a header row")
    return best[0]


def _split_lines(path: Path, encoding: str, separator: str) -> Iterator[tuple[pa.Array, np.ndarray]]:
    for first_line, block in text_blocks(path, encoding):
        lines = pc.split_pattern(pa.array([block], TEXT), "\n").flatten()
        if separator == SPACES:
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, separator)
        yield rows, np.arange(first_line, first_line + len(rows))


def _honour_quotes(rows: Rows, path: Path, encoding: str, separator: str) -> Rows:
    """Quotes count only where they enclose a whole cell, so `"Weird Al" Yankovic` keeps its own.

    A quote left open within its cell either hides a separator or a line break, or is a stray. In a TSV
    it is a stray unless the file is well-formed CSV that no line-by-line reading would have fitted.
    """
    left_open = pc.any(pc.match_substring_regex(rows.cells, r'^"(?:[^"]|"")*$')).as_py()
    if left_open and separator != "\t":
        return Rows.gather(rows.origin, _parse_csv(path, encoding, separator))
    if left_open:
        try:
            parsed = Rows.gather(rows.origin, _parse_csv(path, encoding, separator))
        except PdkgcError:
            parsed = None
        if parsed is not None and not _swallowed_rows(parsed, rows):
            return parsed
    inner = pc.replace_substring(pc.utf8_slice_codeunits(rows.cells, 1, -1), '""', '"')
    cells = pc.if_else(pc.match_substring_regex(rows.cells, f"^{_QUOTED}$"), inner, rows.cells)
    bounds = np.append(rows.starts, len(cells))
    return Rows.gather(rows.origin, [(pa.LargeListArray.from_arrays(bounds, cells), rows.lines)])


def _swallowed_rows(parsed: Rows, by_line: Rows) -> bool:
    """Whether every line that quoting would join to another is a full row in its own right."""
    joined = np.flatnonzero(~np.isin(by_line.lines, parsed.lines))
    widths = by_line.widths[np.concatenate([joined - 1, joined])]
    return len(joined) > 0 and bool((widths == np.median(parsed.widths)).all())


def _parse_csv(path: Path, encoding: str, separator: str) -> Iterator[tuple[pa.Array, np.ndarray]]:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    reader = csv.reader(text_lines(path, encoding), delimiter=separator, skipinitialspace=True, strict=True)
    rows, numbers, line = [], [], 1
    try:
        for row in reader:
            rows.append(row)
            numbers.append(line)
            line = reader.line_num + 1
            if len(rows) == _BATCH_ROWS:
                yield pa.array(rows, ROW), np.array(numbers)
                rows, numbers = [], []
    except csv.Error:
        raise PdkgcError(
            f'{path}, line {line}: a quote is not closed at the end of its cell; write a quote in a cell as ""'
        ) from None
    yield pa.array(rows, ROW), np.array(numbers, dtype=np.int64)
