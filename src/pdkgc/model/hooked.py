"""Prompts for any family: hooks write them over placeholder tokens before each layer."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from pdkgc.text.language_model import LanguageModel

# For each hooked model, the prompts and their places while a pass runs; empty otherwise.
_passes: WeakKeyDictionary[nn.Module, dict[str, Any]] = WeakKeyDictionary()


def _write_prompts(current: dict[str, Any], depth: int, layer: nn.Module, args: Any) -> Any:
    if not current:
        return None
    states, prompts = args[0], current["prompts"][depth]
    for places in current["places"]:
        states = states.scatter(1, places[..., None].expand_as(prompts), prompts.to(states.dtype))
    return states, *args[1:]


def read_out(lm: LanguageModel, rows: list[list[int]], prompts: list[Tensor]) -> Tensor:
    """[texts, slots + 1, H]: the last layer's outputs at the prompt slots, then at the mask."""
    if lm.module not in _passes:
        _passes[lm.module] = {}
        for depth, layer in enumerate(lm.layers):
            layer.register_forward_pre_hook(partial(_write_prompts, _passes[lm.module], depth))
    slots, device = prompts[0].shape[1], lm.hardware.device
    placeholders = [lm.markers[1]] * slots
    # A causal model's leading slots never see the text, so it gets the prompts again after it.
    trailing = placeholders if lm.family.causal else []
    ids, real = lm.padded([placeholders + row + trailing for row in rows])
    ends = torch.tensor([slots + len(row) for row in rows], device=device)[:, None]
    leading = torch.arange(slots, device=device).expand(len(rows), -1)
    places = [leading, ends + leading] if trailing else [leading]
    inputs = {"input_ids": ids, "attention_mask": real.long()}
    if lm.family.first_position is not None:
        positions = (torch.arange(ids.shape[1], device=device) - slots).clamp_min(0)
        inputs["position_ids"] = (positions + lm.family.first_position).expand_as(ids)
    _passes[lm.module].update(prompts=prompts, places=places)
    try:
        states = lm.module(**inputs).last_hidden_state
    finally:
        _passes[lm.module].clear()
    return states.take_along_dim(torch.cat([places[-1], ends - 2], dim=1)[..., None], dim=1)
