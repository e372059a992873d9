import dataclasses
import json
import os
import signal

import numpy as np
import pytest
import torch
from toys import QUICK, TINY_PAPER, edges_of, random_graph, untrained

import pdkgc
from pdkgc import Completer, PdkgcError
from pdkgc.adjacency import Queries, both_ways
from pdkgc.presets import PRESETS
from pdkgc.text import vectors
from pdkgc.training import loop
from pdkgc.training.batches import Targets
from pdkgc.training.losses import cross_entropy, cubed_moduli
from pdkgc.training.objectives import NetworkObjective
from pdkgc.training.rehearsal import resplits
from pdkgc.training.world import World


def test_the_default_learns_the_planted_rules(model):
    result = model.evaluate()
    assert result["queries"] == 2 * len(model.graph.test)
    assert result["mrr"] == result["predictors"]["reranked"]["mrr"] > 0.7


def test_each_validation_is_logged(model):
    logged = [json.loads(line) for line in (model.folder / "log.jsonl").read_text().splitlines()]
    assert logged == model.history
    assert list(dict.fromkeys(entry["stage"] for entry in logged)) == ["bilinear", "network", "fusion"]


VARIANTS = {name: {"preset": name} for name in PRESETS if name != "default"} | {
    "fine-tuned": {"preset": "mem-kgc", "trained_layers": 1},
    "sampled": {"preset": "paper", "candidates": 20, "neighbours": 4, "lar": 0.1},
    "top layers": QUICK | {"preset": "default", "prompts": True, "prompted_layers": 2, "prompt_warmup": 0.5},
    "two graph layers": QUICK
    | {"preset": "default", "graph_layers": 2, "candidates": 20, "bilinear_rank": 0},
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_preset_trains_evaluates_saves_and_predicts(toy, bert, tmp_path, name):
    settings = TINY_PAPER | {"epochs": 1, "text_tokens": 24} | VARIANTS[name]
    if PRESETS[settings["preset"]].settings.get("lm") != "none":
        settings["lm"] = bert
    model = Completer.fit(toy, output=tmp_path, **settings)
    loaded = Completer.load(tmp_path)
    assert loaded.evaluate() == model.evaluate()
    assert loaded.predict("p1", "spouse", top=3).equals(model.predict("p1", "spouse", top=3))
    assert 0 < loaded.explain("p1", "speaks", "northish")["probability"] < 1
    assert ("textual" in model.evaluate()["predictors"]) == (model.config.textual != "none")


def test_changing_test_facts_changes_no_score_or_shortlist(toy, bert):
    scrambled = toy.test.copy()
    scrambled[:, 2] = np.roll(scrambled[:, 2], 1)
    queries = Queries.of(*both_ways(toy.test)[:, :2].T)
    first, second = (
        Completer.fit(graph, lm=bert, epochs=2, rehearsals=1, **QUICK)._held_out_ranker().rank(queries)
        for graph in (toy, dataclasses.replace(toy, test=scrambled))
    )
    np.testing.assert_array_equal(first.shortlist, second.shortlist)
    torch.testing.assert_close(first.final(), second.final(), rtol=0, atol=0)


def test_mapped_text_vectors_give_the_same_model(toy, bert, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "SHARD", 50)
    held = Completer.fit(toy, lm=bert, epochs=1, **QUICK)
    monkeypatch.setattr("pdkgc.training.start._MAPPED_FROM", 0)
    mapped = Completer.fit(toy, output=tmp_path, lm=bert, epochs=1, **QUICK)
    assert isinstance(mapped._parts.text, np.memmap)
    np.testing.assert_array_equal(mapped._parts.text, held._parts.text)
    assert Completer.load(tmp_path).evaluate() == held.evaluate()


def test_rehearsals_hold_out_other_training_facts_with_their_mirrors(toy):
    def among(facts):
        return set(map(tuple, facts.tolist()))

    others = list(resplits(toy, edges_of(toy), 0))
    assert sorted(fact for other in others for fact in among(other.valid)) == sorted(among(toy.train))
    for other in others:
        assert among(other.train) == (among(toy.train) | among(toy.valid)) - among(other.valid)
        assert not among(other.valid[:, ::-1]) & among(other.train)


def test_a_random_graph_stays_at_chance():
    model = Completer.fit(random_graph(), epochs=6, rehearsals=1, **QUICK)
    result = model.evaluate()
    assert model.history[-1]["rehearsals"] == 1
    chance = np.mean(1 / np.arange(1, 301))
    assert all(figures["mrr"] < 1.7 * chance for figures in result["predictors"].values())


def test_cross_validation_on_a_mirrored_random_graph_stays_at_chance():
    pairs = np.random.default_rng(0).integers(300, size=(1500, 2))
    facts = [(f"e{head}", "near", f"e{tail}") for pair in pairs for head, tail in (pair, pair[::-1])]
    result = Completer.fit(facts, epochs=2, **QUICK).evaluate("valid")
    assert result["mrr"] < 2 * np.mean(1 / np.arange(1, 301))


def test_a_batch_cannot_see_its_own_facts(toy, bert):
    edges = edges_of(toy)
    objective = NetworkObjective(untrained(toy, lm=bert, neighbours=0, **QUICK), edges)
    batch = objective.batches(0)
    (block,) = objective._subgraph(batch, 0).blocks
    assert len(block.edges) > len(edges.target) / 2
    assert not set(block.edges) & {*batch.edges, *edges.twin[batch.edges]}


@pytest.mark.parametrize("count", [1, 3, 4, 33])
@pytest.mark.parametrize("settings", [QUICK, {"preset": "conve", "dim": 8, "batch": 1}])
def test_any_count_of_facts_trains(count, settings):
    model = Completer.fit(
        [(f"e{index}", "next", f"e{index + 1}") for index in range(count)], epochs=1, **settings
    )
    assert model.predict("e0", "next")["probability"].between(0, 1).all()
    assert len(model.discover(top=1)) == 1


def test_every_step_trains_with_dropout_and_batch_norm_on(toy, monkeypatch):
    forward, modes = NetworkObjective.forward, set()

    def watched(self, *arguments):
        modes.update(module.training for module in self.modules())
        return forward(self, *arguments)

    monkeypatch.setattr(NetworkObjective, "forward", watched)
    Completer.fit(toy, preset="disenkgat", dim=8, epochs=2)
    assert modes == {True}


def test_a_batch_in_parts_gives_the_same_gradient(toy, bert):
    parts = untrained(toy, lm=bert, candidates=20, batch=50, **QUICK)
    objective, found = NetworkObjective(parts, edges_of(toy)).eval(), []
    for splits in (1, 3):
        objective.zero_grad()
        loop.accumulate(objective, objective.batches(0), 0, 0.0, World(), splits)
        found.append([parameter.grad.to_dense() for parameter in objective.parameters()])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-5)


def test_a_batch_is_split_when_memory_runs_out(toy, monkeypatch):
    forward, sizes = NetworkObjective.forward, []

    def small_device(self, batch, *arguments):
        if len(batch.entities) > 20:
            raise torch.OutOfMemoryError
        sizes.append(len(batch.entities))
        return forward(self, batch, *arguments)

    monkeypatch.setattr(NetworkObjective, "forward", small_device)
    Completer.fit(toy, preset="distmult", dim=8, epochs=1, batch=64, answers=1)
    assert sum(sizes) == 2 * len(toy.train)


def test_the_lean_losses_match_torch():
    torch.manual_seed(0)
    inputs = torch.randn(3, 4, requires_grad=True), torch.randn(6, 4, requires_grad=True)
    rows, columns, offsets = torch.tensor([0, 0, 1, 2]), torch.tensor([1, 2, 0, 5]), torch.rand(6)
    loss = cross_entropy(*inputs, Targets(rows, columns, offsets, torch.tensor([9])), 0.0, torch.float32)
    loss = loss + cubed_moduli(inputs[0]).sum()
    shift = offsets.repeat(3, 1).index_put((rows, columns), torch.tensor(0.0))
    shift[1, 3] = -torch.inf
    expected = torch.nn.functional.cross_entropy((inputs[0] @ inputs[1].T + shift)[rows], columns)
    expected = expected + torch.complex(*inputs[0].chunk(2, dim=1)).abs().pow(3).sum()
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, inputs), torch.autograd.grad(expected, inputs))


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("stage", "step"), [("bilinear", 9), ("network", 1), ("network", 70), ("fusion", None)]
)
def test_a_resumed_run_equals_an_unbroken_one(toy, bert, tmp_path, monkeypatch, stage, step):
    settings = QUICK | {"lm": bert, "epochs": 4, "candidates": 20, "patience": 0}
    unbroken = Completer.fit(toy, **settings)

    def kill(event):
        if event["event"] == "step" and (event["stage"], event.get("step")) == (stage, step):
            raise Killed

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(Killed):
        Completer.fit(toy, output=tmp_path, callback=kill, **settings)
    with pytest.raises(PdkgcError, match="unfinished run with other data or settings"):
        Completer.fit(toy, output=tmp_path, **settings | {"epochs": 5})
    events = []
    resumed = Completer.fit(toy, output=tmp_path, callback=events.append, **settings)
    assert "resume" in [event["event"] for event in events]
    torch.testing.assert_close(resumed._parts.state_dict(), unbroken._parts.state_dict(), rtol=0, atol=0)
    assert not (tmp_path / "checkpoint.safetensors").exists()


def test_ctrl_c_leaves_the_best_model_so_far(toy, tmp_path):
    def interrupt(event):
        if event.get("step") == 30 and event["event"] == "step":
            os.kill(os.getpid(), signal.SIGINT)

    model = Completer.fit(toy, output=tmp_path, preset="distmult", dim=8, epochs=10**6, callback=interrupt)
    assert model.interrupted
    assert Completer.load(tmp_path).history[-1]["step"] <= 31


def test_ctrl_c_in_a_rehearsal_drops_it_and_still_fuses(toy):
    def interrupt(event):
        if event.get("stage") == "rehearsal" and not sent:
            sent.append(os.kill(os.getpid(), signal.SIGINT))

    sent = []
    model = Completer.fit(toy, lm="none", epochs=2, rehearsals=2, callback=interrupt, **QUICK)
    assert model.interrupted
    assert model.history[-1]["rehearsals"] == 0


def test_a_nan_loss_stops_with_its_cause_and_keeps_the_last_good_model(toy, tmp_path, monkeypatch):
    forward = NetworkObjective.forward
    monkeypatch.setattr(
        NetworkObjective, "forward", lambda *given: forward(*given) * (1 if given[3] < 0.5 else np.nan)
    )
    with pytest.raises(PdkgcError, match=r"stopped being a number.*last good model"):
        Completer.fit(toy, output=tmp_path, preset="distmult", dim=8, epochs=40)
    assert 0 < Completer.load(tmp_path).evaluate()["mrr"] <= 1


def test_the_time_limit_ends_a_run(toy, monkeypatch):
    ticks = iter(np.arange(0, 1e4, 0.05))  # a clock that moves only when it is read
    monkeypatch.setattr("pdkgc.training.run.Run.now", lambda _: float(next(ticks)))
    model = Completer.fit(toy, lm="none", time="60s", epochs=10**6, patience=0, **QUICK)
    assert 30 < model.history[-1]["seconds"] <= next(ticks) <= 60


def test_the_text_cache_is_used_and_never_stale(toy, language_model, monkeypatch, tmp_path):
    monkeypatch.setenv("PDKGC_CACHE", str(tmp_path))
    encode, calls = vectors.encode, []
    monkeypatch.setattr(vectors, "encode", lambda *given: calls.append(1) or encode(*given))
    renamed = pdkgc.read(toy, entities=toy.entities.to_frame().assign(name="other").head(1))
    for graph, family, total in [
        (toy, "bert", 1),
        (toy, "bert", 1),
        (renamed, "bert", 2),
        (toy, "roberta", 3),
    ]:
        untrained(graph, lm=language_model(family), **QUICK)
        assert len(calls) == total


def test_training_goes_on_from_a_model_with_new_entities_and_relations(model, toy):
    ids, names = np.array(toy.entities.ids), np.array(toy.relations.ids)
    facts = [(ids[h], names[r], ids[t]) for h, r, t in toy.facts] + [
        ("anew", "admires", f"p{n}") for n in range(9)
    ]
    more = Completer.fit(facts, start_from=model, epochs=1)
    assert more.history[0]["mrr"] > 0.4
    assert len(more.graph.test) == len(toy.test)
    assert len(more.predict("anew", "admires")) == 10
