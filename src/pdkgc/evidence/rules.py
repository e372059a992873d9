"""Path rules: how often a sequence of relations leads to an answer of another relation."""

from typing import NamedTuple

import numpy as np

from pdkgc.adjacency import Adjacency, bisect
from pdkgc.evidence.walks import LONGEST, MOST_WALKS, Walks, first_of_kind, forget, walk
from pdkgc.hardware import in_parallel, kernel

DOUBT = 5  # cases added to every rule's count, so that a rule seen twice is not certain
MOST_RULES = 3_000_000
MOST_MINED_WALKS = 2e8
_REACHES = (30000, 10000, 3000, 1000, 300, 100, 30, 10, 3)
_WALKS_PER_QUERY = (14000, 18000, 6000)  # on average, up to lengths 2, 3 and 4
_LEAST_REACH = (3, 3, 100)
_ENTITIES_AT_ONCE = 512


class Rules(NamedTuple):
    """Sorted by the directed relation that they conclude, then by path code."""

    relation: np.ndarray
    code: np.ndarray
    hits: np.ndarray
    cases: np.ndarray  # pairs that the path links, where the first entity has some answer
    reach: np.ndarray  # [LONGEST] as `walk` takes it

    @classmethod
    def none(cls) -> "Rules":
        return cls(*(np.zeros(size, np.int64) for size in (0, 0, 0, 0, LONGEST)))


@kernel
def _hit_keys(
    items: np.ndarray, entities: np.ndarray, graph: Adjacency, reach: np.ndarray, walks: Walks
) -> np.ndarray:
    """code * relation_count + relation, for each path that ends at an answer of that relation."""
    keys, used = np.empty(1 << 16, np.int64), 0
    edge_to = np.full(len(graph.offsets) - 1, -1)
    for item in items:
        first, last = graph.offsets[entities[item]], graph.offsets[entities[item] + 1]
        parallel_edge = np.empty(last - first, np.int64)
        for edge in range(first, last):
            parallel_edge[edge - first] = edge_to[graph.target[edge]]
            edge_to[graph.target[edge]] = edge
        count = walk(graph, entities[item], -1, reach, walks)
        mask = forget(walks, count)
        for path in range(1, count):
            edge = edge_to[walks.end[path]]
            if edge >= 0 and first_of_kind(walks.seen, mask, walks.code[path], walks.end[path]):
                while edge >= 0:
                    if edge != walks.edge[path]:
                        if used == len(keys):
                            keys = np.concatenate((keys, keys))
                        keys[used] = walks.code[path] * graph.relation_count + graph.relation[edge]
                        used += 1
                    edge = parallel_edge[edge - first]
        for edge in range(first, last):
            edge_to[graph.target[edge]] = -1
    return keys[:used]


@kernel
def _case_counts(
    items: np.ndarray,
    entities: np.ndarray,
    graph: Adjacency,
    reach: np.ndarray,
    keys: np.ndarray,
    walks: Walks,
) -> np.ndarray:
    cases = np.zeros(len(keys), np.int64)
    holder = np.full(graph.relation_count, -1)
    for item in items:
        entity = entities[item]
        for edge in range(graph.offsets[entity], graph.offsets[entity + 1]):
            holder[graph.relation[edge]] = entity
        count = walk(graph, entity, -1, reach, walks)
        mask, ends = forget(walks, count), 0
        for path in range(1, count):
            ends += first_of_kind(walks.seen, mask, walks.code[path], walks.end[path])
            if ends and (path + 1 == count or walks.code[path + 1] != walks.code[path]):
                base = walks.code[path] * graph.relation_count
                rule = bisect(keys, 0, len(keys), base)
                while rule < len(keys) and keys[rule] < base + graph.relation_count:
                    if holder[keys[rule] - base] == entity:
                        cases[rule] += ends
                    rule += 1
                ends = 0
    return cases


def _mean_walks(graph: Adjacency, entities: np.ndarray, reach: np.ndarray) -> float:
    walks = Walks.empty()
    return float(np.mean([walk(graph, entity, -1, reach, walks) for entity in entities.tolist()]))


def _choose_reach(graph: Adjacency, longest: int, rng: np.random.Generator) -> np.ndarray:
    """For each length, the widest fan-out that keeps a typical query's walks within their budget."""
    typical = rng.choice(graph.target, 128)
    reach = np.zeros(LONGEST, np.int64)
    reach[0] = MOST_WALKS
    for index in range(1, longest):
        if (graph.relation_count + 1) ** (index + 2) >= 2**62:  # the code would overflow
            break
        for width in (*(width for width in _REACHES if width >= _LEAST_REACH[index - 1]), 0):
            reach[index] = width
            if _mean_walks(graph, typical, reach) <= _WALKS_PER_QUERY[index - 1]:
                break
    return reach


def mine(graph: Adjacency, longest: int, walk_budget: float, seed: int) -> Rules:
    """Count rules over all entities, or over a sample from which about `walk_budget` paths start."""
    rng = np.random.default_rng(seed)
    return _count(graph, _choose_reach(graph, longest, rng), walk_budget, rng, Rules.none())


def recounted(rules: Rules, graph: Adjacency) -> Rules:
    """`rules`, with the hits and cases of another graph added, and the rules that hold there."""
    return _count(graph, rules.reach, MOST_MINED_WALKS, np.random.default_rng(0), rules)


def _count(
    graph: Adjacency, reach: np.ndarray, walk_budget: float, rng: np.random.Generator, earlier: Rules
) -> Rules:
    entities = rng.permutation(np.flatnonzero(np.diff(graph.offsets)))
    entities = entities[: max(200, int(walk_budget / _mean_walks(graph, entities[:256], reach)))]

    def count_hits(items: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        walks, chunks = Walks.empty(), np.array_split(items, len(items) // _ENTITIES_AT_ONCE + 1)
        return [
            np.unique(_hit_keys(chunk, entities, graph, reach, walks), return_counts=True) for chunk in chunks
        ]

    counted = [chunk for part in in_parallel(count_hits, len(entities)) for chunk in part]
    earlier_keys = earlier.code * graph.relation_count + earlier.relation
    counted.append((earlier_keys, earlier.hits))
    keys, inverse = np.unique(np.concatenate([keys for keys, _ in counted]), return_inverse=True)
    hits = np.bincount(inverse, np.concatenate([counts for _, counts in counted])).astype(np.int64)
    kept = np.sort(np.argsort(-hits, kind="stable")[: min(MOST_RULES, int((hits >= 2).sum()))])
    keys, hits = keys[kept], hits[kept]

    def count_cases(items: np.ndarray) -> np.ndarray:
        return _case_counts(items, entities, graph, reach, keys, Walks.empty())

    cases = np.sum(in_parallel(count_cases, len(entities)), axis=0)
    _, here, there = np.intersect1d(keys, earlier_keys, assume_unique=True, return_indices=True)
    cases[here] += earlier.cases[there]
    code, relation = np.divmod(keys, graph.relation_count)
    order = np.argsort(relation, kind="stable")
    return Rules(relation[order], code[order], hits[order], cases[order], reach)
