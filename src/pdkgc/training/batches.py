"""Training batches. Each follows from the seed and the step, so a resumed run repeats an unbroken one."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdkgc.adjacency import Adjacency, bisect, expand, span
from pdkgc.hardware import common_size, kernel


class Batch(NamedTuple):
    entities: np.ndarray  # [rows] the known entity of each query
    relations: np.ndarray  # [rows]
    rows: np.ndarray  # [answers] the query of each answer
    edges: np.ndarray  # [answers]
    candidates: np.ndarray  # sorted; they include every known entity and answer
    offsets: np.ndarray | None  # [candidates] minus the log of the chance to be among them
    all_edges: np.ndarray  # of the whole batch, where this is one part of it

    def part(self, index: int, count: int) -> "Batch":
        mine = self.rows % count == index
        queries = {"entities": self.entities[index::count], "relations": self.relations[index::count]}
        return self._replace(**queries, rows=self.rows[mine] // count, edges=self.edges[mine])


class Batches:
    """A row is a query with up to `answers` of its answers, which then share one row of scores."""

    def __init__(self, graph: Adjacency, size: int, answers: int, candidates: int, seed: int) -> None:
        self.graph, self.seed = graph, seed
        self.sampled = candidates if 0 < 2 * candidates < graph.entity_count else 0
        within_run = np.arange(len(graph.run)) - graph.run_offsets[graph.run]
        self._row_offsets = np.append(np.flatnonzero(within_run % answers == 0), len(graph.run))
        self.steps_per_epoch = math.ceil((len(self._row_offsets) - 1) / size)
        self._epoch = lru_cache(1)(self._shuffled)
        if self.sampled:
            starts = self._row_offsets[:-1]
            as_known = np.bincount(graph.source(starts), minlength=graph.entity_count)
            expected = (
                as_known + np.diff(graph.offsets)
            ) / self.steps_per_epoch + candidates / graph.entity_count
            self._offsets = -np.log(-np.expm1(-expected)).astype(np.float32)

    def _shuffled(self, epoch: int) -> list[np.ndarray]:
        order = np.random.default_rng([self.seed, 0, epoch]).permutation(len(self._row_offsets) - 1)
        return np.array_split(order, self.steps_per_epoch)

    def __call__(self, step: int) -> Batch:
        epoch, place = divmod(step, self.steps_per_epoch)
        graph, chosen = self.graph, self._epoch(epoch)[place]
        starts = self._row_offsets[chosen]
        rows, edges = expand(starts, self._row_offsets[chosen + 1])
        entities, relations = graph.source(starts).astype(np.int64), graph.relation[starts].astype(np.int64)
        if not self.sampled:
            return Batch(entities, relations, rows, edges, np.arange(graph.entity_count), None, edges)
        drawn = np.random.default_rng([self.seed, 1, step]).integers(
            graph.entity_count, size=2 * self.sampled
        )
        # Distinct, in order of appearance; the second half of the draws only rounds their count up.
        seen = np.concatenate([entities, graph.target[edges], drawn])
        firsts = np.sort(np.unique(seen, return_index=True)[1])
        count = common_size(int(np.searchsorted(firsts, len(seen) - self.sampled)))
        candidates = np.sort(seen[firsts[:count]])
        return Batch(entities, relations, rows, edges, candidates, self._offsets[candidates], edges)


@kernel
def _mark_known(
    graph: Adjacency, entities: np.ndarray, relations: np.ndarray, candidates: np.ndarray, known: np.ndarray
) -> None:
    for row in range(len(entities)):
        start, stop = span(graph, entities[row], relations[row])
        column = 0
        while start < stop:  # both lists are sorted: each leaps to the other's next value
            column = bisect(candidates, column, len(candidates), graph.target[start])
            if column == len(candidates):
                break
            if candidates[column] == graph.target[start]:
                known[row, column] = True
                start += 1
            else:
                start = bisect(graph.target, start, stop, candidates[column])


def known_answers(graph: Adjacency, batch: Batch) -> np.ndarray:
    """[rows, candidates]: whether the candidate is a known answer of the query."""
    known = np.zeros((len(batch.entities), len(batch.candidates)), bool)
    _mark_known(graph, batch.entities, batch.relations, batch.candidates, known)
    return known


class Targets(NamedTuple):
    """A batch as the loss takes it."""

    rows: Tensor  # [answers]
    columns: Tensor  # [answers]
    offsets: Tensor | None  # [candidates]
    masked: Tensor | None  # flat cells of [rows, candidates] that are no wrong answers

    @classmethod
    def of(cls, graph: Adjacency, batch: Batch, masked: np.ndarray | None, device: torch.device) -> "Targets":
        columns = np.searchsorted(batch.candidates, graph.target[batch.edges])
        if masked is not None:
            masked[batch.rows, columns] = False
            masked = np.flatnonzero(masked)
        arrays = batch.rows, columns, batch.offsets, masked
        return cls(*(None if x is None else torch.from_numpy(x).to(device) for x in arrays))  # type: ignore[arg-type]
