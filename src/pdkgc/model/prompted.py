"""The frozen language model, steered by prompts made from graph vectors (equations 6 and 9)."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pdkgc.config import Config
from pdkgc.errors import PdkgcError
from pdkgc.model import hooked, packed
from pdkgc.model.hard_prompt import HardPrompts
from pdkgc.model.packed import Prompts

_CACHE_BYTES = 2 << 30


class WideLinear(nn.Linear):
    """Scales its many inputs down, or one step of Adam would move each output by its whole size."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.normal_(self.weight, std=0.05)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input * (4 * self.in_features**-0.5))


class PromptedEncoder(nn.Module):
    def __init__(self, config: Config, hard_prompts: HardPrompts) -> None:
        super().__init__()
        self.hard_prompts, self.lm = hard_prompts, hard_prompts.lm
        info = self.lm.info
        for key in ("prompted_layers", "trained_layers"):
            if getattr(config, key) > info.depth:
                raise PdkgcError(f"{key} is {getattr(config, key)}, but {info.name} has {info.depth} layers")
        self.unprompted = info.depth - (config.prompted_layers or info.depth)
        if self.unprompted and not self.lm.family.packed:
            raise PdkgcError(f"prompted_layers needs a BERT, RoBERTa or XLM-R model; {info.name} is not one")
        self.shape = (info.depth - self.unprompted, config.prompt_tokens, info.width)
        if config.prompt_tokens:
            self.to_prompts = nn.Sequential(
                nn.Linear(config.dim, config.dim // 2, bias=False),
                nn.ReLU(),
                nn.Linear(config.dim // 2, self.shape[0] * config.prompt_tokens * info.width, bias=False),
            )
            self.to_vectors = WideLinear(config.prompt_tokens * info.width, config.dim)
            # Prompts start as large as hidden states; smaller ones are drowned before the read-out.
            for weight in self.to_prompts.parameters():
                nn.init.kaiming_normal_(weight)
        if config.trained_layers:
            self.trained = self.lm.layers[-config.trained_layers :].float().requires_grad_(True)
        self._lower_states: dict[int, Tensor] = {}
        self._cached_bytes = 0

    @cached_property
    def _layers(self) -> list[nn.Module]:
        return list(self.lm.layers)

    @torch.no_grad()
    def _below_prompts(self, entities: list[int]) -> list[Tensor]:
        """Each entity's token states under the prompted layers, computed once while the cache has room."""
        fresh = {}
        if missing := sorted(set(entities) - self._lower_states.keys()):
            rows = self.hard_prompts(missing, None)
            states, lengths = packed.embed(self.lm, rows), [len(row) for row in rows]
            no_prompts = self._no_prompts(len(rows), self.unprompted)
            packing = packed.Packing.of(lengths, states.device)
            states = packed.advance(self._layers[: self.unprompted], states, no_prompts, packing)
            fresh = dict(zip(missing, states.split(lengths), strict=True))
            if self._cached_bytes < _CACHE_BYTES:
                self._cached_bytes += states.nbytes
                self._lower_states.update(fresh)
        return [fresh[entity] if entity in fresh else self._lower_states[entity] for entity in entities]

    def _no_prompts(self, texts: int, layers: int) -> list[Prompts]:
        empty = torch.zeros(texts, 0, 1, dtype=self.lm.hardware.dtype, device=self.lm.hardware.device)
        return [Prompts(empty, empty.new_zeros(0, self.shape[2], 1))] * layers

    def _prompts(self, vectors: Tensor) -> list[Prompts]:
        """Every layer gets n tokens from each of the [B, K + 1, d] vectors."""
        if not self.shape[1]:
            return self._no_prompts(len(vectors), self.shape[0])
        codes = self.to_prompts[:2](vectors)
        bases = self.to_prompts.get_parameter("2.weight").to(codes.dtype).unflatten(0, self.shape)
        return [Prompts(codes, basis) for basis in bases]

    def _read_packed(self, entities: list[int], relations: list[int], vectors: Tensor) -> Tensor:
        texts: list[Any] = (
            self._below_prompts(entities) if self.unprompted else self.hard_prompts(entities, relations)
        )
        order = np.argsort([len(text) for text in texts], kind="stable")
        texts = [texts[row] for row in order]
        states = torch.cat(texts) if self.unprompted else packed.embed(self.lm, texts)
        packing = packed.Packing.of([len(text) for text in texts], states.device)
        forth, back = torch.from_numpy(np.stack([order, order.argsort()])).to(states.device)
        prompts = self._prompts(vectors.index_select(0, forth))
        return packed.read_out(self._layers[self.unprompted :], states, prompts, packing).index_select(
            0, back
        )

    def forward(self, entities: list[int], relations: list[int], vectors: Tensor) -> tuple[Tensor, Tensor]:
        """From [B, K + 1, d] components and relation: the state at the mask, and them after the text."""
        if self.lm.family.packed:
            outputs = self._read_packed(entities, relations, vectors)
        else:
            prompts = [layer.whole() for layer in self._prompts(vectors)]
            outputs = hooked.read_out(self.lm, self.hard_prompts(entities, relations), prompts)
        if self.shape[1]:
            vectors = self.to_vectors(outputs[:, :-1].reshape(*vectors.shape[:2], -1))
        return outputs[:, -1], vectors
