"""How many answers a query is likely to lack. Someone with a birthplace needs no second one.

If each fact goes missing with a small chance, an entity with k answers lacks about (k + 1) N(k + 1) / N(k)
times that chance, where N(k) counts the entities with k answers (Robbins's estimate). For k = 0 the counts
are taken among entities with the same other relations, so that a city does not lack a birthplace.
"""

import numpy as np
from scipy import sparse

from pdkgc.adjacency import Adjacency
from pdkgc.evidence.likeness import Space, products, unit_rows

_COUNTED = 8  # beyond this many answers the counts are too thin, and the gap grows with the answers
_DOUBT = 2
_LEAST, _MOST_WHEN_EMPTY = 1e-3, 10.0


class Gaps:
    def __init__(self, graph: Adjacency) -> None:
        self.graph, relation_count = graph, graph.relation_count
        entities, relations = np.divmod(graph.run_keys, relation_count)
        sizes = np.diff(graph.run_offsets)
        having = np.zeros((relation_count, _COUNTED + 2))
        np.add.at(having, (relations, np.minimum(sizes, _COUNTED + 1)), 1)
        k = np.arange(_COUNTED)
        self._by_count = ((k + 1) * having[:, 1:-1] + _DOUBT * (k - 0.9)) / (having[:, :_COUNTED] + _DOUBT)

        # An entity's kinds are its relations; one with no fact is of a kind of its own, the last.
        degrees = np.diff(graph.offsets)
        lonely = np.flatnonzero(degrees == 0)
        cells = np.append(entities, lonely), np.append(relations, np.full(len(lonely), relation_count))
        shape = (graph.entity_count, relation_count + 1)
        kinds = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape=shape)
        single = sparse.csr_array(((sizes == 1).astype(np.float32), (entities, relations)), shape=shape)
        one, some = (kinds.T @ single).tocoo(), sparse.csr_array(kinds.T @ kinds)
        other = one.row != one.col
        kind, relation = one.row[other], one.col[other]
        none = kinds.sum(axis=0)[kind] - (some[kind, relation] if len(kind) else 0)
        only_fact = np.bincount(relations[degrees[entities] == 1], minlength=relation_count)
        rates = np.append(one.data[other] / (none + _DOUBT), only_fact / (len(lonely) + _DOUBT))
        cells = (
            np.append(relation, np.arange(relation_count)),
            np.append(kind, np.full(relation_count, relation_count)),
        )
        self._kinds = Space.of(unit_rows(kinds, power=1))
        shape = (relation_count, relation_count + 1)
        self._when_empty = Space.of(
            sparse.csr_array((np.minimum(rates, _MOST_WHEN_EMPTY), cells), shape=shape)
        )

    def _rates(self, relations: np.ndarray, counts: np.ndarray, when_empty: np.ndarray) -> np.ndarray:
        counted = np.where(
            counts < _COUNTED, self._by_count[relations, np.minimum(counts, _COUNTED - 1)], counts
        )
        return np.where(counts == 0, when_empty, counted) + _LEAST

    def at(self, entities: np.ndarray, relations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The gap of each query that has `counts` visible answers, for each unit of missing share.

        Each of the relations goes with one entity, or with a row of them.
        """
        asked = np.array(entities.reshape(len(relations), -1), np.int64, order="C")
        when_empty = products(self._when_empty, self._kinds, relations.ravel().astype(np.int64), asked)
        return self._rates(relations, counts, when_empty.reshape(counts.shape))

    def table(self, entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """[entities, relations] of the same."""
        counts = self.graph.answer_counts(entities[:, None], relations[None]).T
        return self.at(np.broadcast_to(entities, counts.shape), relations[:, None], counts).T
