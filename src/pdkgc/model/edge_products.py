"""The two products over edges that graph attention needs, with no edges x K x d tensor.

Each edge picks one row from each of three [rows, K, d] tables. `edge_dot` multiplies the three rows and sums
over d. `edge_sum` multiplies two, weighs them and adds them into the third's row. Each gives the other's
gradient.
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


def _add(out: Tensor, weights: Tensor, b: Tensor, c: Tensor, rows: Tensor) -> Tensor:
    if out.is_cpu:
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


def _add_gradient(out: Tensor, which: int, weights: Tensor, tables: Sequence[Tensor], rows: Tensor) -> Tensor:
    """Of the weighted sum of the edges' products, for one of the three tables."""
    return _add(out, weights, tables[(which + 1) % 3], tables[(which + 2) % 3], rows.roll(-which, dims=0))


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, relations: Tensor, entities: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(relations, entities, rows)
        return _dot(entities, relations, entities, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        relations, entities, rows = ctx.saved_tensors
        of_relations, of_entities = torch.zeros_like(relations), torch.zeros_like(entities)
        for which, out in enumerate((of_entities, of_relations, of_entities)):
            _add_gradient(out, which, gradient, (entities, relations, entities), rows)
        return of_relations, of_entities, None


class _EdgeSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, count: int, weights: Tensor, relations: Tensor, entities: Tensor, rows: Tensor
    ) -> Tensor:
        ctx.save_for_backward(weights, relations, entities, rows)
        return _add(entities.new_zeros(count, *entities.shape[1:]), weights, relations, entities, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, relations, entities, rows = ctx.saved_tensors
        tables = gradient.contiguous(), relations, entities
        of_tables = [
            _add_gradient(torch.zeros_like(tables[which]), which, weights, tables, rows) for which in (1, 2)
        ]
        return None, _dot(*tables, rows), *of_tables, None


def edge_dot(relations: Tensor, entities: Tensor, rows: Tensor) -> Tensor:
    """[edges, K]: the sum over d of entities[rows[0]] * relations[rows[1]] * entities[rows[2]]."""
    return _EdgeDot.apply(relations, entities, rows)


def edge_sum(count: int, weights: Tensor, relations: Tensor, entities: Tensor, rows: Tensor) -> Tensor:
    """[count, K, d]: weights * relations[rows[1]] * entities[rows[2]], added into rows[0]."""
    return _EdgeSum.apply(count, weights, relations, entities, rows)
