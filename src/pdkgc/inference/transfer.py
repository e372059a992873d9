"""A trained model on another graph, adjusted by that graph's known facts alone."""

import numpy as np
import torch

from pdkgc.adjacency import Queries
from pdkgc.evidence.rules import recounted
from pdkgc.inference.ranker import Ranker, sources_for
from pdkgc.parts import Parts

_SHARPNESS = (1.0, 0.5, 0.25)
_QUERIES = 1000


def _recall_of_known_facts(ranker: Ranker) -> float:
    """The sum of the reciprocal ranks of some known facts, each with its edge hidden."""
    graph, total = ranker.graph, 0.0
    sample = np.random.default_rng(0).permutation(len(graph.target))[:_QUERIES]
    for batch in ranker.scorer.batches(len(sample)):
        edges = sample[batch]
        queries = Queries(graph.source(edges).astype(np.int64), graph.relation[edges].astype(np.int64), edges)
        scores = ranker.rank(queries).final()
        own = scores.gather(1, torch.from_numpy(graph.target[edges, None]).long())
        total += float((1 / (scores >= own).sum(1)).sum())
    return total


def transferred(parts: Parts) -> Ranker:
    """For parts moved to another graph. On strangers the predictors are too sure, so they are softened."""
    ranker, recall = Ranker(parts, sources_for(parts, parts.graph.train)), {}
    if parts.reranker:
        for sharpness in _SHARPNESS:
            ranker.scorer.sharpness = sharpness
            recall[sharpness] = _recall_of_known_facts(ranker)
        ranker.scorer.sharpness = max(recall, key=lambda sharpness: recall[sharpness])
    # Only now, or the rules would have counted the very facts that were hidden.
    parts.rules = recounted(parts.rules, ranker.graph)
    return ranker
