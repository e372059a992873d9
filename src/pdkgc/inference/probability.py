"""The probability of facts, and weighted samples of candidate facts to fit and check it on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from pdkgc.adjacency import Adjacency, Queries, as_facts, both_ways
from pdkgc.evidence.features import BEST_RULE, DIRECT_RULE
from pdkgc.inference.calibrator import VIEW
from pdkgc.inference.describer import FLOOR
from pdkgc.inference.ranker import Ranker, Ranking

_GAP_CELLS = 1 << 21
_EVEN = 0.3  # of the draws from a shortlist ignore its shares, so that unlikely candidates are seen too


def view(ranker: Ranker, queries: Queries, ranking: Ranking) -> np.ndarray:
    """[queries, shortlist, VIEW]: what each query says of its candidates."""
    graph, hiding = ranker.graph, queries.hidden >= 0
    answers = graph.answer_counts(queries.entities, queries.relations) - hiding
    gap = ranker.sources.gaps.at(queries.entities, queries.relations, answers)
    of_query = np.log(gap), np.log1p(answers), np.log1p(graph.degree(queries.entities) - hiding)
    gap, answers, degree = (column[:, None] for column in of_query)
    first = np.take_along_axis(ranking.first.numpy(), ranking.shortlist, axis=1)
    shares, logits, first = (np.maximum(x, FLOOR) for x in (ranking.shares, ranking.logits, first))
    rules = ranking.feature(BEST_RULE), ranking.feature(DIRECT_RULE)
    columns = np.broadcast_arrays(shares, gap, logits, first, *rules, answers, degree)
    return np.stack(columns, axis=-1, dtype=np.float32)


def query_views(
    ranker: Ranker, asked: np.ndarray, cross_validated: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The VIEW of each (entity, relation, answer), with its edge hidden; and if it was shortlisted."""
    views, listed = np.empty((len(asked), len(VIEW)), np.float32), np.empty(len(asked), bool)
    order = np.lexsort((asked[:, 0], asked[:, 1]))
    for batch in ranker.scorer.batches(len(asked)):
        rows = order[batch]
        entities, relations, answers = np.ascontiguousarray(asked[rows].T)
        queries = Queries(entities, relations, ranker.graph.find(entities, relations, answers))
        ranking = ranker.rank(queries, answers, cross_validated)
        slots = (ranking.shortlist == answers[:, None]).argmax(1)
        views[rows] = view(ranker, queries, ranking)[np.arange(len(rows)), slots]
        listed[rows] = (slots < ranker.size - 1) | (ranker.size == ranker.graph.entity_count)
    return views, listed


def fact_views(
    ranker: Ranker, facts: np.ndarray, cross_validated: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """[facts, 2, VIEW] and [facts, 2]: `query_views` of each fact's tail query, then its head query."""
    views, listed = query_views(ranker, both_ways(facts), cross_validated)
    return views.reshape(2, len(facts), len(VIEW)).swapaxes(0, 1), listed.reshape(2, len(facts)).T


@torch.no_grad()
def calibrated(ranker: Ranker, views: np.ndarray, relations: np.ndarray) -> np.ndarray:
    return ranker.parts.calibrator.probability(
        torch.from_numpy(views), torch.from_numpy(relations).long()
    ).numpy()


def probabilities(ranker: Ranker, facts: np.ndarray) -> np.ndarray:
    """Of each fact. A known one is judged with its own edge hidden."""
    return calibrated(ranker, fact_views(ranker, facts)[0], facts[:, 1])


class Sample(NamedTuple):
    """Candidate facts. Weighted, they stand for all that are on a shortlist of one of their two queries."""

    views: np.ndarray
    relations: np.ndarray
    held_out: np.ndarray
    weights: np.ndarray
    favour: np.ndarray  # the log of how much likelier the fact was to be taken if held out than if not


def _draw_queries(ranker: Ranker, count: int, rng: np.random.Generator) -> tuple[Queries, float]:
    """Queries in proportion to their gaps, and the sum of all gaps."""
    graph = ranker.graph
    entities = np.sort(rng.permutation(graph.entity_count)[: max(64, _GAP_CELLS // graph.relation_count)])
    gaps = ranker.sources.gaps.table(entities, np.arange(graph.relation_count)).ravel()
    rows, relations = np.divmod(rng.choice(len(gaps), count, p=gaps / gaps.sum()), graph.relation_count)
    return Queries.of(entities[rows], relations), gaps.sum() * graph.entity_count / len(entities)


def _chance_of_draw(ranker: Ranker, shares: np.ndarray) -> np.ndarray:
    return (1 - _EVEN) * np.exp(shares, dtype=float) + _EVEN / ranker.size


def sample_candidates(
    ranker: Ranker,
    held_out: np.ndarray,
    most: int,
    seed: int,
    cross_validated: bool,
    go_on: Callable[[], bool],
) -> Sample:
    """Up to `most` held-out facts, and as many draws from what the model itself takes to be missing."""
    rng, graph = np.random.default_rng(seed), ranker.graph
    truth = Adjacency.of(held_out, graph.entity_count, graph.relation_count // 2)
    positives = rng.permutation(held_out)[:most]
    queries, total_gap = _draw_queries(ranker, min(most, max(4 * len(positives), 512)), rng)
    found, used, drawn = [], 0, 0
    for batch in ranker.scorer.batches(len(queries.entities)):
        asked = queries.take(batch)
        ranking = ranker.rank(asked, cross_validated=cross_validated)
        chances = _chance_of_draw(ranker, ranking.shares)
        slots = (np.log(chances) + rng.gumbel(size=chances.shape)).argmax(1)
        answers, possible = (x[np.arange(len(slots)), slots] for x in (ranking.shortlist, ranking.possible))
        other = possible & (truth.find(asked.entities, asked.relations, answers) < 0)
        facts = np.concatenate([positives[batch], as_facts(asked.entities, asked.relations, answers)[other]])
        is_held_out = np.arange(len(facts)) < len(positives[batch])
        found.append((*fact_views(ranker, facts, cross_validated), facts[:, 1], is_held_out))
        used, drawn = used + len(positives[batch]), batch.stop
        if not go_on():
            break
    views, listed, relations, is_held_out = (np.concatenate(column) for column in zip(*found, strict=True))
    chance = (_chance_of_draw(ranker, views[..., 0]) * np.exp(views[..., 1]) * listed).sum(1) / total_gap
    kept = chance > 0
    if_held_out, if_other = max(used, 1) / len(held_out), drawn * chance[kept]
    weights = 1 / np.where(is_held_out[kept], if_held_out, if_other)
    return Sample(views[kept], relations[kept], is_held_out[kept], weights, np.log(if_held_out / if_other))
