"""Opening a user's file, gzipped or not, within stated limits."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pdkgc.errors import PdkgcError

MAX_LINE, MAX_DOCUMENT_LINE = 16 << 20, 1 << 30  # characters
MAX_NESTING = 100
MAX_EXPANSION, FREE_EXPANSION = 200, 32 << 20  # times the packed size, plus bytes
_BLOCK = 4 << 20


def suffix_of(path: Path) -> str:
    """The suffix that gives the format: ".tsv" for "Edges.TSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).stem


def check_expansion(origin: object, packed: int, unpacked: int) -> None:
    if unpacked > FREE_EXPANSION + MAX_EXPANSION * packed:
        raise PdkgcError(f"{origin}: unpacks to more than {MAX_EXPANSION} times its size, which is the limit")


def unreadable(origin: object, expected: str, error: BaseException) -> PdkgcError:
    return PdkgcError(f"{origin}: cannot be read as {expected}: {' '.join(str(error).split())[:300]}")


class _Unpacked(io.RawIOBase):
    """A gzip stream that stops as soon as it has grown beyond the limit."""

    def __init__(self, packed: io.BufferedReader) -> None:
        self._packed, self._stream = packed, gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        check_expansion(self._packed.name, self._packed.tell(), self._stream.tell())
        return count


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as stream:
            yield io.BufferedReader(_Unpacked(stream)) if path.suffix.lower() == ".gz" else stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise unreadable(path, "gzip", error) from None
    except OSError as error:
        raise PdkgcError(f"{path}: {error.strerror or error}") from None


def read_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read()


def text_blocks(path: Path, encoding: str, max_line: int = MAX_LINE) -> Iterator[str]:
    """The file's text in blocks of whole lines."""
    line = 1
    with open_bytes(path) as stream:
        try:
            codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            # Undecodable bytes pass as surrogates, so that the message can give their line.
            text = io.TextIOWrapper(stream, codec, errors="surrogateescape")
            while block := text.read(_BLOCK):
                block += text.readline(max_line + 1)
                _check_text(block, path, line, encoding, max_line)
                yield block
                line += block.count("\n")
        except LookupError:
            raise PdkgcError(f"--encoding {encoding!r} is not a known text encoding") from None
        except UnicodeError as error:
            raise unreadable(path, f"{encoding} (see --encoding)", error) from None


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    for block in text_blocks(path, encoding):
        yield from io.StringIO(block)


def read_text(path: Path, encoding: str) -> str:
    """A whole document, which may well be one line."""
    return "".join(text_blocks(path, encoding, MAX_DOCUMENT_LINE))


def _check_text(block: str, path: Path, first_line: int, encoding: str, max_line: int) -> None:
    def place(position: int) -> str:
        return f"{path}, line " + str(first_line + block.count("\n", 0, position))

    last_line = block.rfind("\n", 0, -1) + 1
    if len(block) - last_line > max_line:
        raise PdkgcError(f"{place(last_line)}: longer than the limit of {max_line:,} characters")
    bad = block.find("\0")
    try:
        block.encode()
    except UnicodeEncodeError as error:
        bad = error.start
    if bad >= 0:
        raise PdkgcError(f"{place(bad)}: not {encoding} text; set --encoding (such as cp1252 or utf-16)")
