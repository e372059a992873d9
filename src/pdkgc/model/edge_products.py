"""Graph attention's products over edges, with no edges x K x d tensor.

An edge picks a row from each of three [rows, K, d] tables: its receiver's, its relation's and its sender's.
A CPU runs compiled loops, which read bf16 as it is. Other devices multiply a chunk of edges at a time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdkgc.hardware import as_array, in_parallel, inlined, kernel, widened

Tables = tuple[Tensor, Tensor, Tensor]
Arrays = tuple[np.ndarray, ...]
_GPU_CHUNK = 1 << 16
_THREADED_FROM = 40_000  # edges; for fewer, waking a thread costs more than it saves


@kernel
def _dot_kernel(components: np.ndarray, out: np.ndarray, tables: Arrays, rows: np.ndarray) -> None:
    receivers, relations, senders = tables
    for edge in range(len(out)):
        x, y, z = rows[0, edge], rows[1, edge], rows[2, edge]
        for k in components:
            total = np.float32(0)
            for i in range(senders.shape[2]):
                total += widened(receivers[x, k, i]) * relations[y, k, i] * widened(senders[z, k, i])
            out[edge, k] = total


@inlined
def _add_product(out: np.ndarray, weight: float, first: np.ndarray, second: np.ndarray) -> None:
    for i in range(len(out)):  # one store a loop, or the compiler does not vectorise it
        out[i] += weight * widened(first[i]) * widened(second[i])


@kernel
def _sum_kernel(components: np.ndarray, weights: np.ndarray, tables: Arrays, rows: np.ndarray) -> None:
    out, relations, senders = tables
    for edge in range(len(weights)):
        x, y, z = rows[0, edge], rows[1, edge], rows[2, edge]
        for k in components:
            _add_product(out[x, k], weights[edge, k], relations[y, k], senders[z, k])


@kernel
def _gradient_kernel(
    components: np.ndarray, outs: Arrays, of_edges: Arrays, tables: Arrays, rows: np.ndarray
) -> None:
    of_entities, of_matching, of_message = outs
    weights, of_logits = of_edges
    entities, matching, message, of_sums = tables
    for edge in range(len(weights)):
        x, y, z = rows[0, edge], rows[1, edge], rows[2, edge]
        for k in components:
            weight, of_logit = weights[edge, k], of_logits[edge, k]
            _add_product(of_entities[z, k], weight, of_sums[x, k], message[y, k])
            _add_product(of_message[y, k], weight, of_sums[x, k], entities[z, k])
            _add_product(of_entities[z, k], of_logit, entities[x, k], matching[y, k])
            _add_product(of_entities[x, k], of_logit, entities[z, k], matching[y, k])
            _add_product(of_matching[y, k], of_logit, entities[x, k], entities[z, k])


def _compiled(function: Any, count: int, *inputs: Any) -> None:
    """Threads share out the `count` components, so no two write the same number."""
    arrays = [tuple(map(as_array, each)) if isinstance(each, tuple) else as_array(each) for each in inputs]
    if inputs[-1].shape[1] < _THREADED_FROM:
        function(np.arange(count), *arrays)
    else:
        in_parallel(function, count, *arrays)


def _is_compiled(rows: Tensor) -> bool:
    return rows.is_cpu


def _chunked_add(outs: tuple[Tensor | None, ...], weights: Tensor, tables: Tables, rows: Tensor) -> None:
    """Into each table's own `outs`, the weighted product of the other two."""
    for chunk, part in zip(rows.split(_GPU_CHUNK, dim=1), weights.split(_GPU_CHUNK), strict=True):
        for which, out in enumerate(outs):
            if out is not None:
                first, second = (tables[other][chunk[other]] for other in range(3) if other != which)
                out.index_add_(0, chunk[which], part[..., None] * first * second)


def edge_dot(tables: Tables, rows: Tensor) -> Tensor:
    """[edges, K]: the sum over d of the product of each edge's three rows. It has no gradient."""
    receivers, relations, senders = tables
    if not _is_compiled(rows):
        chunks = rows.split(_GPU_CHUNK, dim=1)
        return torch.cat([(receivers[x] * relations[y] * senders[z]).sum(-1) for x, y, z in chunks]).detach()
    out = relations.new_empty(rows.shape[1], relations.shape[1])
    _compiled(_dot_kernel, out.shape[1], out, tables, rows)
    return out


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, entities: Tensor, matching: Tensor, message: Tensor, rows: Tensor, count: int, weigh: Any
    ) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(entities, matching, message, rows)
        ctx.logits = edge_dot((entities, matching, entities), rows).requires_grad_()
        with torch.enable_grad():
            ctx.weights = weigh(ctx.logits)
        sums = message.new_zeros(count, *message.shape[1:])
        if _is_compiled(rows):
            _compiled(_sum_kernel, sums.shape[1], ctx.weights, (sums, message, entities), rows)
        else:
            _chunked_add((sums,), ctx.weights, (sums, message, entities), rows)
        return sums.to(entities.dtype), entities[:count].clone()

    @staticmethod
    def backward(ctx: Any, of_sums: Tensor, of_own: Tensor) -> tuple[Tensor | None, ...]:
        entities, matching, message, rows = ctx.saved_tensors
        of_sums = of_sums.contiguous()
        of_weights = edge_dot((of_sums, message, entities), rows)
        (of_logits,) = torch.autograd.grad(ctx.weights, ctx.logits, of_weights)
        outs = tuple(message.new_zeros(table.shape) for table in (entities, matching, message))
        outs[0][: len(of_own)] = of_own
        if _is_compiled(rows):  # both uses of an entity in one pass, since memory is the limit
            tables = entities, matching, message, of_sums
            _compiled(_gradient_kernel, entities.shape[1], outs, (ctx.weights, of_logits), tables, rows)
        else:
            _chunked_add((outs[0], outs[1], outs[0]), of_logits, (entities, matching, entities), rows)
            _chunked_add((None, outs[2], outs[0]), ctx.weights, (of_sums, message, entities), rows)
        return *outs, None, None, None


def attend(
    entities: Tensor,
    matching: Tensor,
    message: Tensor,
    rows: Tensor,
    count: int,
    weigh: Callable[[Tensor], Tensor],
) -> tuple[Tensor, Tensor]:
    """Each receiver's sum of weight * message[relation] * entities[sender], and its own row of `entities`.

    Receivers are the first `count` entities; slicing them outside would cost a second whole gradient.
    `weigh`, which must have no parameters, makes the weights from `edge_dot((entities, matching, entities))`.
    """
    return _Attend.apply(entities, matching, message, rows, count, weigh)
