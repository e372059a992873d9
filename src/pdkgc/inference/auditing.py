"""The known facts most likely to be wrong.

A low chance of being missing does not make a fact wrong: in a sparse relation every fact has one. So its
likelihood, with its edge hidden, is set against that of an end drawn from those that its relation takes.
"""

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from pdkgc.adjacency import Queries, both_ways
from pdkgc.inference.discovery import OnProgress, fact_table
from pdkgc.inference.probability import probabilities
from pdkgc.inference.ranker import Ranker

_WRONG_SHARE = 0.02  # half of them in the place of a true fact, and half beside the true ones
_ROUNDS, _FORESEEN = 100, 5  # the second is facts added to each relation, so that a rare one can be doubted


def _narrower_queries(ranker: Ranker, facts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each fact as the query with fewer possible answers, and their count. It shows up either wrong end."""
    holders = ranker.sources.patterns.holders  # a query's possible answers are the holders of its inverse
    tail_queries, head_queries = np.split(both_ways(facts), 2)
    inverse = holders[tail_queries[:, 1]] < holders[head_queries[:, 1]]
    asked = np.where(inverse[:, None], head_queries, tail_queries)
    return asked, holders[asked[:, 1] ^ 1]


def _surplus(ranker: Ranker, asked: np.ndarray) -> np.ndarray:
    """How much likelier a query is to gain this answer by error than in truth, as a second birthplace is."""
    graph, (entities, relations, _) = ranker.graph, asked.T
    others = graph.answer_counts(entities, relations) - 1
    usual = np.bincount(graph.relation)[relations] / ranker.sources.patterns.holders[relations]
    return np.where(others > 0, usual / ranker.sources.gaps.at(entities, relations, others), 1.0)


def _odds_of_error(relations: np.ndarray, lead: np.ndarray, surplus: np.ndarray) -> np.ndarray:
    """In logs. `lead` is how many times likelier the model finds a fact than a random end is.

    Where more of a relation's facts look random than can be wrong, the rest are true facts that no model
    foresees, like the capital of a small country. Their share is fitted by expectation-maximisation.
    """
    wrong, unforeseen = _WRONG_SHARE / (1 - _WRONG_SHARE) * (1 + surplus) / 2, np.full(len(lead), 0.5)
    for _ in range(_ROUNDS):
        true = (1 - unforeseen) * lead + unforeseen
        of_them, of_all = (np.bincount(relations, part / (true + wrong)) for part in (unforeseen, true))
        unforeseen = (of_them / (of_all + _FORESEEN))[relations]
    return np.log(wrong / np.maximum(true, 1e-300))


@torch.no_grad()
def audit(ranker: Ranker, relation: int | None, top: int, progress: OnProgress) -> pd.DataFrame:
    graph = ranker.parts.graph
    facts = graph.facts if relation is None else graph.facts[graph.facts[:, 1] == relation]
    asked, choices = _narrower_queries(ranker, facts)
    likelihood, expected = np.empty(len(facts)), np.empty(len(facts), np.int64)
    for batch in ranker.scorer.batches(len(facts)):
        entities, relations, answers = np.ascontiguousarray(asked[batch].T)
        queries = Queries(entities, relations, ranker.graph.find(entities, relations, answers))
        # The re-ranker tells the best candidates apart, and knows little of the poor ones.
        first, shortlist, _ = ranker.first_stage(queries, answers, ranker.scorer.scores(queries)["combined"])
        likelihood[batch] = first.log_softmax(1).numpy()[np.arange(len(answers)), answers]
        expected[batch] = shortlist[:, 0]
        progress(batch.stop / len(facts))
    odds = _odds_of_error(facts[:, 1], np.exp(likelihood) * choices, _surplus(ranker, asked))
    order = np.argsort(-odds, kind="stable")[:top]
    lines = []
    for (_, directed, answer), other in zip(asked[order], expected[order], strict=True):
        end = "head" if directed % 2 else "tail"
        likelier = f"a likelier {end} is {graph.entities.names[other]}"
        lines.append(f"no other {end} is likelier" if other == answer else likelier)
    table = fact_table(ranker, facts[order], probabilities(ranker, facts[order]), lines)
    return table.assign(doubt=expit(odds[order]))
