"""The structural predictor and its KGE functions (equations 10 and 11).

Each is written as one product of a query row and a candidate row, so no batch x K x entities tensor exists.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdkgc.config import Config
from pdkgc.model.layers import BatchNorm, Dropout, Table
from pdkgc.model.predictors import Entities, Predictor, QueryState

TRANSE_MARGIN = 9.0
_FILTERS, _KERNEL = 200, 7


class KgePredictor(Predictor):
    def mix(self, state: QueryState) -> Tensor:
        """[B, K, 1]: β over the components that were read, and zero for the others."""
        affinity = (state.read_components.float() * state.read_relation.float()[:, None]).sum(2, keepdim=True)
        return affinity.softmax(1) if state.chosen is None else state.chosen[..., None].float()


class DistMult(KgePredictor):
    def __init__(self, config: Config, entity_count: int) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)

    def queries(self, state: QueryState) -> Tensor:
        return (self.mix(state) * self.dropout(state.read_components * state.read_relation[:, None])).flatten(
            1
        )

    def candidates(self, entities: Entities) -> Tensor:
        return entities.components.flatten(1)


class TransE(KgePredictor):
    """γ − ‖q − v‖² = 2⟨q, v⟩ − ‖v‖² + (γ − ‖q‖²), for each component."""

    full_precision = True  # the three terms are large and nearly cancel

    def __init__(self, config: Config, entity_count: int) -> None:
        super().__init__()

    def queries(self, state: QueryState) -> Tensor:
        mix, moved = self.mix(state), state.read_components.float() + state.read_relation.float()[:, None]
        constant = (mix * (TRANSE_MARGIN - moved.square().sum(2, keepdim=True))).sum(1)
        return torch.cat([(2 * mix * moved).flatten(1), -mix.flatten(1), constant], dim=1)

    def candidates(self, entities: Entities) -> Tensor:
        components = entities.components.float()
        return torch.cat([components.flatten(1), F.pad(components.square().sum(2), (0, 1), value=1)], dim=1)


class ConvE(KgePredictor):
    def __init__(self, config: Config, entity_count: int) -> None:
        super().__init__()
        cells = 2 * config.dim
        height = max(side for side in range(1, math.isqrt(cells) + 1) if cells % side == 0)
        self.image, size = (1, height, cells // height), min(_KERNEL, height - 1)
        last_norm = BatchNorm(config.dim)
        self.transform = nn.Sequential(
            nn.BatchNorm2d(1),
            nn.Conv2d(1, _FILTERS, size, bias=False),
            nn.BatchNorm2d(_FILTERS),
            nn.ReLU(),
            nn.Flatten(),
            Dropout(config.dropout),
            nn.Linear(_FILTERS * (height - size + 1) * (cells // height - size + 1), config.dim),
            Dropout(config.dropout),
            last_norm,
            nn.ReLU(),
        )
        nn.init.constant_(last_norm.weight, 0.3)  # or the first softmax is all but one-hot
        self.bias = Table("entity", torch.zeros(entity_count, 1), config.candidates > 0)

    def queries(self, state: QueryState) -> Tensor:
        components = state.read_components
        relation = state.read_relation[:, None].expand_as(components)
        images = torch.stack([components, relation.to(components.dtype)], dim=-1).view(-1, *self.image)
        mixed = self.mix(state) * self.transform(images).view_as(components)
        return F.pad(mixed.flatten(1), (0, 1), value=1)

    def candidates(self, entities: Entities) -> Tensor:
        return torch.cat(
            [entities.components.flatten(1), self.bias(entities.ids).to(entities.components.dtype)], dim=1
        )


KGE_FUNCTIONS = {"conve": ConvE, "distmult": DistMult, "transe": TransE}
