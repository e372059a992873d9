"""The model folder. Data files are named after their content and never change; `model.json` lists them.

Replacing that one file switches from the old model to the new, so a kill leaves one or the other, whole.
Nothing is pickled, so loading runs no code.
"""

import dataclasses
import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors import numpy as arrays
from safetensors import torch as tensors

from pdkgc.config import Config
from pdkgc.errors import PdkgcError
from pdkgc.evidence.rules import Rules
from pdkgc.evidence.walks import LONGEST
from pdkgc.files import PARTIAL, replacing
from pdkgc.graph import Graph, Vocabulary
from pdkgc.hardware import Hardware
from pdkgc.parts import Parts
from pdkgc.text.language_model import LanguageModel, LanguageModelInfo
from pdkgc.training import checkpoint
from pdkgc.training.run import LOG

FORMAT = 1
MANIFEST = "model.json"
_SUFFIXES = {
    "weights": ".safetensors",
    "facts": ".safetensors",
    "rules": ".safetensors",
    "entities": ".parquet",
    "relations": ".parquet",
    "text": ".npy",
}
_DATA_FILE = re.compile(rf"({'|'.join(_SUFFIXES)})-[0-9a-f]{{16}}\.(safetensors|parquet|npy)")
_OWN_FILE = re.compile(
    rf"{_DATA_FILE.pattern}|\.lock|\.tmp\w+|{PARTIAL}.*|{re.escape(LOG)}|{re.escape(checkpoint.FILE)}"
)
_SPLITS = ("train", "valid", "test", "added")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def version(folder: Path) -> str | None:
    """Changes whenever the model in the folder does."""
    return _digest(folder / MANIFEST) if (folder / MANIFEST).is_file() else None


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the folder against other writers, and name the cause if the disk fails."""
    try:
        new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.resolve() / ".lock", timeout=0, is_singleton=True):
            try:
                yield
            finally:  # a run that failed at once leaves no empty folder behind
                if new and {path.name for path in folder.iterdir()} <= {".lock"}:
                    shutil.rmtree(folder, ignore_errors=True)
    except filelock.Timeout as error:
        raise PdkgcError(f"another process is writing to {folder}") from error
    except (OSError, SafetensorError) as error:
        raise PdkgcError(f"cannot write to {folder}: {getattr(error, 'strerror', None) or error}") from error


def check_vacant(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        raise PdkgcError(f"{folder} already holds a model; pass --force (overwrite=True) to replace it")
    if folder.is_dir() and not all(_OWN_FILE.fullmatch(path.name) for path in folder.iterdir()):
        raise PdkgcError(f"{folder} holds other files; choose a new folder, or pass --force (overwrite=True)")


def _store(folder: Path, role: str, write: Callable[[Path], Any]) -> str:
    staged = folder / f"{PARTIAL}{role}{_SUFFIXES[role]}"
    with replacing(staged) as temporary:
        write(temporary)
    return staged.replace(folder / f"{role}-{_digest(staged)}{_SUFFIXES[role]}").name


def save(parts: Parts, folder: Path) -> None:
    """Call while `writing` the folder."""
    graph = parts.graph
    weights = {name: value.cpu().contiguous() for name, value in parts.state_dict().items()}
    facts = {split: np.ascontiguousarray(getattr(graph, split), np.int32) for split in _SPLITS}
    writers: dict[str, Callable[[Path], Any]] = {
        "weights": lambda path: path.write_bytes(tensors.save(weights)),
        "facts": lambda path: path.write_bytes(arrays.save(facts)),
        "rules": lambda path: path.write_bytes(arrays.save(parts.rules._asdict())),
        "entities": graph.entities.to_frame().to_parquet,
        "relations": graph.relations.to_frame().to_parquet,
        "text": lambda path: np.save(path, parts.text),
    }
    files = {role: _store(folder, role, write) for role, write in writers.items()}
    manifest = {
        "format": FORMAT,
        "config": dataclasses.asdict(parts.config),
        "language_model": parts.lm and parts.lm.info._asdict(),
        "files": files,
        "history": parts.history,
    }
    with replacing(folder / MANIFEST) as temporary:
        temporary.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    for path in folder.iterdir():
        if path.name.startswith(PARTIAL) or (
            _DATA_FILE.fullmatch(path.name) and path.name not in files.values()
        ):
            with suppress(OSError):  # Windows keeps a mapped file; the next save clears it
                path.unlink()


def check_present(folder: Path) -> None:
    if not (folder / MANIFEST).is_file():
        unfinished = (folder / checkpoint.FILE).exists()
        reason = (
            "its training has not finished; repeat the train command"
            if unfinished
            else f"it has no {MANIFEST}"
        )
        raise PdkgcError(f"no model in {folder}: {reason if folder.is_dir() else 'no such folder'}")


def load(folder: Path, device: str = "auto") -> Parts:
    check_present(folder)
    try:
        return _load(folder, device)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        reason = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise PdkgcError(f"the model in {folder} is damaged ({reason})") from error


def _checked(folder: Path, name: str) -> Path:
    path = folder / name
    if not _DATA_FILE.fullmatch(name) or not path.is_file():
        raise PdkgcError(f"the model in {folder} is damaged: {name} is missing")
    if not path.stem.endswith(_digest(path)):
        raise PdkgcError(f"the model in {folder} is damaged: {name} has changed since it was saved")
    return path


def _load(folder: Path, device: str) -> Parts:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["format"] != FORMAT:
        raise PdkgcError(f"the model in {folder} has format {manifest['format']}; upgrade pdkgc to open it")
    path = {role: _checked(folder, manifest["files"][role]) for role in _SUFFIXES}
    # Every setting is as it was saved: a preset that has changed since must not fill in one left open.
    config = Config.restored(manifest["config"] | {"device": device})
    hardware = Hardware.choose(device, config.precision)
    graph = Graph(
        Vocabulary.from_frame(pd.read_parquet(path["entities"]), "entity"),
        Vocabulary.from_frame(pd.read_parquet(path["relations"]), "relation"),
        **arrays.load_file(path["facts"]),  # type: ignore[arg-type]
    )
    rules, text = Rules(**arrays.load_file(path["rules"])), np.load(path["text"], mmap_mode="c")
    _check_bounds(graph, rules, text)
    info = manifest["language_model"]
    with torch.random.fork_rng([]):
        parts = Parts(
            config, graph, info and LanguageModel(LanguageModelInfo(**info), hardware), text, hardware
        )
    parts.load_state_dict(tensors.load_file(path["weights"]))
    parts.rules, parts.history = rules, manifest["history"]
    return parts


def _check_bounds(graph: Graph, rules: Rules, text: np.ndarray) -> None:
    """Compiled loops do not check their indices, so what a stranger's file holds is checked here."""
    limits = [len(graph.entities), len(graph.relations), len(graph.entities)]
    facts = np.concatenate([getattr(graph, split) for split in _SPLITS])
    rules_fit = len({column.shape for column in rules[:-1]}) == 1 and rules.reach.shape == (LONGEST,)
    if not (rules_fit and len(text) == len(graph.entities) and ((facts >= 0) & (facts < limits)).all()):
        raise ValueError("its files do not belong together")
