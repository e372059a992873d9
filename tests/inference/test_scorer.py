import pandas as pd
import pytest
import torch
from toys import edges_of, untrained

from pdkgc.hardware import dot_products
from pdkgc.inference.scorer import Scorer
from pdkgc.inference.updates import with_additions

FACTS = pd.DataFrame(
    [("p1", "spouse", "p40"), ("stranger", "born_in", "oakton")], columns=["head", "relation", "tail"]
)
TEXTS = pd.DataFrame({"id": ["p60", "hermit"], "description": ["A city.", "A person."]})


@pytest.mark.parametrize("layers", [0, 1, 2])
@pytest.mark.parametrize("additions", [(FACTS, None), (None, TEXTS), (FACTS, TEXTS)])
def test_encodings_reused_after_an_addition_equal_fresh_ones(toy, bert, layers, additions):
    parts = untrained(toy, lm=bert, dim=8, hidden=16, graph_layers=layers, start="both")
    earlier = Scorer(parts, edges_of(toy, toy.facts))
    before = earlier.components.clone()
    graph = with_additions(toy, *additions)
    moved, edges = parts.on(graph), edges_of(graph, graph.facts)
    reused, fresh = Scorer(moved, edges, earlier=earlier), Scorer(moved, edges)
    torch.testing.assert_close(reused.components, fresh.components)
    torch.testing.assert_close(reused.candidates, fresh.candidates)
    assert torch.equal(earlier.components, before)
    assert len(reused._changed_since(earlier)) < len(graph.entities) / 2


@pytest.mark.parametrize("rows", [1, 3, 16, 17])
def test_products_with_a_large_table_equal_plain_ones(rows):
    torch.manual_seed(0)
    left, right = torch.randn(rows, 67), torch.randn(5001, 67)
    torch.testing.assert_close(dot_products(left, right), left @ right.T, atol=1e-4, rtol=1e-4)
