"""The likeliest missing facts of a whole graph, in bounded memory."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from pdkgc.adjacency import Queries, as_facts
from pdkgc.evidence.features import BEST_RULE
from pdkgc.inference.explanation import Explainer, named
from pdkgc.inference.probability import probabilities, view
from pdkgc.inference.ranker import Ranker

COLUMNS = ["head", "relation", "tail", "head_name", "relation_name", "tail_name", "probability", "evidence"]
OnProgress = Callable[[float], None]
_GAP_CELLS = 1 << 21
_QUERIES_PER_FACT, _FEWEST_QUERIES = 50, 10_000
_CHECKED_PER_FACT, _FEWEST_CHECKED = 5, 1000
_FACTS_AT_ONCE = 4096


def _widest_gaps(ranker: Ranker, entities: np.ndarray, relations: np.ndarray, count: int) -> Queries:
    """The queries most likely to lack an answer."""
    gaps, keys = np.empty(0), np.empty(0, np.int64)
    for block in np.array_split(entities, len(entities) * len(relations) // _GAP_CELLS + 1):
        gaps = np.append(gaps, ranker.sources.gaps.table(block, relations))
        keys = np.append(keys, relations << 32 | block[:, None])
        if len(gaps) > count:
            kept = np.argpartition(-gaps, count)[:count]
            gaps, keys = gaps[kept], keys[kept]
    keys.sort()
    return Queries.of(keys & 0xFFFFFFFF, keys >> 32)


def _proposals(ranker: Ranker, queries: Queries, each: int, progress: OnProgress) -> np.ndarray:
    """Each query's best answers as facts, likeliest first by what that one query says."""
    facts, estimates = [np.empty((0, 3), np.int64)], [np.empty(0)]
    for batch in ranker.scorer.batches(len(queries.entities)):
        asked = queries.take(batch)
        ranking = ranker.rank(asked)
        views = view(ranker, asked, ranking)
        # A wide gap spread over many answers makes each as likely as a narrow one with a single answer.
        estimate = views[..., 0] + np.minimum(views[..., 1], 2.5) + 0.5 * ranking.feature(BEST_RULE)
        slots = np.argsort(-np.where(ranking.possible, estimate, -np.inf), axis=1)[:, :each]
        rows = np.broadcast_to(np.arange(len(slots))[:, None], slots.shape)
        usable = ranking.possible[rows, slots]
        rows, slots = rows[usable], slots[usable]
        facts.append(as_facts(asked.entities[rows], asked.relations[rows], ranking.shortlist[rows, slots]))
        estimates.append(estimate[rows, slots])
        progress(0.8 * batch.stop / len(queries.entities))
    ordered = np.concatenate(facts)[np.argsort(-np.concatenate(estimates), kind="stable")]
    return ordered[np.sort(np.unique(ordered, axis=0, return_index=True)[1])]


def _varied(
    facts: np.ndarray, count: int, barred: np.ndarray, mirrors: dict[int, int], chosen_entity: int | None
) -> list[int]:
    """The first `count` facts that repeat no other's mirror. Those past a quota come last."""
    taken = {tuple(fact) for fact in barred.tolist()}
    entity_quota, relation_quota = max(3, math.ceil(count / 20)), math.ceil(count / 2)
    several_relations = len(np.unique(facts[:, 1])) > 1
    by_entity: Counter[int] = Counter()
    by_relation: Counter[int] = Counter()
    within: list[int] = []
    beyond: list[int] = []
    for row, (head, relation, tail) in enumerate(facts.tolist()):
        if (head, relation, tail) in taken or (tail, mirrors.get(relation), head) in taken:
            continue
        taken.add((head, relation, tail))
        ends = {head, tail} - {chosen_entity}
        crowded = several_relations and by_relation[relation] >= relation_quota
        if crowded or any(by_entity[end] >= entity_quota for end in ends):
            beyond.append(row)
            continue
        within.append(row)
        by_entity.update(ends)
        by_relation[relation] += 1
        if len(within) == count:
            break
    return sorted((within + beyond)[:count])


def _probabilities(ranker: Ranker, facts: np.ndarray, progress: OnProgress) -> np.ndarray:
    order, found = np.argsort(facts[:, 1], kind="stable"), np.empty(len(facts))
    for start in range(0, len(facts), _FACTS_AT_ONCE):
        rows = order[start : start + _FACTS_AT_ONCE]
        found[rows] = probabilities(ranker, facts[rows])
        progress((start + len(rows)) / len(facts))
    return found


def fact_table(
    ranker: Ranker, facts: np.ndarray, probability: np.ndarray, evidence: list[str]
) -> pd.DataFrame:
    rows = pd.DataFrame([named(ranker.parts.graph, fact) for fact in facts], columns=COLUMNS[:-2])
    return rows.assign(probability=probability, evidence=evidence)


def discover(
    ranker: Ranker,
    relation: int | None,
    entity: int | None,
    top: int,
    rejected: np.ndarray,
    progress: OnProgress,
) -> pd.DataFrame:
    graph = ranker.parts.graph
    entities = np.arange(len(graph.entities)) if entity is None else np.array([entity])
    relations = np.arange(ranker.graph.relation_count) if relation is None else 2 * relation + np.arange(2)
    wanted = top + len(rejected)
    queries = _widest_gaps(
        ranker, entities, relations, max(_FEWEST_QUERIES, _QUERIES_PER_FACT * top + len(rejected))
    )
    checked = max(_FEWEST_CHECKED, _CHECKED_PER_FACT * top)
    facts = _proposals(ranker, queries, max(5, 2 * (checked + wanted) // len(queries.entities)), progress)
    facts = facts[(facts[:, 0] != facts[:, 2]) | ranker.graph.loops()[2 * facts[:, 1]]]
    facts = facts[_varied(facts, checked, rejected, ranker.mirrors, entity)]
    probability = _probabilities(ranker, facts, lambda done: progress(0.8 + 0.2 * done))
    order = np.argsort(-probability, kind="stable")
    order = order[_varied(facts[order], top, rejected, ranker.mirrors, entity)]
    return fact_table(
        ranker, facts[order], probability[order], [Explainer(ranker, fact).line() for fact in facts[order]]
    )
