"""Knowledge graph completion: the missing facts, ranked, with a probability and a reason."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdkgc.errors import PdkgcError

if TYPE_CHECKING:
    from pdkgc.api import Completer
    from pdkgc.config import Config
    from pdkgc.graph import Graph
    from pdkgc.readers import read

__all__ = ["Completer", "Config", "Graph", "PdkgcError", "read"]

_HOMES = {"Completer": "api", "Config": "config", "Graph": "graph", "read": "readers"}

# These are read once, so they are set before torch loads.
if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages spare large tensors most page faults
if "OMP_WAIT_POLICY" not in os.environ:
    # By default torch's idle threads spin for milliseconds, on the cores that the compiled loops need next.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and `inspect` never wait for torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'pdkgc' has no attribute {name!r}")
    return getattr(import_module(f"pdkgc.{_HOMES[name]}"), name)
