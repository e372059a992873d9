"""Answers to one query, and probabilities for a user's own rows."""

import numpy as np
import pandas as pd

from pdkgc.adjacency import Queries, as_facts
from pdkgc.graph import Graph, Vocabulary
from pdkgc.graph.facts import ROLES
from pdkgc.graph.vocabulary import AMBIGUOUS, UNKNOWN
from pdkgc.inference.probability import calibrated, probabilities, query_views, view
from pdkgc.inference.ranker import Ranker
from pdkgc.inference.scorer import IMPOSSIBLE


def _table(
    vocabulary: Vocabulary, rows: np.ndarray, score: np.ndarray, probability: np.ndarray, known: np.ndarray
) -> pd.DataFrame:
    names = {"id": [vocabulary.ids[row] for row in rows], "name": [vocabulary.names[row] for row in rows]}
    return pd.DataFrame({**names, "score": score.astype(float), "probability": probability, "known": known})


def answers(
    ranker: Ranker, entity: int, relation: int, top: int, include_known: bool, rejected: np.ndarray
) -> pd.DataFrame:
    """The best answers of a directed query. Known ones, if wanted, come first, scored as certain."""
    query = Queries.of([entity], [relation])
    ranking = ranker.rank(query)
    scores = ranking.final()[0]
    if ranking.features is None:
        scores = scores.log_softmax(0)
    near, far = (2, 0) if relation % 2 else (0, 2)
    scores[rejected[(rejected[:, near] == entity) & (rejected[:, 1] == relation // 2), far]] = IMPOSSIBLE
    known = ranker.graph.answers(query)[1][: top * include_known]
    best = scores.topk(min(top - len(known), len(scores)))
    new = best.indices[best.values > IMPOSSIBLE / 2].numpy()
    chosen = np.concatenate([known, new])

    # A shortlisted answer has been seen from this side already; only the opposite queries remain.
    here = np.column_stack([np.full(len(chosen), entity), np.full(len(chosen), relation), chosen])
    matches = (ranking.shortlist[0] == chosen[:, None]) & ranking.possible[0]
    views, unseen = view(ranker, query, ranking)[0, matches.argmax(1)], ~matches.any(1)
    views[unseen] = query_views(ranker, here[unseen])[0]
    opposite = query_views(ranker, here[:, ::-1] ^ [0, 1, 0])[0]
    both = np.stack([opposite, views] if relation % 2 else [views, opposite], axis=1)
    probability = calibrated(ranker, both, as_facts(*here.T)[:, 1])
    score = np.concatenate([np.zeros(len(known)), scores.numpy()[new]])
    return _table(
        ranker.parts.graph.entities, chosen, score, probability, np.arange(len(chosen)) < len(known)
    )


def relations_between(
    ranker: Ranker, head: int, tail: int, top: int, include_known: bool, rejected: np.ndarray
) -> pd.DataFrame:
    vocabulary = ranker.parts.graph.relations
    relations = np.setdiff1d(
        np.arange(len(vocabulary)), rejected[(rejected[:, ::2] == [head, tail]).all(1), 1]
    )
    facts = np.column_stack([np.full(len(relations), head), relations, np.full(len(relations), tail)])
    known = is_known(ranker, facts)
    facts, known = facts[~known | include_known], known[~known | include_known]
    probability = probabilities(ranker, facts)
    score = np.where(known, 0, np.log(np.maximum(probability, 1e-300)))
    order = np.argsort(-score, kind="stable")[:top]
    return _table(vocabulary, facts[order, 1], score[order], probability[order], known[order])


def is_known(ranker: Ranker, facts: np.ndarray) -> np.ndarray:
    return ranker.graph.find(facts[:, 0], 2 * facts[:, 1], facts[:, 2]) >= 0


def look_up(graph: Graph, triples: pd.DataFrame) -> np.ndarray:
    """Rows of ids or names as facts, with `Vocabulary.lookup`'s negative codes."""
    vocabularies = graph.entities, graph.relations, graph.entities
    return np.column_stack(
        [each.lookup(triples[role]) for role, each in zip(ROLES, vocabularies, strict=True)]
    )


def score_rows(ranker: Ranker, rows: pd.DataFrame, triples: pd.DataFrame) -> pd.DataFrame:
    """The user's rows, with `probability`, `known`, and a `reason` where a row names something unknown."""
    facts = look_up(ranker.parts.graph, triples)
    usable = (facts >= 0).all(1)
    distinct, inverse = np.unique(facts[usable], axis=0, return_inverse=True)
    probability, known = np.full(len(rows), np.nan), np.zeros(len(rows), bool)
    probability[usable], known[usable] = (
        probabilities(ranker, distinct)[inverse],
        is_known(ranker, distinct)[inverse],
    )
    reasons = np.full(len(rows), "", object)
    problems = {UNKNOWN: "unknown", AMBIGUOUS: "ambiguous"}
    reasons[~usable] = [
        "; ".join(
            f"{problems[code]} {role} {key!r}" if key else f"no {role}"
            for role, key, code in zip(ROLES, keys, codes, strict=True)
            if code < 0
        )
        for keys, codes in zip(triples[list(ROLES)].to_numpy()[~usable], facts[~usable], strict=True)
    ]
    added = {"probability": probability, "known": known, "reason": reasons}
    # A column of the user's that has one of our names is kept, under another.
    renamed = {name: _free_name(f"input_{name}", rows) for name in added if name in rows}
    return rows.rename(columns=renamed).assign(**added)


def _free_name(name: str, rows: pd.DataFrame) -> str:
    return _free_name(f"input_{name}", rows) if name in rows else name
