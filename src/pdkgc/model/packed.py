"""Prompted BERT layers on packed tokens, skipping all work that changes no result.

No padding passes through a linear layer. Below the last layer, the outputs at prompt slots would be replaced,
so prompts are keys and values only. In the last layer, only the slots and the mask are queries.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdkgc.text.language_model import LanguageModel

_CPU_GROUPS = 4


class Packing(NamedTuple):
    """Texts end to end, shortest first. For attention they are padded in groups of like length."""

    spread: Tensor  # [places] the token at each padded place; padding repeats its text's last token
    places: Tensor  # [tokens] the padded place of each token
    real: Tensor  # [places]
    ends: Tensor  # [texts] one past each text's last token
    groups: list[tuple[int, int]]  # how many texts, and how long

    @classmethod
    def of(cls, lengths: list[int], device: torch.device) -> "Packing":
        counts, ends = np.array(lengths), np.cumsum(lengths)
        parts = np.array_split(counts, min(_CPU_GROUPS, len(counts) // 8 + 1) if device.type == "cpu" else 1)
        groups = [(len(part), int(part.max())) for part in parts]
        text = np.repeat(
            np.arange(len(counts)), np.concatenate([[longest] * size for size, longest in groups])
        )
        step = np.arange(len(text)) - np.searchsorted(text, text)
        spread, real = ends[text] - counts[text] + np.minimum(step, counts[text] - 1), step < counts[text]
        moved = [torch.from_numpy(x).to(device) for x in (spread, np.flatnonzero(real), real, ends)]
        return cls(moved[0], moved[1], moved[2], moved[3], groups)

    def by_group(self, padded: Tensor) -> list[Tensor]:
        parts = padded.split([size * longest for size, longest in self.groups])
        return [part.unflatten(0, shape) for part, shape in zip(parts, self.groups, strict=True)]

    def pad(self, packed: Tensor) -> list[Tensor]:
        return self.by_group(_Move.apply(packed, self.spread, self.places, None))

    def pack(self, padded: list[Tensor]) -> Tensor:
        return _Move.apply(
            torch.cat([part.flatten(0, 1) for part in padded]), self.places, self.spread, self.real
        )

    def split(self, by_text: Tensor) -> list[Tensor]:
        return list(by_text.split([size for size, _ in self.groups]))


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


class Prompts(NamedTuple):
    """One layer's prompts, as the two factors that the prompt MLP's last layer would multiply."""

    codes: Tensor  # [texts, vectors, rank]
    basis: Tensor  # [tokens, H, rank]

    def whole(self) -> Tensor:
        """[texts, slots, H]"""
        texts, vectors, _ = self.codes.shape
        tokens, width, _ = self.basis.shape
        return F.linear(self.codes, self.basis.flatten(0, 1)).view(texts, vectors * tokens, width)

    def through(self, linear: nn.Linear) -> Tensor:
        """`linear(self.whole())`. In a large batch it is cheaper to map the basis than every prompt."""
        if self.codes[..., 0].numel() < 1.5 * self.codes.shape[2]:
            return linear(self.whole())
        mapped = F.linear(self.basis.transpose(1, 2).contiguous(), linear.weight).transpose(1, 2)
        return Prompts(self.codes, mapped).whole() + linear.bias


def embed(lm: LanguageModel, rows: list[list[int]]) -> Tensor:
    """[tokens, H]: the texts' embeddings, end to end. Prompt slots take no position."""
    first = lm.family.first_position or 0
    ids = [token for row in rows for token in row]
    positions = [first + place for row in rows for place in range(len(row))]
    inputs = torch.tensor([[ids], [positions], [[0] * len(ids)]], device=lm.hardware.device)
    return lm.module.embeddings(input_ids=inputs[0], position_ids=inputs[1], token_type_ids=inputs[2])[0]


def _attention(query: Tensor, key: Tensor, value: Tensor, visible: Tensor) -> Tensor:
    if not query.is_cpu:
        return F.scaled_dot_product_attention(query, key, value, visible)
    # On texts this short, plain products are several times faster than the CPU's fused kernel.
    scores = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3)
    return scores.add_(torch.where(visible, 0, -torch.inf).to(scores.dtype)).softmax(3) @ value


def _attend(
    layer: Any, queries: list[Tensor], states: Tensor, prompts: Prompts, packing: Packing
) -> list[Tensor]:
    """Attention of each group's projected [texts, n, H] queries over its texts' prompts and tokens."""
    attention = layer.attention.self

    def heads(rows: Tensor) -> Tensor:
        return rows.unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2)

    def joined(project: Any) -> list[Tensor]:
        parts = zip(packing.split(prompts.through(project)), packing.pad(project(states)), strict=True)
        return [torch.cat([heads(prompt), heads(text)], dim=2) for prompt, text in parts]

    groups = zip(
        queries, joined(attention.key), joined(attention.value), packing.by_group(packing.real), strict=True
    )
    return [
        _attention(
            heads(query),
            key,
            value,
            F.pad(real, (key.shape[2] - real.shape[1], 0), value=True)[:, None, None],
        )
        .transpose(1, 2)
        .flatten(2)
        for query, key, value, real in groups
    ]


def _finish(layer: Any, attended: Tensor, inputs: Tensor) -> Tensor:
    states = layer.attention.output(attended, inputs)
    return layer.output(layer.intermediate(states), states)


def advance(layers: Iterable[Any], states: Tensor, prompts: Iterable[Prompts], packing: Packing) -> Tensor:
    """[tokens, H] after the layers, each of which also attends to its own prompts."""
    for layer, prompt in zip(layers, prompts, strict=True):
        queries = packing.pad(layer.attention.self.query(states))
        states = _finish(layer, packing.pack(_attend(layer, queries, states, prompt, packing)), states)
    return states


def read_out(layers: list[Any], states: Tensor, prompts: list[Prompts], packing: Packing) -> Tensor:
    """[texts, slots + 1, H]: the last layer's outputs at the prompt slots, then at the mask."""
    states = advance(layers[:-1], states, prompts[:-1], packing)
    wanted = torch.cat([prompts[-1].whole(), states[packing.ends - 2, None]], dim=1)
    queries = packing.split(layers[-1].attention.self.query(wanted))
    return _finish(layers[-1], torch.cat(_attend(layers[-1], queries, states, prompts[-1], packing)), wanted)
