"""The two products over edges that graph attention needs, with no edges x K x d tensor.

Each edge picks one row from each of three [rows, K, d] tables. `edge_dot` multiplies the three rows and sums
over d. `edge_sum` multiplies two, weighs them and adds them into the third's row. Each is the other's gradient.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdkgc.hardware import in_parallel, kernel

_GPU_CHUNK = 1 << 16


@kernel
def _dot_kernel(
    parts: np.ndarray, out: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, rows: np.ndarray
) -> None:
    for edge in range(len(out)):
        for k in parts:
            x, y, z = a[rows[0, edge], k], b[rows[1, edge], k], c[rows[2, edge], k]
            total = np.float32(0)
            for i in range(len(x)):
                total += x[i] * y[i] * z[i]
            out[edge, k] = total


@kernel
def _sum_kernel(
    parts: np.ndarray, out: np.ndarray, weights: np.ndarray, b: np.ndarray, c: np.ndarray, rows: np.ndarray
) -> None:
    # Threads split the components, so no two add into one number.
    for edge in range(len(weights)):
        for k in parts:
            weight = weights[edge, k]
            if weight != 0:
                x, y, z = out[rows[0, edge], k], b[rows[1, edge], k], c[rows[2, edge], k]
                for i in range(len(x)):
                    x[i] += weight * y[i] * z[i]


def _compiled(function: Any, out: Tensor, *inputs: Tensor) -> Tensor:
    in_parallel(function, out.shape[1], out.numpy(), *(x.detach().contiguous().numpy() for x in inputs))
    return out


def _dot(a: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
    if a.is_cpu:
        return _compiled(_dot_kernel, a.new_empty(rows.shape[1], a.shape[1]), a, b, c, rows)
    return chunked_dot(a, b, c, rows)


def _sum(count: int, weights: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
    out = b.new_zeros(count, *b.shape[1:])
    if b.is_cpu:
        return _compiled(_sum_kernel, out, weights, b, c, rows)
    return chunked_sum(out, weights, b, c, rows)


def chunked_dot(a: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
    """`_dot_kernel` for devices that numba does not reach."""
    return torch.cat([(a[i] * b[j] * c[k]).sum(-1) for i, j, k in rows.split(_GPU_CHUNK, dim=1)])


def chunked_sum(out: Tensor, weights: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
    """`_sum_kernel` for devices that numba does not reach."""
    for (i, j, k), part in zip(rows.split(_GPU_CHUNK, dim=1), weights.split(_GPU_CHUNK), strict=True):
        out.index_add_(0, i, part[..., None] * b[j] * c[k])
    return out


def _table_gradient(which: int, weights: Tensor, tables: Sequence[Tensor], rows: Tensor) -> Tensor:
    order = [(which + shift) % 3 for shift in range(3)]
    own, b, c = (tables[index] for index in order)
    return _sum(len(own), weights, b, c, rows.roll(-which, dims=0))


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(a, b, c, rows)
        return _dot(a, b, c, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        *tables, rows = ctx.saved_tensors
        return *(_table_gradient(which, gradient, tables, rows) for which in range(3)), None


class _EdgeSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, count: int, weights: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(weights, b, c, rows)
        return _sum(count, weights, b, c, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, b, c, rows = ctx.saved_tensors
        tables = gradient.contiguous(), b, c
        of_b, of_c = (_table_gradient(which, weights, tables, rows) for which in (1, 2))
        return None, _dot(*tables, rows), of_b, of_c, None


def edge_dot(a: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
    """[edges, K]: the sum over d of a[rows[0]] * b[rows[1]] * c[rows[2]]."""
    return _EdgeDot.apply(a, b, c, rows)


def edge_sum(count: int, weights: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
    """[count, K, d]: weights * b[rows[1]] * c[rows[2]], added into rows[0]."""
    return _EdgeSum.apply(count, weights, b, c, rows)
