"""The processes of a run: one, or those that torchrun started."""

import atexit
import gc
import importlib
import os
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import distributed, nn

from pdkgc.model.layers import Table

T = TypeVar("T")


def _leave() -> None:
    """Join the group's threads now: one that frees a tensor while Python shuts down aborts the process."""
    gc.collect()  # a DDP wrapper in a cycle would keep the group alive
    if distributed.is_initialized():
        distributed.destroy_process_group()


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> "World":
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        if not distributed.is_initialized():
            # Imported any later, as an optimiser would, it keeps the group alive in its default arguments.
            importlib.import_module("torch.distributed.nn")
            if device.type == "cuda":
                torch.cuda.set_device(device)
            distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            atexit.register(_leave)
        return cls(distributed.get_rank(), distributed.get_world_size())

    def gather(self, value: T) -> list[T]:
        """Every process's value, in order of rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def agree(self, value: T) -> T:
        """The first process's value. Decisions by the clock go through here, or processes would part ways."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, device=torch.device("cpu"))
        return values[0]

    def parallel(self, module: nn.Module) -> nn.Module:
        if self.size == 1:
            return module
        if next(module.parameters()).is_cuda:
            for table in module.modules():
                if isinstance(table, Table):
                    table.sparse = False  # NCCL cannot sum sparse gradients
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)
