"""Knowledge graph completion: the missing facts, ranked, with a probability and a reason."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pdkgc.errors import PdkgcError

if TYPE_CHECKING:
    from pdkgc.api import Completer
    from pdkgc.config import Config
    from pdkgc.graph import Graph
    from pdkgc.readers import read

__all__ = ["Completer", "Config", "Graph", "PdkgcError", "read"]

_HOMES = {"Completer": "api", "Config": "config", "Graph": "graph", "read": "readers"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and `inspect` never wait for torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'pdkgc' has no attribute {name!r}")
    return getattr(import_module(f"pdkgc.{_HOMES[name]}"), name)
