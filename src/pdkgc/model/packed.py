"""Prompted BERT layers on packed tokens, skipping all work that changes no result.

No padding passes through a linear layer. Below the last layer, the outputs at prompt slots would be replaced,
so prompts are keys and values only. In the last layer, only the slots and the mask are queries.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pdkgc.text.language_model import LanguageModel


class Packing(NamedTuple):
    """Where each text's tokens lie in one flat list, for attention's padded layout."""

    spread: Tensor  # [texts, longest] flat index of each place; padding repeats the text's last token
    places: Tensor  # [tokens] place of each token in the flattened padded layout
    real: Tensor  # [texts, longest]
    ends: Tensor  # [texts] one past each text's last token

    @classmethod
    def of(cls, lengths: list[int], device: torch.device) -> "Packing":
        ends, counts = np.cumsum(lengths), np.array(lengths)[:, None]
        steps = np.arange(max(lengths))
        spread, real = ends[:, None] - counts + np.minimum(steps, counts - 1), steps < counts
        return cls(*(torch.from_numpy(array).to(device) for array in (spread, np.flatnonzero(real), real, ends)))

    def pad(self, packed: Tensor) -> Tensor:
        return _Move.apply(packed, self.spread.flatten(), self.places, None).unflatten(0, self.spread.shape)

    def pack(self, padded: Tensor) -> Tensor:
        return _Move.apply(padded.flatten(0, 1), self.places, self.spread.flatten(), self.real.flatten())


class _Move(torch.autograd.Function):
    """Row selection whose gradient is a selection too: padding carries none, so nothing needs adding up."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, forth: Tensor, back: Tensor, real: Tensor | None) -> Tensor:
        ctx.back, ctx.real = back, real
        return rows.index_select(0, forth)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        moved = gradient.index_select(0, ctx.back)
        return moved if ctx.real is None else moved.mul_(ctx.real[:, None]), None, None, None


def embed(lm: LanguageModel, rows: list[list[int]]) -> Tensor:
    """[tokens, H]: the texts' embeddings, end to end. Prompt slots take no position."""
    first = lm.family.first_position or 0
    ids = [token for row in rows for token in row]
    positions = [first + place for row in rows for place in range(len(row))]
    inputs = torch.tensor([[ids], [positions], [[0] * len(ids)]], device=lm.hardware.device)
    return lm.module.embeddings(input_ids=inputs[0], position_ids=inputs[1], token_type_ids=inputs[2])[0]


def _attend(layer: Any, queries: Tensor, states: Tensor, prompts: Tensor, packing: Packing) -> Tensor:
    """Attention of projected [texts, n, H] queries over each text's prompts and tokens."""
    attention = layer.attention.self
    keys, values = (
        torch.cat([project(prompts), packing.pad(project(states))], dim=1)
        for project in (attention.key, attention.value)
    )
    query, key, value = (
        x.unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2) for x in (queries, keys, values)
    )
    visible = F.pad(packing.real, (prompts.shape[1], 0), value=True)[:, None, None]
    return F.scaled_dot_product_attention(query, key, value, visible).transpose(1, 2).flatten(2)


def _finish(layer: Any, attended: Tensor, inputs: Tensor) -> Tensor:
    states = layer.attention.output(attended, inputs)
    return layer.output(layer.intermediate(states), states)


def advance(layers: Iterable[Any], states: Tensor, prompts: Iterable[Tensor], packing: Packing) -> Tensor:
    """[tokens, H] after the layers, each of which also attends to its own [texts, slots, H] prompts."""
    for layer, prompt in zip(layers, prompts, strict=True):
        queries = packing.pad(layer.attention.self.query(states))
        states = _finish(layer, packing.pack(_attend(layer, queries, states, prompt, packing)), states)
    return states


def read_out(layers: list[Any], states: Tensor, prompts: list[Tensor], packing: Packing) -> Tensor:
    """[texts, slots + 1, H]: the last layer's outputs at the prompt slots, then at the mask."""
    states = advance(layers[:-1], states, prompts[:-1], packing)
    wanted = torch.cat([prompts[-1], states[packing.ends - 2, None]], dim=1)
    queries = layers[-1].attention.self.query(wanted)
    return _finish(layers[-1], _attend(layers[-1], queries, states, prompts[-1], packing), wanted)
