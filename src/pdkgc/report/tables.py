"""The report's tables, all cut from one table of ranks."""

from typing import Any

import numpy as np
import pandas as pd

from pdkgc.evaluation import metrics
from pdkgc.graph import Graph, Vocabulary

DEGREE_BANDS = {"0": 0, "1": 1, "2–4": 2, "5–9": 5, "10–19": 10, "20–49": 20, "50–99": 50, "100+": 100}
SAMPLES = 8


def by_predictor(ranks: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Metrics of the final ranking, of each predictor, and last of the frequency baseline."""
    names = [column.removeprefix("rank_") for column in ranks if column.startswith("rank_")]
    names.sort(key=lambda name: name == "frequency")
    columns = {"final": "rank"} | {name: f"rank_{name}" for name in names}
    return {name: metrics(ranks[column].to_numpy()) for name, column in columns.items()}


def by_relation(ranks: pd.DataFrame, relations: Vocabulary) -> list[dict[str, Any]]:
    rows = [
        {
            "name": name,
            **by_predictor(group),
            "sides": {side: metrics(part["rank"].to_numpy()) for side, part in group.groupby("direction")},
        }
        for (_, name), group in ranks.assign(name=_names(relations, ranks["relation"])).groupby(
            ["relation", "name"]
        )
    ]
    return sorted(rows, key=lambda row: -row["final"]["queries"])


def by_degree(ranks: pd.DataFrame) -> dict[str, dict[str, dict[str, float]]]:
    bands = pd.cut(ranks["degree"], [*DEGREE_BANDS.values(), np.inf], right=False, labels=list(DEGREE_BANDS))
    return {str(band): by_predictor(group) for band, group in ranks.groupby(bands, observed=True)}


def held_out_samples(ranks: pd.DataFrame, graph: Graph) -> pd.DataFrame:
    """Tail queries drawn blind to their rank, one of each relation before a second of any."""
    queries = ranks[ranks["direction"] == "tail"].sample(frac=1, random_state=0)
    turns = queries.groupby("relation").cumcount().to_numpy()
    drawn = queries.iloc[np.argsort(turns, kind="stable")[:SAMPLES]]
    return drawn.assign(
        head_name=_names(graph.entities, drawn["entity"]),
        relation_name=_names(graph.relations, drawn["relation"]),
        tail_name=_names(graph.entities, drawn["answer"]),
    )


def _names(vocabulary: Vocabulary, ids: pd.Series) -> list[str]:
    return [vocabulary.names[index] for index in vocabulary.lookup(ids)]
