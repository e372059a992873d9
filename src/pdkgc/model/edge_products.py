"""The two products over edges that graph attention needs, with no edges x K x d tensor.

Each edge picks one row from each of three [rows, K, d] tables. `edge_dot` multiplies the three rows and sums
over d. `edge_sum` multiplies two, weighs them and adds them into the third's row. Each gives the other's
gradient.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdkgc.hardware import in_parallel, kernel

Tables = tuple[Tensor, Tensor, Tensor]
Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]
_GPU_CHUNK = 1 << 16
_EDGES_A_THREAD = 40_000  # for fewer, waking a thread costs more than it saves


@kernel
def _dot_kernel(part: int, parts: int, out: np.ndarray, tables: Arrays, rows: np.ndarray) -> None:
    a, b, c = tables
    for edge in range(len(out) * part // parts, len(out) * (part + 1) // parts):
        x, y, z = rows[0, edge], rows[1, edge], rows[2, edge]
        for k in range(out.shape[1]):
            total = np.float32(0)
            for i in range(a.shape[2]):
                total += a[x, k, i] * b[y, k, i] * c[z, k, i]
            out[edge, k] = total


@kernel
def _add_kernel(
    part: int, parts: int, outs: Arrays, weights: np.ndarray, tables: Arrays, rows: np.ndarray
) -> None:
    # All three in one pass, while the edge's rows are in the cache.
    for edge in range(len(weights)):
        for which in range(3):
            second, third = (which + 1) % 3, (which + 2) % 3
            out, b, c = outs[which], tables[second], tables[third]
            x, y, z = rows[which, edge], rows[second, edge], rows[third, edge]
            if len(out) * part <= x * parts < len(out) * (part + 1):  # a row belongs to one thread
                for k in range(weights.shape[1]):
                    weight = weights[edge, k]
                    for i in range(out.shape[2] if weight else 0):
                        out[x, k, i] += weight * b[y, k, i] * c[z, k, i]


def _compiled(function: Any, *inputs: Any) -> None:
    def array(value: Any) -> Any:
        return tuple(map(array, value)) if isinstance(value, tuple) else value.detach().contiguous().numpy()

    arrays = array(inputs)
    parts = min(torch.get_num_threads(), inputs[-1].shape[1] // _EDGES_A_THREAD + 1)
    in_parallel(lambda mine: function(mine[0], parts, *arrays), parts)


def _dot(tables: Tables, rows: Tensor) -> Tensor:
    if not rows.is_cpu:
        return chunked_dot(tables, rows)
    out = tables[0].new_empty(rows.shape[1], tables[0].shape[1])
    _compiled(_dot_kernel, out, tables, rows)
    return out


def _add(outs: Tables, weights: Tensor, tables: Tables, rows: Tensor) -> None:
    """Into each table's own `outs`, the weighted product of the other two. An empty one is skipped."""
    if rows.is_cpu:
        _compiled(_add_kernel, outs, weights, tables, rows)
    else:
        chunked_add(outs, weights, tables, rows)


def chunked_dot(tables: Tables, rows: Tensor) -> Tensor:
    """`_dot_kernel` for devices that numba does not reach."""
    a, b, c = tables
    return torch.cat([(a[i] * b[j] * c[k]).sum(-1) for i, j, k in rows.split(_GPU_CHUNK, dim=1)])


def chunked_add(outs: Tables, weights: Tensor, tables: Tables, rows: Tensor) -> None:
    """`_add_kernel` for devices that numba does not reach."""
    for chunk, part in zip(rows.split(_GPU_CHUNK, dim=1), weights.split(_GPU_CHUNK), strict=True):
        for which, out in enumerate(outs):
            if len(out):
                first, second = (tables[other][chunk[other]] for other in range(3) if other != which)
                out.index_add_(0, chunk[which], part[..., None] * first * second)


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, relations: Tensor, entities: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(relations, entities, rows)
        return _dot((entities, relations, entities), rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        relations, entities, rows = ctx.saved_tensors
        of_relations, of_entities = torch.zeros_like(relations), torch.zeros_like(entities)
        _add((of_entities, of_relations, of_entities), gradient, (entities, relations, entities), rows)
        return of_relations, of_entities, None


class _EdgeSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, count: int, weights: Tensor, relations: Tensor, entities: Tensor, rows: Tensor
    ) -> Tensor:
        ctx.save_for_backward(weights, relations, entities, rows)
        out = entities.new_zeros(count, *entities.shape[1:])
        _add((out, out[:0], out[:0]), weights, (out, relations, entities), rows)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, relations, entities, rows = ctx.saved_tensors
        tables = gradient.contiguous(), relations, entities
        of_relations, of_entities = torch.zeros_like(relations), torch.zeros_like(entities)
        _add((of_entities[:0], of_relations, of_entities), weights, tables, rows)
        return None, _dot(tables, rows), of_relations, of_entities, None


def edge_dot(relations: Tensor, entities: Tensor, rows: Tensor) -> Tensor:
    """[edges, K]: the sum over d of entities[rows[0]] * relations[rows[1]] * entities[rows[2]]."""
    return _EdgeDot.apply(relations, entities, rows)


def edge_sum(count: int, weights: Tensor, relations: Tensor, entities: Tensor, rows: Tensor) -> Tensor:
    """[count, K, d]: weights * relations[rows[1]] * entities[rows[2]], added into rows[0]."""
    return _EdgeSum.apply(count, weights, relations, entities, rows)
