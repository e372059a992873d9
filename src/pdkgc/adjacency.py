"""Facts as sorted edges in both directions. Relation r becomes 2r, and its inverse 2r + 1."""

from typing import NamedTuple

import numpy as np

from pdkgc.hardware import inlined, kernel


def both_ways(facts: np.ndarray) -> np.ndarray:
    """Rows of (entity, directed relation, answer): every tail query, then every head query."""
    heads, relations, tails = facts.astype(np.int64).T
    forward = np.stack([heads, 2 * relations, tails], axis=1)
    return np.concatenate([forward, np.stack([tails, 2 * relations + 1, heads], axis=1)])


def as_facts(entities: np.ndarray, relations: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The facts, in their stored direction, that directed queries and their answers stand for."""
    inverse = relations % 2 == 1
    heads, tails = np.where(inverse, answers, entities), np.where(inverse, entities, answers)
    return np.stack([heads, relations // 2, tails], axis=-1)


def expand(
    starts: np.ndarray, stops: np.ndarray, limit: int = 0, rng: np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each position in the ranges, with its range's index. Past `limit`, one from each equal stratum."""
    sizes = stops - starts
    counts = np.minimum(sizes, limit) if limit else sizes
    owners = np.repeat(np.arange(len(starts)), counts)
    steps = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    if limit:
        phase = rng.random(len(owners)) if rng else 0.5
        steps = ((steps + phase) * (sizes[owners] / counts[owners])).astype(np.int64)
    return owners, starts[owners] + steps


class Queries(NamedTuple):
    entities: np.ndarray
    relations: np.ndarray  # directed
    hidden: np.ndarray  # an edge that answers the query and must not be seen, or -1

    @classmethod
    def of(cls, entities: np.ndarray | list[int], relations: np.ndarray | list[int]) -> "Queries":
        return cls(np.array(entities, np.int64), np.array(relations, np.int64), np.full(len(entities), -1))

    def take(self, rows: np.ndarray | slice) -> "Queries":
        return Queries(*(column[rows] for column in self))


class Adjacency(NamedTuple):
    """Edges sorted by entity, relation and target. A run is the edges of one entity and relation."""

    offsets: np.ndarray  # [entities + 1] each entity's first edge
    relation: np.ndarray  # [edges]
    target: np.ndarray  # [edges]
    twin: np.ndarray  # [edges] the same fact, walked the other way
    run: np.ndarray  # [edges]
    run_offsets: np.ndarray  # [runs + 1] each run's first edge
    run_keys: np.ndarray  # [runs] entity * relation_count + relation
    relation_count: int  # directed

    @classmethod
    def of(cls, facts: np.ndarray, entity_count: int, relation_count: int) -> "Adjacency":
        entities, relations, targets = both_ways(facts).T
        keys = entities * (2 * relation_count) + relations
        order = np.argsort(keys * entity_count + targets)
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        keys = keys[order]
        opens_run = np.diff(keys, prepend=-1) != 0
        return cls(
            offsets=np.concatenate([[0], np.cumsum(np.bincount(entities, minlength=entity_count))]),
            relation=relations[order].astype(np.int32),
            target=targets[order].astype(np.int32),
            twin=np.roll(position, len(facts))[order].astype(np.int32),
            run=(np.cumsum(opens_run) - 1).astype(np.int32),
            run_offsets=np.append(np.flatnonzero(opens_run), len(keys)),
            run_keys=keys[opens_run],
            relation_count=2 * relation_count,
        )

    @property
    def entity_count(self) -> int:
        return len(self.offsets) - 1

    def degree(self, entities: np.ndarray) -> np.ndarray:
        return self.offsets[entities + 1] - self.offsets[entities]

    def source(self, edges: np.ndarray) -> np.ndarray:
        return self.target[self.twin[edges]]

    def facts(self, edges: np.ndarray) -> np.ndarray:
        return as_facts(self.source(edges), self.relation[edges], self.target[edges])

    def spans(self, entities: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first edge that answers each query, and the one after its last."""
        keys = entities.astype(np.int64) * self.relation_count + relations
        starts, stops = np.searchsorted(self.run_keys, np.stack([keys, keys + 1]))
        return self.run_offsets[starts], self.run_offsets[stops]

    def answer_counts(self, entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
        starts, stops = self.spans(entities, relations)
        return stops - starts

    def answers(self, queries: Queries) -> tuple[np.ndarray, np.ndarray]:
        """Every visible answer, with the row of its query."""
        rows, edges = expand(*self.spans(queries.entities, queries.relations))
        visible = edges != queries.hidden[rows]
        return rows[visible], self.target[edges[visible]].astype(np.int64)

    def find(self, entities: np.ndarray, relations: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The edge of each directed fact, or -1."""
        low, stops = self.spans(entities, relations)
        high = stops
        while (searching := low < high).any():
            middle = (low + high) // 2
            before = searching & (self.target.take(middle, mode="clip") < answers)
            low, high = np.where(before, middle + 1, low), np.where(searching & ~before, middle, high)
        found = low < stops
        found[found] = self.target[low[found]] == answers[found]
        return np.where(found, low, -1)

    def loops(self) -> np.ndarray:
        """Whether each directed relation ever links an entity to itself."""
        looping = self.relation[self.target == self.target[self.twin]]
        return np.bincount(looping, minlength=self.relation_count) > 0


@kernel
def bisect(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first position in the sorted values[low:high] that holds `wanted` or more."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def span(graph: Adjacency, entity: int, relation: int) -> tuple[int, int]:
    """`Adjacency.spans` for one query, inside a kernel."""
    stop = graph.offsets[entity + 1]
    start = bisect(graph.relation, graph.offsets[entity], stop, relation)
    if start == stop or graph.relation[start] != relation:
        return start, start
    return start, graph.run_offsets[graph.run[start] + 1]


@kernel
def stride(start: int, stop: int, limit: int) -> int:
    """The step that visits at most `limit` positions of a range."""
    return max(1, (stop - start + limit - 1) // limit)
