import numpy as np
import oracle
import pytest
import torch

from pdkgc import PdkgcError
from pdkgc.adjacency import Adjacency, both_ways
from pdkgc.evaluation import metrics, ranks


def in_chunks(size):
    return lambda count: [slice(start, min(start + size, count)) for start in range(0, count, size)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("chunk", [1, 64])
def test_a_constant_scorer_over_101_candidates_ranks_51st(dtype, chunk):
    facts = np.array([[0, 0, 1], [2, 0, 3]])

    def constant(queries):
        return {"constant": torch.full((len(queries.entities), 101), 0.3, dtype=dtype)}

    found = ranks(constant, both_ways(facts), Adjacency.of(facts, 101, 1), in_chunks(chunk))
    assert found["constant"].tolist() == [51] * 4


@pytest.mark.parametrize("seed", range(5))
def test_ranks_match_sorting(seed):
    rng = np.random.default_rng(seed)
    facts = np.unique(rng.integers([12, 2, 12], size=(80, 3)), axis=0)
    table = rng.integers(4, size=(12, 4, 12)).astype(np.float32)  # few values, so many ties
    asked = both_ways(facts[::3])

    def score(queries):
        return {"table": torch.from_numpy(table[queries.entities, queries.relations])}

    found = ranks(score, asked, Adjacency.of(facts, 12, 2), in_chunks(5))["table"]
    for (entity, relation, answer), rank in zip(asked, found, strict=True):
        true = {other for e, r, other in both_ways(facts) if (e, r) == (entity, relation)}
        assert rank == oracle.rank(table[entity, relation], answer, true)


def test_a_nan_score_is_an_error():
    facts = np.array([[0, 0, 1]])
    scores = torch.tensor([[0.0, 1.0, torch.nan]] * 2)
    with pytest.raises(PdkgcError, match="not a number"):
        ranks(lambda _: {"broken": scores}, both_ways(facts), Adjacency.of(facts, 3, 1), in_chunks(2))


def test_metrics():
    expected = {
        "queries": 4,
        "mrr": (1 + 1 / 1.5 + 1 / 4 + 1 / 20) / 4,
        "hits@1": 0.25,
        "hits@3": 0.5,
        "hits@10": 0.75,
    }
    assert metrics(np.array([1, 1.5, 4, 20])) == pytest.approx(expected)
