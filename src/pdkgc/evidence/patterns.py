"""Rules with a constant, counted when asked: "of those born in Paris, most speak French".

A trait is a relation with its target. The entities that share one are a run of the adjacency.
"""

import math

import numpy as np

from pdkgc.adjacency import Adjacency, Queries, span, stride
from pdkgc.hardware import in_parallel, kernel

FEATURES = ("best", "any", "mean", "lift")
RECORD = ("edge", "hits", "cases")  # of the best trait, for explanations
_EDGE, _HITS, _CASES = 4, 5, 6
_DOUBT = 3
_MOST_TRAITS, _MOST_SHARERS, _MOST_ANSWERS = 96, 160, 64


@kernel
def _note(out: np.ndarray, edge: int, hits: float, cases: float, usual: float) -> None:
    """Add one trait's record to a candidate's features. `usual` is the candidate's rate without the trait."""
    out[3] += math.log((hits / usual + _DOUBT) / (cases + _DOUBT))
    if hits:
        confidence = hits / (cases + _DOUBT)
        out[1] += confidence * (1 + confidence)
        out[2] += confidence
        if confidence > out[0]:
            out[0], out[_EDGE], out[_HITS], out[_CASES] = confidence, edge, hits, cases


@kernel
def _of_known_entity(
    items: np.ndarray,
    graph: Adjacency,
    queries: Queries,
    shortlist: np.ndarray,
    holders: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each trait of the known entity: how many of its sharers have the candidate as an answer."""
    slots = np.zeros(len(graph.offsets) - 1, np.int32)
    hits, usual = np.zeros(shortlist.shape[1] + 1), np.empty(shortlist.shape[1])
    for item in items:
        entity, relation, hidden = queries.entities[item], queries.relations[item], queries.hidden[item]
        for slot, candidate in enumerate(shortlist[item]):
            slots[candidate] = slot + 1
            start, stop = span(graph, candidate, relation ^ 1)
            own = hidden >= 0 and graph.target[hidden] == candidate
            usual[slot] = (stop - start - own + 0.5) / (holders[relation] + 1)
        first, last, traits = graph.offsets[entity], graph.offsets[entity + 1], 0
        for edge in range(first, last, stride(first, last, _MOST_TRAITS)):
            run, cases = graph.run[graph.twin[edge]], 0
            low, high = graph.run_offsets[run], graph.run_offsets[run + 1]
            hits[:] = 0
            for link in range(low, high, stride(low, high, _MOST_SHARERS)):
                sharer = graph.target[link]
                start, stop = span(graph, sharer, relation)
                if stop > start and sharer != entity and edge != hidden and link != hidden:
                    cases += 1
                    for answer in range(start, stop, stride(start, stop, 4 * _MOST_ANSWERS)):
                        hits[slots[graph.target[answer]]] += 1
            if cases:
                traits += 1
                for slot, candidate in enumerate(shortlist[item]):
                    if candidate != graph.target[edge] or graph.relation[edge] != relation:
                        _note(out[item, slot], edge, hits[slot + 1], cases, usual[slot])
        for slot, candidate in enumerate(shortlist[item]):
            slots[candidate] = 0
            out[item, slot, 2] /= max(traits, 1)
            out[item, slot, 3] /= math.sqrt(max(traits, 1))


@kernel
def _of_candidates(
    items: np.ndarray,
    graph: Adjacency,
    queries: Queries,
    shortlist: np.ndarray,
    holders: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each trait of a candidate: how many of its sharers are known answers of the query."""
    shared = np.zeros(len(graph.run_keys), np.int32)
    for item in items:
        relation, hidden = queries.relations[item], queries.hidden[item]
        start, stop = span(graph, queries.entities[item], relation)
        if stop - start <= (hidden >= 0):
            continue
        step, own_trait = stride(start, stop, 4 * _MOST_ANSWERS), graph.run[start]
        usual = (stop - start - (hidden >= 0)) / (holders[relation ^ 1] + 1)
        for change in (1, -1):  # the second round takes the counts back out
            for answer in range(start, stop, step):
                first, last = graph.offsets[graph.target[answer]], graph.offsets[graph.target[answer] + 1]
                for edge in range(first, last if answer != hidden else first, stride(first, last, 1024)):
                    shared[graph.run[graph.twin[edge]]] += change
            for slot in range(shortlist.shape[1] if change == 1 else 0):
                first, last, traits = (
                    graph.offsets[shortlist[item, slot]],
                    graph.offsets[shortlist[item, slot] + 1],
                    0,
                )
                for edge in range(first, last, stride(first, last, _MOST_TRAITS)):
                    run = graph.run[graph.twin[edge]]
                    cases = graph.run_offsets[run + 1] - graph.run_offsets[run] - 1
                    if cases and run != own_trait:
                        traits += 1
                        _note(out[item, slot], edge, min(shared[run] * step, cases), cases, usual)
                out[item, slot, 2] /= max(traits, 1)
                out[item, slot, 3] /= math.sqrt(max(traits, 1))


class Patterns:
    def __init__(self, graph: Adjacency) -> None:
        self.graph = graph
        self.holders = np.bincount(graph.run_keys % graph.relation_count, minlength=graph.relation_count)

    def __call__(self, queries: Queries, shortlist: np.ndarray) -> np.ndarray:
        """[2, queries, shortlist, FEATURES + RECORD]: by the known entity's traits, then the candidate's."""
        out = np.zeros((2, *shortlist.shape, len(FEATURES) + len(RECORD)))
        for side, count in zip(out, (_of_known_entity, _of_candidates), strict=True):
            in_parallel(count, len(shortlist), self.graph, queries, shortlist, self.holders, side)
        return out
