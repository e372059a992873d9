"""The tuned path against the oracle, and the places where an implementation can leave the paper."""

import numpy as np
import oracle
import pytest
import torch
from toys import TINY_PAPER, edges_of, untrained

import pdkgc
from pdkgc.adjacency import Queries, both_ways
from pdkgc.inference.scorer import Scorer
from pdkgc.model import edge_products
from pdkgc.model.layers import Dropout, tanh_, unit
from pdkgc.text.vectors import encode
from pdkgc.training.objectives import NetworkObjective

NO_DROPOUT = TINY_PAPER | {"dropout": 0, "attention_dropout": 0, "batch": 40}


def gradients(network, loss):
    network.zero_grad()
    loss.backward()
    return {name: p.grad.clone() for name, p in network.named_parameters() if p.grad is not None}


@pytest.mark.parametrize("family", ["bert", "roberta"])
@pytest.mark.parametrize(("kge", "layers"), [("conve", 1), ("distmult", 1), ("transe", 1), ("distmult", 2)])
def test_scores_and_gradients_match_the_oracle(toy, language_model, family, kge, layers):
    parts = untrained(
        toy, lm=language_model(family), kge=kge, graph_layers=layers, components=3, **NO_DROPOUT
    )
    network, edges = parts.network, edges_of(toy)
    objective = NetworkObjective(parts, edges)
    batch = objective.batches(0)
    query = toy.train, len(toy.relations), batch.entities, batch.relations

    objective.train()
    loss = objective(batch, 0, 0.0)
    found = gradients(network, loss)
    scores, known = oracle.scores(network, *query)
    expected_loss = oracle.loss(network, scores, known, edges.target[batch.edges])
    expected = gradients(network, expected_loss + network.independence(known)[1])
    assert loss.item() == pytest.approx(expected_loss.item(), rel=1e-5)
    assert found.keys() == expected.keys() == dict(network.named_parameters()).keys()
    for name, gradient in expected.items():
        torch.testing.assert_close(
            found[name], gradient, rtol=1e-3, atol=2e-4 * gradient.abs().max() + 1e-5, msg=name
        )

    objective.eval()
    logits = Scorer(parts, edges).logits(Queries.of(batch.entities, batch.relations))
    for name, scores in oracle.scores(network, *query)[0].items():
        torch.testing.assert_close(logits[name], scores, rtol=1e-4, atol=1e-4)


def test_the_combined_ranking_is_the_uncertainty_weighted_sum(toy, bert):
    parts = untrained(toy, lm=bert, **TINY_PAPER)
    parts.network.sigma.data = torch.tensor([0.5, 2.0])
    scorer, query = Scorer(parts, edges_of(toy, toy.train[:0])), Queries.of([3], [2])
    logits = scorer.logits(query)
    expected = logits["textual"] / (2 * 0.5**2) + logits["structural"] / (2 * 2.0**2)
    assert np.corrcoef(scorer.scores(query)["combined"][0], expected[0])[0, 1] == pytest.approx(1, abs=1e-6)


def test_every_layer_is_prompted_by_every_component_and_the_relation(toy, bert):
    encoder = untrained(toy, lm=bert, **TINY_PAPER).network.encoder
    vectors = torch.randn(1, 3, 8)
    for changed in range(3):
        other = vectors.clone()
        other[0, changed] += 1
        for before, after in zip(encoder._prompts(vectors), encoder._prompts(other), strict=True):
            assert (before.whole() != after.whole()).any(2)[0].tolist() == [
                slot // 2 == changed for slot in range(6)
            ]


def test_only_the_description_is_truncated(bert):
    texts = pdkgc.read(
        [("a", "has_part", "b"), ("b", "has_part", "c"), ("c", "has_part", "d")]
    ).entities.to_frame()
    texts.loc[0, "description"] = "[MASK] " + "long " * 500
    graph = pdkgc.read(
        [("a", "has_part", "b"), ("b", "has_part", "c"), ("c", "has_part", "d")], entities=texts
    )
    encoder = untrained(graph, lm=bert, **TINY_PAPER).network.encoder
    (ids,) = encoder.hard_prompts([0], [1])
    text = "".join(encoder.lm.tokenizer.convert_ids_to_tokens(ids)).replace("##", "")
    assert len(ids) == 72
    assert text.startswith("[CLS]a:")
    assert text.endswith("[SEP]reverse:haspart[SEP][MASK][SEP]")
    assert text.count("[MASK]") == 1


def test_training_leaves_the_language_model_as_it_was(toy, bert):
    lm = pdkgc.Completer.fit(toy, lm=bert, epochs=1, lr=1e-2, **TINY_PAPER)._parts.lm
    fresh = untrained(toy, lm=bert, **TINY_PAPER).lm
    torch.testing.assert_close(lm.module.state_dict(), fresh.module.state_dict(), rtol=0, atol=0)
    assert not any(module.training for module in lm.module.modules())


def test_a_text_vector_does_not_depend_on_its_batch(toy, bert):
    parts = untrained(toy, lm=bert, **TINY_PAPER)
    alone = encode(parts.lm, ["ab: c"], parts.config)
    padded = encode(parts.lm, ["ab: c", "x: a much longer text than that"], parts.config)
    np.testing.assert_allclose(alone[0], padded[0], atol=1e-5)


def test_the_bound_and_its_estimators_train_apart(toy, bert):
    independence = untrained(toy, lm=bert, **TINY_PAPER).network.independence
    components = torch.randn(16, 2, 8, requires_grad=True)
    bound, misfit = independence(components)
    inputs = [components, *independence.parameters()]
    of_bound, of_misfit = (torch.autograd.grad(loss, inputs, allow_unused=True) for loss in (bound, misfit))
    assert [gradient is not None for gradient in of_bound] == [True] + [False] * 8
    assert [gradient is not None for gradient in of_misfit] == [False] + [True] * 8


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("path", ["one thread", "threads", "gpu"])
def test_attention_over_edges_matches_autograd(path, dtype, monkeypatch):
    torch.manual_seed(0)
    entities = torch.randn(9, 3, 70).to(dtype).requires_grad_()
    matching, message = (torch.randn(4, 3, 70).div(8).requires_grad_() for _ in range(2))
    rows = receivers, relations, senders = torch.stack([torch.randint(count, (30,)) for count in (5, 4, 9)])
    assert (receivers == senders).any()
    monkeypatch.setattr(edge_products, "_THREADED_FROM", 1 if path == "threads" else 100)
    monkeypatch.setattr(edge_products, "_is_compiled", lambda rows: path != "gpu")
    monkeypatch.setattr(edge_products, "_GPU_CHUNK", 7)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)

    exact = entities.float()
    weights = (exact[receivers] * matching[relations] * exact[senders]).sum(2, keepdim=True).sigmoid()
    sums = torch.zeros(5, 3, 70).index_add(0, receivers, weights * message[relations] * exact[senders])
    plain = sums.to(dtype), exact[:5].to(dtype)
    fused = edge_products.attend(entities, matching, message, rows, 5, torch.sigmoid)
    torch.testing.assert_close(fused, plain)
    inputs, of_outputs = (entities, matching, message), [torch.randn_like(each) for each in plain]
    gradients = (torch.autograd.grad(each, inputs, of_outputs) for each in (fused, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4 if dtype == torch.float32 else 1e-2)


@pytest.mark.parametrize("rate", [0.1, 0.4])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(301, 333, requires_grad=True)
    dropped, again = (Dropout(rate)(ones.T) for _ in range(2))
    assert torch.equal(torch.autograd.grad(dropped.sum(), ones)[0].T, dropped)
    for other in (again, dropped.roll(1, 0), dropped.roll(1, 1)):
        assert ((dropped == 0) & (other == 0)).float().mean().item() == pytest.approx(rate**2, abs=0.005)
    assert (dropped == 0).float().mean().item() == pytest.approx(rate, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)


def test_bf16_scores_stay_close_to_fp32(toy, bert):
    queries = Queries.of(*both_ways(toy.valid)[:20, :2].T)
    exact, half = (
        Scorer(untrained(toy, lm=bert, **TINY_PAPER | {"precision": precision}), edges_of(toy)).logits(
            queries
        )
        for precision in ("fp32", "bf16")
    )
    for name, scores in exact.items():
        assert half[name].dtype == torch.float32
        assert np.corrcoef(scores.flatten(), half[name].flatten())[0, 1] > 0.99


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_fast_tanh_matches_torch_with_its_gradient(dtype):
    inputs = torch.cat(
        [torch.linspace(-12, 12, 995), torch.tensor([-torch.inf, -1e-3, 1e-3, 200, torch.nan])]
    )
    inputs = inputs.to(dtype).view(8, -1).T.requires_grad_()
    fast, plain = tanh_(inputs.clone()), inputs.tanh()
    torch.testing.assert_close(fast, plain, atol=1e-6, rtol=0, equal_nan=True)
    gradients = (torch.autograd.grad(each.sum(), inputs) for each in (fast, plain))
    torch.testing.assert_close(*gradients, equal_nan=True)


def test_unit_rows_match_autograd_and_zero_stays_zero():
    torch.manual_seed(0)
    vectors, of_units = torch.randn(2, 6, 9)
    vectors = (vectors * torch.arange(6)[:, None]).requires_grad_()
    fast, plain = unit(vectors), vectors / (vectors.square().sum(1, keepdim=True) + 1e-6).sqrt()
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(each, vectors, of_units) for each in (fast, plain)))
