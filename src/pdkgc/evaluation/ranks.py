"""Ranks by counting. A tie gets its mean rank, and other true answers are filtered out."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from pdkgc.adjacency import Adjacency, Queries, span
from pdkgc.errors import PdkgcError
from pdkgc.hardware import in_parallel, kernel

# Queries to [queries, entities] scores, by the name of the predictor.
ScoreFunction = Callable[[Queries], Mapping[str, Any]]


@kernel
def _count_ranks(
    items: np.ndarray,
    out: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
    asked: np.ndarray,
    truth: Adjacency,
) -> None:
    for item in items:
        row, answer = scores[rows[item]], asked[item, 2]
        own = row[answer]
        above, not_below, numbers = 0, 0, 0
        for score in row:
            above += score > own
            not_below += score >= own
            numbers += score == score
        start, stop = span(truth, asked[item, 0], asked[item, 1])
        for other in truth.target[start:stop]:
            if other != answer:
                above -= row[other] > own
                not_below -= row[other] >= own
        out[item] = (above + 1 + not_below) / 2 if numbers == len(row) else np.nan


def distinct_queries(asked: np.ndarray) -> tuple[Queries, np.ndarray]:
    """The distinct queries of (entity, relation, answer) rows, by relation, and each row's query."""
    keys, inverse = np.unique(asked[:, 1] << 32 | asked[:, 0], return_inverse=True)
    return Queries.of(keys & 0xFFFFFFFF, keys >> 32), inverse


def ranks(
    score: ScoreFunction, asked: np.ndarray, truth: Adjacency, batches: Callable[[int], Iterable[slice]]
) -> dict[str, np.ndarray]:
    """The rank of the answer in each (entity, directed relation, answer) row, by each predictor."""
    queries, inverse = distinct_queries(asked)
    order = np.argsort(inverse)
    firsts = np.searchsorted(inverse[order], np.arange(len(queries.entities) + 1))
    found: dict[str, np.ndarray] = {}
    for batch in batches(len(queries.entities)):
        items = order[firsts[batch.start] : firsts[batch.stop]]
        for name, scores in score(queries.take(batch)).items():
            out, table = np.empty(len(items)), scores.detach().float().contiguous().cpu().numpy()
            in_parallel(
                _count_ranks, len(items), out, table, inverse[items] - batch.start, asked[items], truth
            )
            if np.isnan(out).any():
                raise PdkgcError(f"the {name} predictor gave a score that is not a number")
            found.setdefault(name, np.empty(len(asked)))[items] = out
    return found


def metrics(ranks: np.ndarray) -> dict[str, Any]:
    ranks = np.asarray(ranks, float)
    hits = {f"hits@{top}": float((ranks <= top).mean()) for top in (1, 3, 10)}
    return {"queries": len(ranks), "mrr": float((1 / ranks).mean()), **hits}
