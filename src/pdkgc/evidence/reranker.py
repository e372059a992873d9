"""A small model that orders a shortlist from the predictors' scores and the evidence."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdkgc.evidence.features import FIRST_SCORE, NAMES
from pdkgc.model.layers import Table

MEMBERS = 5
_HIDDEN = (96, 32)
_FEATURE_DROPOUT, _HIDDEN_DROPOUT = 0.12, 0.4


def fold_of(entities: np.ndarray) -> np.ndarray:
    """The member that never trains on an entity's queries: under a mirror, two of them are one question."""
    return (entities * 0x2545F4914F6CDD1D >> 33) % MEMBERS


class Member(nn.Module):
    def __init__(self, relation_count: int) -> None:
        super().__init__()
        self.widths = [len(NAMES), *_HIDDEN]
        self.first = nn.Linear(len(NAMES), _HIDDEN[0])
        self.second = nn.Linear(*_HIDDEN)
        self.rivals = nn.Linear(*_HIDDEN, bias=False)
        self.shared = nn.Parameter(torch.zeros(sum(self.widths)))
        self.by_relation = Table("relation", torch.zeros(2 * relation_count + 1, sum(self.widths)))

    def _thinned(self, values: Tensor, rate: float) -> Tensor:
        """Dropout that is the same for a whole shortlist, so that its candidates stay comparable."""
        return (
            values * F.dropout(values.new_ones(len(values), 1, values.shape[2]), rate)
            if self.training
            else values
        )

    def forward(self, features: Tensor, first: Tensor, relations: Tensor) -> Tensor:
        """[queries, shortlist] corrections to the `first` scores, from standardised features."""
        linear, shift, output = (
            (self.shared + self.by_relation(relations)).to(features.dtype).split(self.widths, 1)
        )
        features = self._thinned(features, _FEATURE_DROPOUT)
        hidden = self._thinned(F.silu(self.first(features) + shift[:, None]), _HIDDEN_DROPOUT)
        favourites = first.softmax(1)[:, None].to(hidden.dtype) @ hidden
        hidden = F.silu(self.second(hidden) + self.rivals(favourites))
        return ((hidden @ output[..., None]).float() + features @ linear[..., None])[..., 0]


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
        self.eval()

    def standardise(self, features: Tensor) -> Tensor:
        return ((features - self.mean) * self.scale).clamp_(-12, 12)

    def forward(self, features: Tensor, relations: Tensor, folds: Tensor | None = None) -> Tensor:
        """[queries, shortlist] logits. With `folds`, each query is left to the member that never saw it."""
        standard, first = self.standardise(features), features[..., FIRST_SCORE]
        corrections = torch.stack([member(standard, first, relations) for member in self.members])
        correction = corrections.mean(0) if folds is None else corrections[folds, torch.arange(len(folds))]
        return first + self.trust * correction
