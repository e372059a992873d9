"""Small building blocks."""

from typing import Any

import numpy as np
import torch
from numpy.polynomial import Polynomial
from torch import Tensor, nn
from torch.nn import functional as F

from pdkgc.hardware import as_array, kernel, narrowed, widened

_SATURATED = np.float32(9)  # from here on, tanh is 1 in fp32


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


def _tanh_polynomials() -> tuple[tuple[np.float32, ...], ...]:
    """P and Q, highest power first, with tanh x = x P(x²) / Q(x²): Lambert's continued fraction, cut off."""
    p, q = Polynomial([1.0]), Polynomial([25.0])
    for odd in range(23, 0, -2):
        p, q = q, odd * q + Polynomial([0, 1]) * p
    return tuple(tuple((each.coef[::-1] / q.coef[0]).astype(np.float32)) for each in (p, q))


_P, _Q = _tanh_polynomials()


@kernel
def _tanh_kernel(numbers: np.ndarray) -> None:
    for place in range(len(numbers)):
        x = widened(numbers[place])
        x = _SATURATED if x > _SATURATED else -_SATURATED if x < -_SATURATED else x  # keeps a NaN
        p = q = np.float32(0)
        for coefficient in _P:
            p = p * x * x + coefficient
        for coefficient in _Q:
            q = q * x * x + coefficient
        numbers[place] = narrowed(x * p / q, numbers)


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        _tanh_kernel(as_array(input.view(-1)))
        ctx.mark_dirty(input)
        ctx.save_for_backward(input)
        return input

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


def tanh_(input: Tensor) -> Tensor:
    """In place. On a CPU it is within 1e-6 of torch's, and several times as fast."""
    return _Tanh.apply(input.contiguous()) if input.is_cpu else input.tanh_()


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        scales = (torch.linalg.vecdot(vectors, vectors)[:, None] + 1e-6).rsqrt()
        units = vectors * scales
        ctx.save_for_backward(units, scales)
        return units

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        units, scales = ctx.saved_tensors
        return gradient.addcmul(units, torch.linalg.vecdot(gradient, units)[:, None], value=-1).mul_(scales)


def unit(vectors: Tensor) -> Tensor:
    """Rows scaled to length one, in half the passes over memory that autograd would make."""
    return _Unit.apply(vectors)


class BatchNorm(nn.BatchNorm1d):
    """Batch norm that also takes a batch of one, which has no variance of its own."""

    def forward(self, input: Tensor) -> Tensor:
        training = self.training and len(input) > 1
        return F.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, training)


@kernel
def _drop_kernel(out: np.ndarray, numbers: np.ndarray, rate: float, seed: int) -> None:
    lowest, scale = np.uint32(rate * 2**32), np.float32(1 / (1 - rate))
    for place in range(len(numbers)):
        # MurmurHash3's finaliser: unlike a generator's draws, hashes can be made many at a time.
        bits = np.uint32(place + seed)
        bits = np.uint32((bits ^ bits >> 16) * 0x85EBCA6B)
        bits = np.uint32((bits ^ bits >> 13) * 0xC2B2AE35)
        out[place] = narrowed(widened(numbers[place]) * (scale if bits >= lowest else np.float32(0)), out)


def _dropped(input: Tensor, rate: float, seed: int) -> Tensor:
    output = input.new_empty(input.shape)
    _drop_kernel(as_array(output).ravel(), as_array(input).ravel(), rate, seed)
    return output


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, rate: float) -> Tensor:
        ctx.mask = rate, int(torch.randint(2**32, ()))
        return _dropped(input, *ctx.mask)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _dropped(gradient, *ctx.mask), None


class Dropout(nn.Dropout):
    """With no stored mask: on a CPU, drawing torch's own costs more than the layers."""

    def forward(self, input: Tensor) -> Tensor:
        fast = self.training and 0 < self.p < 1 and input.is_cpu
        return _Dropout.apply(input, self.p) if fast else super().forward(input)
