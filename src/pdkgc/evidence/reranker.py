"""A small model that orders a shortlist from the predictors' scores and the evidence."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdkgc.evidence.features import FIRST_SCORE, NAMES
from pdkgc.model.layers import Table

MEMBERS = 5
_HIDDEN = (64, 32)


def fold_of(entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """The member that never trains on a query."""
    return ((entities * 1_000_003 + relations) * 0x2545F4914F6CDD1D >> 33) % MEMBERS


class Member(nn.Module):
    def __init__(self, relation_count: int) -> None:
        super().__init__()
        rows = 2 * relation_count + 1
        self.first = nn.Linear(len(NAMES), _HIDDEN[0])
        self.second = nn.Linear(*_HIDDEN)
        self.output = nn.Linear(_HIDDEN[1], 1, bias=False)
        self.linear = nn.Parameter(torch.zeros(len(NAMES)))
        self.by_relation = Table("relation", torch.zeros(rows, len(NAMES) + _HIDDEN[0]))
        nn.init.zeros_(self.output.weight)

    def forward(self, features: Tensor, relations: Tensor) -> Tensor:
        """[queries, shortlist] corrections to the first score, from standardised features."""
        linear, shift = self.by_relation(relations).split([len(NAMES), _HIDDEN[0]], dim=1)
        hidden = F.silu(self.first(features) + shift[:, None].to(features.dtype))
        direct = features @ (self.linear + linear)[..., None].to(features.dtype)
        return (self.output(F.silu(self.second(hidden))).float() + direct)[..., 0]


class Reranker(nn.Module):
    """The mean of several members, each fitted without one fold of the validation queries."""

    mean: Tensor
    scale: Tensor
    trust: Tensor  # how much of the members' correction counts

    def __init__(self, relation_count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(len(NAMES)))
        self.register_buffer("scale", torch.zeros(len(NAMES)))
        self.register_buffer("trust", torch.tensor(0.0))
        self.members = nn.ModuleList(Member(relation_count) for _ in range(MEMBERS))

    def standardise(self, features: Tensor) -> Tensor:
        return ((features - self.mean) * self.scale).clamp_(-12, 12)

    def forward(self, features: Tensor, relations: Tensor, folds: Tensor | None = None) -> Tensor:
        """[queries, shortlist] logits. With `folds`, each query is left to the member that never saw it."""
        standard = self.standardise(features)
        corrections = torch.stack([member(standard, relations) for member in self.members])
        correction = corrections.mean(0) if folds is None else corrections[folds, torch.arange(len(folds))]
        return features[..., FIRST_SCORE] + self.trust * correction
