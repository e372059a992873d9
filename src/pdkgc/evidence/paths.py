"""Rules applied to queries: they lift candidates into the shortlist, and describe those in it."""

import math
from typing import Any

import numpy as np

from pdkgc.adjacency import Adjacency, Queries, bisect
from pdkgc.evidence.rules import DOUBT, Rules
from pdkgc.evidence.walks import Walks, first_of_kind, forget, walk
from pdkgc.hardware import in_parallel, kernel

FEATURES = (
    *("best", "second", "third", "any", "walked", "near"),
    *("best 1", "best 2", "best 3", "best 4"),
    *("count 1", "count 2", "count 3", "count 4"),
)
RULE_SCALE = 20  # a confidence c counts as log(1 + RULE_SCALE c)
RULE_WEIGHT = 1.5  # of that, in the score that chooses the shortlist
_ANY, _WALKED, _NEAR, _BEST_BY_LENGTH, _COUNT_BY_LENGTH = 3, 4, 5, 5, 9


@kernel
def _match(
    graph: Adjacency, rules: Rules, entity: int, relation: int, hidden: int, walks: Walks, matched: np.ndarray
) -> int:
    """Walk from the entity, and give each path its rule for the relation, or -1."""
    low = bisect(rules.relation, 0, len(rules.code), relation)
    high = bisect(rules.relation, low, len(rules.code), relation + 1)
    count, rule = walk(graph, entity, hidden, rules.reach, walks), -1
    for path in range(1, count):
        if walks.code[path] != walks.code[path - 1]:
            rule = bisect(rules.code, low, high, walks.code[path])
            if rule == high or rules.code[rule] != walks.code[path]:
                rule = -1
        matched[path] = rule
    return count


@kernel
def _top(scores: np.ndarray, target: int, out: np.ndarray) -> None:
    """The entities with the highest scores, best first. A target that they lack takes the last place."""
    filled, lowest = 0, np.float32(0)
    for entity in range(len(scores)):
        score = scores[entity]
        if filled < len(out) or score > lowest:
            place = min(filled, len(out) - 1)
            filled += 1
            while place > 0 and scores[out[place - 1]] < score:
                out[place] = out[place - 1]
                place -= 1
            out[place] = entity
            lowest = scores[out[min(filled, len(out)) - 1]]
    for entity in out:
        if entity == target:
            return
    if target >= 0:
        out[-1] = target


@kernel
def _describe(features: np.ndarray, confidence: float, length: int, chance: float, new_rule: bool) -> None:
    features[_COUNT_BY_LENGTH + length] += 1
    features[_NEAR] += chance
    features[_WALKED] += chance * confidence
    if new_rule:
        features[_ANY] -= math.log1p(-confidence)
        features[_BEST_BY_LENGTH + length] = max(features[_BEST_BY_LENGTH + length], confidence)
        for place in range(3):
            if confidence > features[place]:
                features[place], confidence = confidence, features[place]


@kernel
def _shortlist(
    items: np.ndarray,
    graph: Adjacency,
    rules: Rules,
    queries: Queries,
    targets: np.ndarray,
    shortest: int,
    scores: np.ndarray,
    shortlist: np.ndarray,
    features: np.ndarray,
    walks: Walks,
) -> None:
    matched, confidences = np.empty(len(walks.end), np.int64), np.empty(len(walks.end))
    best, slots = np.zeros(scores.shape[1], np.float32), np.zeros(scores.shape[1], np.int32)
    for item in items:
        entity, relation, hidden = queries.entities[item], queries.relations[item], queries.hidden[item]
        count = _match(graph, rules, entity, relation, hidden, walks, matched)
        for path in range(1, count):
            rule, end = matched[path], walks.end[path]
            usable = rule >= 0 and walks.length[path] >= shortest
            confidences[path] = rules.hits[rule] / (rules.cases[rule] + DOUBT) if usable else 0.0
            best[end] = max(best[end], confidences[path])
        for end in walks.end[1:count]:
            if best[end] > 0:
                scores[item, end] += RULE_WEIGHT * math.log1p(RULE_SCALE * best[end])
                best[end] = 0
        _top(scores[item], targets[item], shortlist[item])
        for slot, candidate in enumerate(shortlist[item]):
            slots[candidate] = slot + 1
        mask = forget(walks, count)
        for path in range(1, count):
            end, confidence = walks.end[path], confidences[path]
            if slots[end] and walks.length[path] >= shortest:
                new_rule = confidence > 0 and first_of_kind(walks.seen, mask, walks.code[path], end)
                row = features[item, slots[end] - 1]
                _describe(row, confidence, walks.length[path], 1 / walks.fan_out[path], new_rule)
        for candidate in shortlist[item]:
            slots[candidate] = 0


def shortlist_by_paths(
    graph: Adjacency,
    rules: Rules,
    queries: Queries,
    targets: np.ndarray,
    scores: np.ndarray,
    size: int,
    direct: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Add each candidate's best rule to `scores` in place; give the top `size` and their FEATURES."""
    shortlist = np.empty((len(targets), size), np.int64)
    features = np.zeros((len(targets), size, len(FEATURES)), np.float32)
    arguments = graph, rules, queries, targets, 1 if direct else 2, scores, shortlist, features
    in_parallel(lambda items: _shortlist(items, *arguments, Walks.empty()), len(targets))
    return shortlist, features


def compressed(features: np.ndarray) -> np.ndarray:
    """FEATURES on a log scale. A direct edge counts against a pair only as far as no rule speaks for it."""
    scaled = features * np.array([RULE_SCALE] * 4 + [1000] * 2 + [RULE_SCALE] * 4 + [1] * 4, np.float32)
    scaled[..., _COUNT_BY_LENGTH + 1] *= 1 - features[..., _BEST_BY_LENGTH + 1]
    return np.log1p(scaled)


def supporting_paths(
    graph: Adjacency, rules: Rules, query: Queries, answer: int, direct: bool
) -> list[dict[str, Any]]:
    """For one query, a path to the answer for each rule that holds, most confident first."""
    walks = Walks.empty()
    matched = np.full(len(walks.end), -1)
    count = _match(graph, rules, query.entities[0], query.relations[0], query.hidden[0], walks, matched)
    usable = (walks.end[:count] == answer) & (matched[:count] >= 0) & (walks.length[:count] > (not direct))
    found = np.flatnonzero(usable)
    supporting = []
    for rule, first in zip(*np.unique(matched[found], return_index=True), strict=True):
        path = found[first]
        edges: list[int] = []
        while path:
            edges.insert(0, walks.edge[path])
            path = walks.parent[path]
        hits, cases = int(rules.hits[rule]), int(rules.cases[rule])
        supporting.append(
            {"edges": np.array(edges), "hits": hits, "cases": cases, "confidence": hits / (cases + DOUBT)}
        )
    return sorted(supporting, key=lambda path: -path["confidence"])
