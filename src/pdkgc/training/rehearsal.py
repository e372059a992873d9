"""Other splits of the training facts. A small graph's validation facts are too few for the re-ranker."""

from collections.abc import Iterator

import numpy as np

from pdkgc.adjacency import Adjacency
from pdkgc.graph import Graph
from pdkgc.graph.facts import distinct
from pdkgc.training.objectives import pair_groups

_SLICES = (4, 10)


def resplits(graph: Graph, edges: Adjacency, seed: int) -> Iterator[Graph]:
    """Each holds out another slice of the training facts, and trains on the validation facts instead."""
    count = int(np.clip(len(graph.train) // len(graph.valid), *_SLICES))
    forward = np.flatnonzero(edges.relation % 2 == 0)
    facts, groups = edges.facts(forward).astype(np.int32), pair_groups(edges, graph.valid)[forward]
    slices = np.random.default_rng([seed, 4]).integers(count, size=groups.max() + 1)[groups]
    for index in np.unique(slices):
        train = distinct(np.concatenate([facts[slices != index], graph.valid]))
        yield Graph(graph.entities, graph.relations, train, facts[slices == index], facts[:0])
