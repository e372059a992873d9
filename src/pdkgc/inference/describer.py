"""Gathers the evidence on a shortlist into the re-ranker's columns."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdkgc.adjacency import Queries
from pdkgc.evidence import patterns
from pdkgc.evidence.features import COLUMNS, NAMES, PREDICTORS, SPACES
from pdkgc.evidence.likeness import FEATURES as LIKENESS
from pdkgc.evidence.likeness import Space, likeness
from pdkgc.evidence.sources import Sources
from pdkgc.inference.scorer import Scorer

FLOOR = -30.0  # log-probabilities below this say nothing more
_ANCHORS = 128


class Describer:
    def __init__(self, scorer: Scorer, sources: Sources) -> None:
        self.scorer, self.sources, self.graph = scorer, sources, scorer.graph
        self.left_out = scorer.parts.config.left_out
        self._anchors: dict[int, Tensor] = {}

    @cached_property
    def _spaces(self) -> dict[str, Space]:
        spaces = {"text": Space.of(self.scorer.parts.text), "traits": self.sources.traits}
        if self.sources.mentions:
            spaces["words"] = self.sources.mentions.space
        if bilinear := self.scorer.bilinear:
            reduced = self.scorer.candidates["bilinear"] @ bilinear.axes
            spaces["bilinear"] = Space.of(torch.nn.functional.normalize(reduced).cpu().numpy())
        return spaces

    def __call__(
        self,
        queries: Queries,
        shortlist: np.ndarray,
        scores: dict[str, Tensor],
        first: np.ndarray,
        paths: np.ndarray,
        without_vector: Tensor | None,
    ) -> np.ndarray:
        """[queries, shortlist, NAMES]. `first` holds the scores that chose the shortlist."""
        features = np.zeros((*shortlist.shape, len(NAMES)), np.float32)
        column = {group: features[..., columns] for group, columns in COLUMNS.items()}
        absent = np.zeros(shortlist.shape, bool)
        if self.scorer.bilinear:
            lacking = (self.scorer.without_vector if without_vector is None else without_vector).cpu().numpy()
            absent = lacking[shortlist] | lacking[queries.entities, None]

        column["first"][:] = self._standing(shortlist, first)
        for name in scores.keys() & set(PREDICTORS):
            own = scores[name].gather(1, self.scorer.tensor(shortlist)).clamp_min(FLOOR).cpu().numpy()
            column[name][:] = np.stack([own, own - own.max(1, keepdims=True)], axis=-1)
        column["counts"][:] = self._counts(queries, shortlist, absent)
        # A direct edge counts against a pair only as far as no rule speaks for it.
        paths[..., 10] *= 1 - paths[..., 6]
        column["paths"][:] = np.log1p(paths * np.array([20] * 4 + [1000] * 2 + [20] * 4 + [1] * 4, np.float32))
        if "patterns" not in self.left_out:
            found = np.concatenate(self.sources.patterns(queries, shortlist)[..., : len(patterns.FEATURES)], -1)
            column["patterns"][:] = np.arcsinh(found.astype(np.float32) * np.array([20, 10, 100, 1] * 2, np.float32))
        if self.sources.mentions:
            column["mentions"][:] = self.sources.mentions.features(queries.entities, shortlist)
        if "likeness" not in self.left_out:
            for name, space in self._spaces.items():
                found, start = likeness(self.graph, space, queries, shortlist), SPACES.index(name) * len(LIKENESS)
                found = found * ~absent[..., None] if name == "bilinear" else found
                column["likeness"][..., start : start + len(LIKENESS)] = found
        if "reverse" not in self.left_out:
            column["reverse"][:] = self._reverse(queries, shortlist)
            column["reverse"][..., -2:] *= ~absent[..., None]
        return features

    def _standing(self, shortlist: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Each candidate's score against the others', and against those that share its name."""
        first = np.maximum(first, FLOOR)
        best = first.max(1, keepdims=True)
        by_name = first
        if self.sources.mentions:
            keys = np.arange(len(first))[:, None] * self.graph.entity_count + self.sources.mentions.name[shortlist]
            group = np.unique(keys, return_inverse=True)[1]
            by_name = np.log(np.bincount(group.ravel(), np.exp(first).ravel()))[group]
        place = np.log1p(np.arange(first.shape[1]))
        return np.stack(np.broadcast_arrays(first, first - best, place, best, by_name, first - by_name), axis=-1)

    def _counts(self, queries: Queries, shortlist: np.ndarray, absent: np.ndarray) -> np.ndarray:
        graph, gaps = self.graph, self.sources.gaps
        entity, relation, hiding = queries.entities[:, None], queries.relations[:, None], queries.hidden[:, None] >= 0
        hidden = hiding & (shortlist == graph.target[queries.hidden, None])
        answers = graph.answer_counts(entity, relation) - hiding
        holders = graph.answer_counts(shortlist, relation ^ 1) - hidden
        degrees = graph.degree(entity) - hiding, graph.degree(shortlist) - hidden
        others = graph.answer_counts(entity, relation ^ 1), graph.answer_counts(shortlist, relation)
        columns = [
            *(np.log1p(count) for count in (answers, holders, *others, *degrees)),
            np.log(gaps.at(entity, relation, answers)),
            np.log(gaps.at(shortlist, relation ^ 1, holders)),
            *(count == 0 for count in (answers, holders, *degrees)),
            shortlist == entity,
            absent,
        ]
        return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)

    def _anchors_of(self, relation: int) -> Tensor:
        """A fixed sample of the relation's known entities, to stand for all of them in a softmax."""
        if relation not in self._anchors:
            holders = self.sources.holders(relation)
            sample = holders[np.linspace(0, len(holders) - 1, min(_ANCHORS, len(holders))).astype(int)]
            self._anchors[relation] = self.scorer.tensor(sample)
        return self._anchors[relation]

    def _reverse(self, queries: Queries, shortlist: np.ndarray) -> np.ndarray:
        """How well the known entity answers each candidate's opposite query, by each predictor."""
        scorer, out = self.scorer, np.zeros((*shortlist.shape, len(PREDICTORS), 2), np.float32)
        hiding = (queries.hidden[:, None] >= 0) & (shortlist == self.graph.target[queries.hidden, None])
        hidden = np.where(hiding, self.graph.twin[queries.hidden, None], -1).astype(np.int64)
        own = scorer.candidate_vectors(queries)
        for relation in np.unique(queries.relations).tolist():
            rows = np.flatnonzero(queries.relations == relation)
            keys, place = np.unique((hidden[rows] + 1) << 32 | shortlist[rows], return_inverse=True)
            opposite = Queries(keys & 0xFFFFFFFF, np.full(len(keys), relation ^ 1), (keys >> 32) - 1)
            index = scorer.tensor(place)
            for name, vectors in scorer.query_vectors(opposite, prompts=False).items():
                logits = (own[name][scorer.tensor(rows)] @ vectors.T).gather(1, index)
                others = (vectors @ scorer.candidates[name][self._anchors_of(relation)].T).logsumexp(1)[index]
                both = torch.stack([(logits - others).clamp(FLOOR, -FLOOR), logits], dim=-1)
                out[rows, :, PREDICTORS.index(name)] = both.cpu().numpy()
        return out.reshape(*shortlist.shape, -1)
