"""The ranking that a user gets: the predictors' scores, a shortlist, and the re-ranker's order of it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdkgc.adjacency import Queries
from pdkgc.evidence.paths import shortlist_by_paths
from pdkgc.evidence.reranker import fold_of
from pdkgc.evidence.sources import Sources
from pdkgc.graph import mirror_relations
from pdkgc.inference.describer import FLOOR, Describer
from pdkgc.inference.scorer import IMPOSSIBLE, Scorer
from pdkgc.parts import Parts


class Ranking(NamedTuple):
    scores: dict[str, Tensor]  # [queries, entities] of each predictor, and combined
    first: Tensor  # [queries, entities] what chose the shortlist
    shortlist: np.ndarray  # [queries, size]
    possible: np.ndarray  # [queries, size] false for known answers, which fill a list that is too long
    features: np.ndarray | None  # [queries, size, columns]
    logits: np.ndarray  # [queries, size]

    @property
    def shares(self) -> np.ndarray:
        """The log of each shortlisted candidate's chance to be the answer, if one of them is."""
        return torch.from_numpy(np.where(self.possible, self.logits, IMPOSSIBLE)).log_softmax(1).numpy()

    def feature(self, column: int) -> np.ndarray:
        return np.zeros_like(self.logits) if self.features is None else self.features[..., column]

    def final(self) -> Tensor:
        """[queries, entities]: the shortlist's shares, and under them everything else in its first order."""
        if self.features is None:
            return self.first
        shares, shortlist = torch.from_numpy(self.shares), torch.from_numpy(self.shortlist)
        possible = torch.from_numpy(self.possible)
        lowest = shares.where(possible, 0).amin(1) - self.first.gather(1, shortlist).where(possible, 0).amin(
            1
        )
        return (self.first + (lowest[:, None] - 1e-3)).scatter_(1, shortlist, shares)


def sources_for(parts: Parts, facts: np.ndarray) -> Sources:
    config = parts.config
    return Sources(
        parts.graph, facts, config.rerank and parts.lm is not None and "mentions" not in config.left_out
    )


class Ranker:
    """Ranks with the facts of `sources` known, and no others."""

    def __init__(self, parts: Parts, sources: Sources, earlier: Scorer | None = None) -> None:
        self.parts, self.sources, self.graph = parts, sources, sources.graph
        self.scorer = Scorer(parts, self.graph, earlier=earlier)
        self.describer = Describer(self.scorer, sources)
        self.size = min(parts.config.shortlist, self.graph.entity_count)
        self.direct = "direct" not in parts.config.left_out

    @cached_property
    def mirrors(self) -> dict[int, int]:
        """Each symmetric relation to itself, and each with an inverse to that."""
        return mirror_relations(self.parts.graph.facts, len(self.parts.graph.relations))

    def first_stage(
        self, queries: Queries, targets: np.ndarray, combined: Tensor
    ) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The combined scores raised by mentions and rules, their shortlist, and its path features."""
        first = combined.cpu().clone()
        if self.sources.mentions:
            self.sources.mentions.lift(queries.entities, first.numpy())
        return first, *shortlist_by_paths(
            self.graph, self.parts.rules, queries, targets, first.numpy(), self.size, self.direct
        )

    @torch.no_grad()
    def rank(
        self,
        queries: Queries,
        targets: np.ndarray | None = None,
        cross_validated: bool = False,
        without_vector: Tensor | None = None,
    ) -> Ranking:
        """A query's target, if given, is put on its shortlist.

        `cross_validated` is for validation queries, which the re-ranker was fitted on.
        """
        scores, reranker = self.scorer.scores(queries, without_vector), self.parts.reranker
        targets = np.full(len(queries.entities), -1) if targets is None else targets
        first, shortlist, paths = self.first_stage(queries, targets, scores["combined"])
        listed = np.take_along_axis(first.numpy(), shortlist, axis=1)
        possible = listed > IMPOSSIBLE / 2
        if not reranker:
            return Ranking(scores, first, shortlist, possible, None, np.maximum(listed, FLOOR))
        features = self.describer(queries, shortlist, scores, first.numpy(), paths, without_vector)
        folds = torch.from_numpy(fold_of(queries.entities)) if cross_validated else None
        logits = reranker(torch.from_numpy(features), torch.from_numpy(queries.relations), folds).numpy()
        return Ranking(scores, first, shortlist, possible, features, logits)
