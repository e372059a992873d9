"""Gathers the evidence on a shortlist into the re-ranker's columns."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdkgc.adjacency import Queries
from pdkgc.evidence import patterns
from pdkgc.evidence.features import COLUMNS, NAMES, NEIGHBOUR_SPACES, PREDICTORS, SPACES
from pdkgc.evidence.likeness import FEATURES as LIKENESS
from pdkgc.evidence.likeness import Space, best_neighbours, likeness
from pdkgc.evidence.paths import compressed
from pdkgc.evidence.sources import Sources
from pdkgc.inference.scorer import Scorer
from pdkgc.model.bilinear import Bilinear, product

FLOOR = -30.0  # log-probabilities below this say nothing more
_SAMPLED_HOLDERS = 128


class Describer:
    def __init__(self, scorer: Scorer, sources: Sources) -> None:
        self.scorer, self.sources, self.graph = scorer, sources, scorer.graph
        self.left_out = scorer.parts.config.left_out

    @cached_property
    def _spaces(self) -> dict[str, Space]:
        spaces = {"text": Space.of(self.scorer.parts.text), "traits": self.sources.traits}
        if self.sources.mentions:
            spaces |= self.sources.mentions.spaces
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
        """[queries, shortlist, NAMES]. `first` holds all entities' scores, which chose the shortlist."""
        features = np.zeros((*shortlist.shape, len(NAMES)), np.float32)
        column = {group: features[..., columns] for group, columns in COLUMNS.items()}
        absent = np.zeros(shortlist.shape, bool)
        if self.scorer.bilinear:
            lacking, blind = (
                x.cpu().numpy() for x in self.scorer.unknown_to_bilinear(queries, without_vector)
            )
            absent = lacking[shortlist] | blind[:, None]

        column["first"][:] = self._standing(shortlist, np.take_along_axis(first, shortlist, axis=1))
        for name in scores.keys() & set(PREDICTORS):
            own = scores[name].gather(1, self.scorer.tensor(shortlist)).clamp_min(FLOOR).cpu().numpy()
            column[name][:] = np.stack([own, own - own.max(1, keepdims=True)], axis=-1)
        column["counts"][:] = self._counts(queries, shortlist, absent)
        column["paths"][:] = compressed(paths)
        if "patterns" not in self.left_out:
            found = np.concatenate(
                self.sources.patterns(queries, shortlist)[..., : len(patterns.FEATURES)], -1
            )
            column["patterns"][:] = np.arcsinh(
                found.astype(np.float32) * np.array([20, 10, 100, 1] * 2, np.float32)
            )
        if self.sources.mentions:
            column["mentions"][:] = self.sources.mentions.features(queries.entities, shortlist)
        if "likeness" not in self.left_out:
            for name, space in self._spaces.items():
                found, start = (
                    likeness(self.graph, space, queries, shortlist),
                    SPACES.index(name) * len(LIKENESS),
                )
                found = found * ~absent[..., None] if name == "bilinear" else found
                column["likeness"][..., start : start + len(LIKENESS)] = found
        if "neighbours" not in self.left_out:
            column["neighbours"][..., -3:] = best_neighbours(self.graph, queries, shortlist, first, FLOOR / 2)
            for place, name in enumerate(NEIGHBOUR_SPACES):
                if name in self._spaces:
                    found = likeness(self.graph, self._spaces[name], queries, shortlist, any_relation=True)
                    column["neighbours"][..., 4 * place : 4 * place + 4] = found[..., 1:]
        if self.scorer.bilinear and "reverse" not in self.left_out:
            column["reverse"][:] = (
                self._reverse(self.scorer.bilinear, queries, shortlist) * ~absent[..., None]
            )
        return features

    def _standing(self, shortlist: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Each candidate's score against the others', and against those that share its name."""
        first = np.maximum(first, FLOOR)
        best = first.max(1, keepdims=True)
        by_name = first
        if self.sources.mentions:
            keys = (
                np.arange(len(first))[:, None] * self.graph.entity_count
                + self.sources.mentions.name[shortlist]
            )
            group = np.unique(keys, return_inverse=True)[1]
            by_name = np.log(np.bincount(group.ravel(), np.exp(first).ravel()))[group]
        place = np.log1p(np.arange(first.shape[1]))
        return np.stack(
            np.broadcast_arrays(first, first - best, place, best, by_name, first - by_name), axis=-1
        )

    def _counts(self, queries: Queries, shortlist: np.ndarray, absent: np.ndarray) -> np.ndarray:
        graph, gaps = self.graph, self.sources.gaps
        entity, relation, hiding = (
            queries.entities[:, None],
            queries.relations[:, None],
            queries.hidden[:, None] >= 0,
        )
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

    def _reverse(self, bilinear: Bilinear, queries: Queries, shortlist: np.ndarray) -> np.ndarray:
        """How well, by ComplEx, the known entity answers each candidate's opposite query."""
        tensor, entities = self.scorer.tensor, self.scorer.candidates["bilinear"]
        out = np.zeros((*shortlist.shape, 2), np.float32)
        for relation in np.unique(queries.relations).tolist():
            rows = np.flatnonzero(queries.relations == relation)
            candidates, place = np.unique(shortlist[rows], return_inverse=True)
            # A fixed sample of the relation's known entities stands for all of them in the softmax.
            holders = self.sources.holders(relation)
            sample = holders[:: len(holders) // _SAMPLED_HOLDERS + 1]
            rivals = entities[tensor(np.concatenate([queries.entities[rows], sample]))]
            # <c o r, e> = <c, conj(r) o e>, so only the few rivals need a product with the relation.
            turned = product(bilinear.relations()[relation ^ 1, None], rivals, conjugate=True)
            logits = turned @ entities.index_select(0, tensor(candidates)).T
            own, others = logits[: len(rows)].gather(1, tensor(place)), logits[len(rows) :].logsumexp(0)
            out[rows] = (
                torch.stack([(own - others[tensor(place)]).clamp(FLOOR, -FLOOR), own], dim=-1).cpu().numpy()
            )
        return out
