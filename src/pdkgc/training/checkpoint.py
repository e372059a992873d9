"""The state of an unfinished run, in one file, so that the same command can go on from it."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from pdkgc.errors import PdkgcError
from pdkgc.files import replacing
from pdkgc.parts import Parts

FILE = "checkpoint.safetensors"


@dataclass
class Progress:
    """Where a stage stands. Times are on the run's clock."""

    stage: str
    began: float
    deadline: float
    step: int = 0
    mark: int = 0  # eighths of the stage that have been validated
    best_mrr: float = -1.0
    stale: int = 0  # validations in a row that were clearly below the best
    sample: int = 0  # validation queries that the time allows; 0 until measured
    validation_seconds: float = 0.0
    splits: int = 1  # parts of a batch, raised when memory runs out
    finished: bool = False


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}


@dataclass
class Checkpoint:
    progress: Progress
    seconds: float
    history: list[dict[str, Any]]
    weights: dict[str, Tensor]
    best: dict[str, Tensor]
    moments: dict[str, Tensor]  # "optimizer.parameter.name"

    def save(self, folder: Path, key: str) -> None:
        groups = {"weights": self.weights, "best": self.best, "moments": self.moments}
        tensors = {
            f"{group}/{name}": x.contiguous() for group, held in groups.items() for name, x in held.items()
        }
        state = {
            "key": key,
            "progress": vars(self.progress),
            "seconds": self.seconds,
            "history": self.history,
        }
        with replacing(folder / FILE) as temporary:
            save_file(tensors, temporary, {"state": json.dumps(state)})

    @classmethod
    def find(cls, folder: Path | None, key: str, overwrite: bool) -> "Checkpoint | None":
        """The checkpoint of this very run. Another run's is given up only when asked."""
        if not folder or not (folder / FILE).exists():
            return None
        try:
            with safe_open(folder / FILE, "pt") as file:
                state = json.loads(file.metadata()["state"])
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            if state["key"] == key:
                groups = (_under(f"{group}/", tensors) for group in ("weights", "best", "moments"))
                return cls(Progress(**state["progress"]), state["seconds"], state["history"], *groups)
            problem = "an unfinished run with other data or settings; repeat its command to go on, or"
        except (SafetensorError, ValueError, KeyError, TypeError):
            problem = "a damaged checkpoint;"
        if overwrite:
            return None
        raise PdkgcError(f"{folder} holds {problem} pass --force to start again")


def run_key(parts: Parts) -> str:
    """Tells runs apart by their settings and data."""
    graph = parts.graph
    described = [
        dataclasses.asdict(parts.config),
        parts.lm and parts.lm.info,
        graph.entities.ids,
        graph.relations.ids,
    ]
    digest = hashlib.sha256(json.dumps([*described, graph.entities.texts()]).encode())
    for facts in (graph.train, graph.valid):
        digest.update(facts.tobytes())
    return digest.hexdigest()


def moments_of(optimizers: list[torch.optim.Optimizer]) -> dict[str, Tensor]:
    return {
        f"{index}.{parameter}.{name}": value
        for index, optimizer in enumerate(optimizers)
        for parameter, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
    }


def restore_moments(optimizers: list[torch.optim.Optimizer], moments: dict[str, Tensor]) -> None:
    for index, optimizer in enumerate(optimizers):
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in _under(f"{index}.", moments).items():
            parameter, name = key.split(".")
            state.setdefault(int(parameter), {})[name] = value
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
