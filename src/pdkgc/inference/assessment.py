"""How well a model ranks held-out facts, and how well its probabilities match them."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pdkgc.adjacency import Adjacency, Queries, both_ways
from pdkgc.errors import PdkgcError
from pdkgc.evaluation import metrics, ranks
from pdkgc.graph import Graph
from pdkgc.inference.probability import calibrated, sample_candidates
from pdkgc.inference.ranker import Ranker

_BINS = [0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1]
_RELIABILITY_FACTS = 3000


def held_out(graph: Graph, split: str) -> np.ndarray:
    if split not in ("valid", "test"):
        raise PdkgcError(f"unknown split {split!r}; choose valid or test")
    if not len(getattr(graph, split)):
        raise PdkgcError(f"the graph has no {split} facts; choose the other split with --split")
    return getattr(graph, split)  # type: ignore[no-any-return]


def rank_table(ranker: Ranker, split: str, cross_validated: bool, baseline: bool) -> pd.DataFrame:
    """One row a query, with its answer's rank by each predictor. `ranker` knows training facts only."""
    graph, known = ranker.parts.graph, ranker.graph
    asked = both_ways(held_out(graph, split))

    def score(queries: Queries) -> dict[str, Tensor]:
        if ranker.parts.reranker:
            ranking = ranker.rank(queries, cross_validated=cross_validated)
            scores = ranking.scores | {"reranked": ranking.final()}
        else:
            scores = ranker.scorer.scores(queries)
        if baseline:  # how often each entity answers the relation
            relations, rows = np.unique(queries.relations, return_inverse=True)
            counts = known.answer_counts(np.arange(known.entity_count)[None], relations[:, None] ^ 1)
            scores["frequency"] = torch.from_numpy(counts).float()[rows]
        return scores

    truth = Adjacency.of(graph.facts, len(graph.entities), len(graph.relations))
    found = ranks(score, asked, truth, ranker.scorer.batches)
    already_known = known.find(*asked.T) >= 0  # a split that repeats a training fact
    columns = {f"rank_{name}": np.where(already_known, 1, values) for name, values in found.items()}
    entity_ids, relation_ids = np.array(graph.entities.ids, object), np.array(graph.relations.ids, object)
    return pd.DataFrame(
        {
            "entity": entity_ids[asked[:, 0]],
            "relation": relation_ids[asked[:, 1] // 2],
            "answer": entity_ids[asked[:, 2]],
            "direction": np.where(asked[:, 1] % 2, "head", "tail"),
            "degree": known.degree(asked[:, 0]),
            "unseen": (known.degree(asked[:, 0]) == 0) | (known.degree(asked[:, 2]) == 0),
            "rank": columns.get("rank_reranked", columns["rank_combined"]),
            **columns,
        }
    )


def summarise(table: pd.DataFrame) -> dict[str, Any]:
    predictors = {
        name.removeprefix("rank_"): metrics(table[name]) for name in table if name.startswith("rank_")
    }
    return {**metrics(table["rank"]), "unseen": int(table["unseen"].sum()), "predictors": predictors}


def reliability(ranker: Ranker, split: str) -> pd.DataFrame:
    """For each band of probability: the mean predicted, and the share of facts that were held out."""
    graph = ranker.parts.graph
    facts = held_out(graph, split)
    sample = sample_candidates(ranker, facts, _RELIABILITY_FACTS, 1, split == "valid", lambda: True)
    predicted = calibrated(ranker, sample.views, sample.relations)
    found = sample.weights * sample.held_out * (len(graph.valid) + len(graph.test)) / len(facts)
    bands = np.digitize(predicted, _BINS[1:-1])
    size, expected, observed = (
        np.bincount(bands, x) for x in (sample.weights, sample.weights * predicted, found)
    )
    filled = size > 0
    table = pd.DataFrame({"predicted": expected[filled], "observed": observed[filled]}).div(
        size[filled], axis=0
    )
    table = table.clip(upper=1).assign(facts=size[filled])
    # Nearly all candidates are in the lowest band, where any model looks calibrated.
    listed = table[table["predicted"] >= _BINS[1]] if (table["predicted"] >= _BINS[1]).any() else table
    errors = (listed["predicted"] - listed["observed"]).abs()
    table.attrs["error"] = float(np.average(errors, weights=listed["facts"])) if len(listed) else 0.0
    return table
