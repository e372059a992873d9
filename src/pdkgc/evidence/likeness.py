"""How much a candidate is like the query's known answers, and the known entity like those that have it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pdkgc.adjacency import Adjacency, Queries, expand, span, stride
from pdkgc.hardware import in_parallel, inlined, kernel

FEATURES = ("own", "holder max", "holder mean", "answer max", "answer mean")
_MOST_COMPARED = 32
_MOST_NEIGHBOURS = 8
_MOST_TRAITS = 48


class Space(NamedTuple):
    """A vector for each entity, with a dense part and a sparse part. Either may be empty."""

    dense: np.ndarray
    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    width: int  # of the sparse part
    of_traits: bool  # its columns are runs, so a hidden edge hides two of them

    @classmethod
    def of(cls, vectors: np.ndarray | sparse.csr_array, of_traits: bool = False) -> "Space":
        nothing = (vectors.shape[0], 0)
        if isinstance(vectors, np.ndarray):
            dense, rows = vectors, sparse.csr_array(nothing)
        else:
            dense, rows = np.empty(nothing), vectors
        arrays = rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype(np.float32)
        return cls(np.ascontiguousarray(dense, np.float32), *arrays, rows.shape[1], of_traits)


def unit_rows(matrix: sparse.csr_array, power: int = 2) -> sparse.csr_array:
    norms = matrix.power(power).sum(axis=1) ** (1 / power)
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(norms, 1e-9)) @ matrix)


def trait_space(graph: Adjacency) -> Space:
    """Entities by their traits (a relation with its target), the rare ones weighing most."""
    entities, edges = expand(graph.offsets[:-1], graph.offsets[1:], _MOST_TRAITS)
    traits = graph.run[graph.twin[edges]]
    rarity = np.log1p(graph.entity_count / np.diff(graph.run_offsets)[traits])
    matrix = sparse.csr_array((rarity, (entities, traits)), shape=(graph.entity_count, len(graph.run_keys)))
    return Space.of(unit_rows(matrix), of_traits=True)


@kernel
def _spread(space: Space, entity: int, scale: float, scratch: np.ndarray) -> None:
    for place in range(space.offsets[entity], space.offsets[entity + 1]):
        scratch[space.columns[place]] = scale * space.values[place]


@inlined
def _dot(dense: np.ndarray, scratch: np.ndarray, space: Space, entity: int) -> float:
    total = np.float32(0)
    for place in range(len(dense)):
        total += dense[place] * space.dense[entity, place]
    for place in range(space.offsets[entity], space.offsets[entity + 1]):
        total += scratch[space.columns[place]] * space.values[place]
    return total  # type: ignore[return-value]


@inlined
def _edges(graph: Adjacency, entity: int, relation: int, any_relation: bool) -> tuple[int, int]:
    if any_relation:
        return graph.offsets[entity], graph.offsets[entity + 1]
    return span(graph, entity, relation)


@kernel
def _compare(
    items: np.ndarray,
    graph: Adjacency,
    space: Space,
    queries: Queries,
    shortlist: np.ndarray,
    any_relation: bool,
    out: np.ndarray,
) -> None:
    scratch, most = np.zeros(space.width, np.float32), _MOST_NEIGHBOURS if any_relation else _MOST_COMPARED
    for item in items:
        entity, relation, hidden = queries.entities[item], queries.relations[item], queries.hidden[item]
        hides_traits = space.of_traits and hidden >= 0
        _spread(space, entity, 1.0, scratch)
        if hides_traits:
            scratch[graph.run[graph.twin[hidden]]] = 0
        vector = space.dense[entity]
        for slot, candidate in enumerate(shortlist[item]):
            out[item, slot, 0] = _dot(vector, scratch, space, candidate)
            start, stop = _edges(graph, candidate, relation ^ 1, any_relation)
            best, total, compared = 0.0, 0.0, 0
            for edge in range(start, stop, stride(start, stop, most)):
                if graph.target[edge] != entity:
                    likeness = _dot(vector, scratch, space, graph.target[edge])
                    best, total, compared = max(best, likeness), total + likeness, compared + 1
            out[item, slot, 1], out[item, slot, 2] = best, total / max(compared, 1)
        _spread(space, entity, 0.0, scratch)

        start, stop = _edges(graph, entity, relation, any_relation)
        compared = 0
        for edge in range(start, stop, stride(start, stop, most)):
            if edge != hidden:
                compared += 1
                _spread(space, graph.target[edge], 1.0, scratch)
                if hides_traits:
                    scratch[graph.run[hidden]] = 0
                vector = space.dense[graph.target[edge]]
                for slot, candidate in enumerate(shortlist[item]):
                    likeness = _dot(vector, scratch, space, candidate)
                    out[item, slot, 3] = max(out[item, slot, 3], likeness)
                    out[item, slot, 4] += (likeness - out[item, slot, 4]) / compared
                _spread(space, graph.target[edge], 0.0, scratch)


def likeness(
    graph: Adjacency, space: Space, queries: Queries, shortlist: np.ndarray, any_relation: bool = False
) -> np.ndarray:
    """[queries, shortlist, FEATURES] of cosines. With `any_relation`, all neighbours are compared."""
    out = np.zeros((*shortlist.shape, len(FEATURES)), np.float32)
    in_parallel(_compare, len(shortlist), graph, space, queries, shortlist, any_relation, out)
    return out


@kernel
def _products(
    left: Space, right: Space, entities: np.ndarray, shortlist: np.ndarray, out: np.ndarray
) -> None:
    scratch = np.zeros(left.width, np.float32)
    for item, entity in enumerate(entities):
        _spread(left, entity, 1.0, scratch)
        for slot, candidate in enumerate(shortlist[item]):
            out[item, slot] = _dot(left.dense[entity], scratch, right, candidate)
        _spread(left, entity, 0.0, scratch)


def products(left: Space, right: Space, entities: np.ndarray, shortlist: np.ndarray) -> np.ndarray:
    """[queries, shortlist]: each entity's vector on the left, times its candidates' on the right."""
    out = np.empty(shortlist.shape, np.float32)
    _products(left, right, entities, shortlist, out)
    return out


@kernel
def best_neighbours(
    graph: Adjacency, queries: Queries, shortlist: np.ndarray, scores: np.ndarray, floor: float
) -> np.ndarray:
    """The best score among each candidate's neighbours: by the relation, by its inverse, and by any other."""
    out = np.full((len(shortlist), shortlist.shape[1], 3), floor, np.float32)
    for item, relation in enumerate(queries.relations):
        for slot, candidate in enumerate(shortlist[item]):
            start, stop = graph.offsets[candidate], graph.offsets[candidate + 1]
            for edge in range(start, stop, stride(start, stop, 2 * _MOST_COMPARED)):
                if graph.target[edge] != queries.entities[item]:
                    kind = min(graph.relation[edge] ^ relation, 2)
                    out[item, slot, kind] = max(out[item, slot, kind], scores[item, graph.target[edge]])
    return out
