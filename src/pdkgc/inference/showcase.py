"""A few held-out facts, one of each relation, with what the model answered without having seen them."""

import numpy as np

from pdkgc.adjacency import Queries
from pdkgc.inference.ranker import Ranker

_ANSWERS = 3


def held_out_examples(ranker: Ranker, facts: np.ndarray) -> list[tuple[str, str, str]]:
    """(query, held-out answer, first answers). `ranker` knows training facts only."""
    graph = ranker.parts.graph
    names = graph.entities.names
    facts = np.random.default_rng(0).permutation(facts)
    facts = facts[np.unique(facts[:, 1], return_index=True)[1]]
    best = ranker.rank(Queries.of(facts[:, 0], 2 * facts[:, 1])).final().topk(_ANSWERS).indices
    return [
        (
            f"{names[head]} → {graph.relations.names[relation]} → ?",
            names[tail],
            ", ".join(names[row] for row in rows),
        )
        for (head, relation, tail), rows in zip(facts, best.tolist(), strict=True)
    ]
