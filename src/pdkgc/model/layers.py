"""Small building blocks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

_CACHED = 1 << 18  # numbers that stay in the processor's cache from one operation to the next


class Table(nn.Module):
    """One learned row for each entity, or for each directed relation and the self loop.

    Marking them lets a trained model move to another vocabulary.
    """

    def __init__(self, kind: str, initial: Tensor, sparse: bool = False) -> None:
        super().__init__()
        self.kind, self.sparse = kind, sparse
        self.weight = nn.Parameter(initial)

    def forward(self, rows: Tensor | None = None) -> Tensor:
        return self.weight if rows is None else F.embedding(rows, self.weight, sparse=self.sparse)


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        output = torch.empty(input.shape, dtype=input.dtype)
        for out, part in zip(*(x.reshape(-1).split(_CACHED) for x in (output, input)), strict=True):
            out.copy_(part.float().mul(2).sigmoid_().mul_(2).sub_(1))
        ctx.save_for_backward(output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


def tanh(input: Tensor) -> Tensor:
    """By way of the sigmoid, which a CPU computes several times as fast."""
    return _Tanh.apply(input) if input.is_cpu else input.tanh()


class BatchNorm(nn.BatchNorm1d):
    """Batch norm that also takes a batch of one, which has no variance of its own."""

    def forward(self, input: Tensor) -> Tensor:
        training = self.training and len(input) > 1
        return F.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, training)


class Dropout(nn.Dropout):
    """Dropout from 16 random bits a number: on a CPU, drawing torch's own mask costs more than the layers."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((input.numel() + 3) // 4)
        draws = torch.from_numpy(bits.view(np.int16))[: input.numel()].view(input.shape)
        keep = torch.empty(input.shape, dtype=input.dtype)
        torch.ge(draws, round(self.p * 65536) - 32768, out=keep)
        return input * keep.mul_(1 / (1 - self.p))
