"""Rows from TSV, CSV and SIF text.

Quotes count only where they enclose a whole cell, so `"Weird Al" Yankovic` keeps its own, which the
csv module, pandas and Arrow each drop or refuse. Separators inside such cells are hidden, and Arrow then
splits a block of lines at a time.
"""

import io
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdkgc.errors import PdkgcError
from pdkgc.readers.files import MAX_LINE, suffix_of, text_blocks
from pdkgc.readers.table import TEXT, Rows

SPACES = " "
_SEPARATORS = "\t,;|"
_SAMPLE_LINES = 200
# Text with a NUL is refused, so these cannot clash with a user's.
_HIDDEN_SEPARATOR, _HIDDEN_BREAK, _STILL_OPEN = "\0s", "\0n", "\0o"


def read_delimited(path: Path, encoding: str, separator: str | None = None) -> Rows:
    blocks = text_blocks(path, encoding)
    first = next(blocks, "")
    separator, usual_count = (separator, 0) if separator else _find_separator(first[: 1 << 20], path)
    hidden = _hide_quoted(chain([first], blocks), separator, usual_count)
    return Rows.gather(str(path), _split(hidden, separator))


def _quoted_cell(separators: str) -> re.Pattern[str]:
    """A cell in quotes. The group is unset for one that is still open where the text ends."""
    inside = f"[^{separators}\n]"
    padding = "" if separators == SPACES else " *+"
    return re.compile(f'(?<!{inside}){padding}"(?:[^"]++|"")*+(?:("){padding}(?!{inside})|\\Z)')


def _find_separator(text: str, path: Path) -> tuple[str, int]:
    """The one that cuts the first lines most evenly, and its usual count. A TSV may hold "Paris, TX"."""
    expected = {".csv": ",", ".tsv": "\t"}.get(suffix_of(path))
    evenness, usual_counts = {}, {}
    for separator in _SEPARATORS:
        unquoted = _quoted_cell(separator).sub(lambda cell: "x" if cell[1] else cell[0], text)
        filled = (line for line in io.StringIO(unquoted) if line.strip() and line[0] != "#")
        lines = list(islice(filled, _SAMPLE_LINES))
        counts = Counter(line.count(separator) for line in lines if separator in line)
        is_common = 2 * counts.total() > len(lines)
        if is_common or (counts and (len(lines) < 10 or separator == expected)):
            usual_counts[separator], agreeing = counts.most_common(1)[0]
            tabbed = separator == "\t" and (counts.total() == len(lines) if expected == "," else is_common)
            evenness[separator] = (tabbed, agreeing / len(lines), usual_counts[separator] == 2)
    if not evenness:
        return expected or SPACES, 2
    best = [separator for separator, score in evenness.items() if score == max(evenness.values())]
    if len(best) > 1:
        raise PdkgcError(
            f"{path}, line 1: the separator could be {best[0]!r} or {best[1]!r}; add a header row"
        )
    return best[0], usual_counts[best[0]]


def _hide_quoted(blocks: Iterator[str], separator: str, usual_count: int) -> Iterator[str]:
    carried = ""
    for block in blocks:
        text, carried = carried + block, ""
        if '"' in text:
            text, _, unclosed = _hide_in_block(text, separator, usual_count).partition(_STILL_OPEN)
            # A cell may go on in the next block. Past the limit, its quote was a stray.
            cut = text.rfind("\n") + 1 if 0 < len(unclosed) <= MAX_LINE else len(text) + len(unclosed)
            text, carried = (text + unclosed)[:cut], (text + unclosed)[cut:]
        yield text
    yield carried


def _hide_in_block(text: str, separator: str, usual_count: int) -> str:
    lines = text.split("\n") if separator == "\t" else []
    ends = list(accumulate(len(line) + 1 for line in lines))
    is_whole_row = [line.count("\t") == usual_count for line in lines]

    def hide(cell: re.Match[str]) -> str:
        if not cell[1]:
            return _STILL_OPEN + cell[0]
        # Most TSV is written without quoting: on lines that are whole rows, quotes enclose no tab.
        if lines and all(is_whole_row[bisect(ends, cell.start()) : bisect(ends, cell.end()) + 1]):
            return cell[0]
        return cell[0].replace(separator, _HIDDEN_SEPARATOR).replace("\n", _HIDDEN_BREAK)

    return _quoted_cell(separator).sub(hide, text)


def _split(blocks: Iterator[str], separator: str) -> Iterator[tuple[pa.Array, np.ndarray]]:
    first_line = 1
    for block in blocks:
        lines = pc.split_pattern(pa.array([block], TEXT), "\n").flatten()
        spans = (
            1 + pc.count_substring(lines, _HIDDEN_BREAK).to_numpy()
            if "\0" in block
            else np.ones(len(lines), int)
        )
        numbers = first_line + np.cumsum(spans) - spans
        first_line += int(spans.sum()) - 1
        if separator == SPACES:
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, separator)
        if '"' in block or "'" in block:
            rows = pa.ListArray.from_arrays(rows.offsets, _unquote(rows.flatten(), separator))
        yield rows, numbers


def _unquote(cells: pa.Array, separator: str) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    inner = pc.replace_substring(
        pc.replace_substring(inner, _HIDDEN_SEPARATOR, separator), _HIDDEN_BREAK, "\n"
    )
    cells = pc.if_else(pc.match_substring_regex(cells, '^"([^"]|"")*"$'), inner, cells)
    # An apostrophe before = + - or @ only keeps a spreadsheet from running the cell as a formula.
    guarded = pc.match_substring_regex(cells, "^'+[=+@-]")
    return pc.if_else(guarded, pc.utf8_slice_codeunits(cells, 1), cells)
