"""Where files go, and writing one so that a kill or a full disk leaves the old or the new, whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pdkgc.errors import PdkgcError

PARTIAL = ".partial-"


def cache_folder() -> Path:
    return Path(os.environ.get("PDKGC_CACHE") or Path.home() / ".cache" / "pdkgc")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path beside `path` to write to; it takes the place of `path` once it is on disk."""
    temporary = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise PdkgcError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        temporary.unlink(missing_ok=True)
