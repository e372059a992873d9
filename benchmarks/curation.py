"""How well a model serves a curator. Further words, as key=value, are training settings.

python benchmarks/curation.py negatives MODEL FOLDER    accuracy on FOLDER's *_negatives.txt
python benchmarks/curation.py precision MODEL           discover, against the model's held-out facts
python benchmarks/curation.py hidden GRAPH RELATION     hide a tenth of a relation, train, discover
python benchmarks/curation.py audit GRAPH               corrupt 2% of the tails, train, audit
python benchmarks/curation.py inductive GRAPH OTHER     train on one graph, evaluate on another
python benchmarks/curation.py strangers GRAPH           entities held out whole, given by text alone
python benchmarks/curation.py latency MODEL             predict, discover and add
"""

import dataclasses
import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import pdkgc
from pdkgc import Completer
from pdkgc.evaluation import metrics

ROLES = ["head", "relation", "tail"]


def as_ids(graph, facts):
    entities, relations = np.array(graph.entities.ids, object), np.array(graph.relations.ids, object)
    return pd.DataFrame(
        {"head": entities[facts[:, 0]], "relation": relations[facts[:, 1]], "tail": entities[facts[:, 2]]}
    )


def among(table, facts):
    return pd.MultiIndex.from_frame(table[ROLES]).isin(pd.MultiIndex.from_frame(facts))


def without_held_out(model):
    """The model, knowing its training facts only."""
    nothing = model.graph.train[:0]
    return Completer(model._parts.on(dataclasses.replace(model.graph, valid=nothing, test=nothing)))


def precision_of(found, truth):
    right = among(found, truth)
    return {
        f"top {top}": {"precision": right[:top].mean(), "predicted": found["probability"][:top].mean()}
        for top in (100, 1000)
    }


def calibration_error(probability, truth):
    bands = np.minimum((probability * 10).astype(int), 9)
    return np.abs(np.bincount(bands, probability - truth)).sum() / len(truth)


def best_threshold(probability, truth):
    options = np.append(np.quantile(probability, np.linspace(0, 1, 1001)), np.inf)
    return options[np.argmax([((probability >= option) == truth).mean() for option in options])]


def negatives(folder, data):
    trained = Completer.load(folder)
    model, scored, relations = without_held_out(trained), {}, {}
    for split in ("valid", "test"):
        true, false = (model.score(Path(data, f"{split}{kind}.txt")) for kind in ("", "_negatives"))
        rows = pd.concat([true, false])
        scored[split] = rows["probability"].to_numpy(copy=True), np.arange(len(rows)) < len(true)
        relations[split] = rows["relation"].to_numpy()
    probability, truth = scored["valid"]
    threshold = best_threshold(probability, truth)
    accuracy = {split: ((p >= threshold) == truth).mean() for split, (p, truth) in scored.items()}
    own = {
        relation: best_threshold(probability[same], truth[same])
        for relation in set(relations["valid"])
        if (same := relations["valid"] == relation).any()
    }
    accepted = scored["test"][0] >= [own.get(relation, threshold) for relation in relations["test"]]
    accuracy["test, a threshold for each relation"] = (accepted == scored["test"][1]).mean()

    # These files are half true, and candidate facts are not: refit the log-odds to that base rate.
    line = torch.tensor([1.0, 0.0], dtype=torch.double, requires_grad=True)
    optimizer = torch.optim.LBFGS([line], line_search_fn="strong_wolfe", max_iter=100)

    def rescaled(split):
        return (torch.from_numpy(scored[split][0]).logit(1e-12) * line[0] + line[1]).sigmoid()

    def loss():
        optimizer.zero_grad()
        value = torch.nn.functional.binary_cross_entropy(rescaled("valid"), torch.from_numpy(truth).double())
        value.backward()
        return value

    optimizer.step(loss)
    errors = {
        "candidate facts": trained.reliability().attrs["error"],
        "these files": calibration_error(*scored["test"]),
        "these files, rescaled": calibration_error(rescaled("test").detach().numpy(), scored["test"][1]),
    }
    return {"threshold": threshold, "accuracy": accuracy, "calibration error": errors}


def precision(folder):
    model = Completer.load(folder)
    truth = as_ids(model.graph, np.concatenate([model.graph.valid, model.graph.test]))
    return precision_of(without_held_out(model).discover(top=1000), truth)


def hidden(source, relation, **settings):
    graph = pdkgc.read(source)
    facts = as_ids(graph, graph.facts)
    gone = facts[facts["relation"] == relation].sample(frac=0.1, random_state=0)
    texts = {"entities": graph.entities.to_frame(), "relations": graph.relations.to_frame()}
    model = Completer.fit(pdkgc.read(facts.drop(gone.index), **texts), **settings)
    found = {top: precision_of(model.discover(relation, top=top), gone)[f"top {top}"] for top in (100, 1000)}
    return {"hidden": len(gone), **{f"top {top}": figures for top, figures in found.items()}}


def audit(source, **settings):
    graph, rng = pdkgc.read(source), np.random.default_rng(0)
    facts, known = graph.facts.copy(), set(map(tuple, graph.facts.tolist()))
    tails = {relation: np.unique(facts[facts[:, 1] == relation, 2]) for relation in np.unique(facts[:, 1])}
    corrupted = []
    for row in rng.permutation(len(facts)):
        head, relation, _ = facts[row]
        if others := [tail for tail in tails[relation] if (head, relation, tail) not in known]:
            facts[row, 2] = rng.choice(others)
            known.add(tuple(facts[row]))
            corrupted.append(row)
        if len(corrupted) == len(facts) // 50:
            break
    texts = {"entities": graph.entities.to_frame(), "relations": graph.relations.to_frame()}
    model = Completer.fit(pdkgc.read(as_ids(graph, facts), **texts), **settings)
    found = model.audit(top=len(facts))
    wrong = among(found, as_ids(graph, facts[corrupted]))
    places = found["doubt"].rank()[wrong]
    auc = (places.mean() - (wrong.sum() + 1) / 2) / (~wrong).sum()
    return {
        "corrupted": int(wrong.sum()),
        "auc": auc,
        "precision at 100": wrong[:100].mean(),
        "predicted": found["doubt"][:100].mean(),
    }


def inductive(source, other, **settings):
    model = Completer.fit(source, **settings)
    results = {split: model.evaluate(split, graph=other) for split in ("valid", "test")}
    return {split: {"queries": result["queries"], "mrr": result["mrr"]} for split, result in results.items()}


def strangers(source, **settings):
    """The strangers' text is added only after training; queries start from a stranger."""
    graph = pdkgc.read(source)
    new = np.zeros(len(graph.entities), bool)
    new[np.random.default_rng(0).choice(len(new), 500, replace=False)] = True
    train, valid = (facts[~new[facts[:, ::2]].any(1)] for facts in (graph.train, graph.valid))
    old_number = np.cumsum(~new) - 1
    old = pdkgc.graph.Vocabulary.from_frame(graph.entities.to_frame()[~new])
    renumbered = [
        np.column_stack([old_number[f[:, 0]], f[:, 1], old_number[f[:, 2]]]).astype(np.int32)
        for f in (train, valid)
    ]
    model = Completer.fit(pdkgc.Graph(old, graph.relations, *renumbered, train[:0]), **settings)
    theirs = graph.facts[new[graph.facts[:, ::2]].sum(1) == 1]
    table = model.ranks(graph=pdkgc.Graph(graph.entities, graph.relations, train, valid, theirs))
    asking = table["degree"].eq(0) & table["entity"].isin(np.array(graph.entities.ids)[new])
    return {
        "as the known entity": metrics(table["rank"][asking]),
        "as the answer": metrics(table["rank"][~asking]),
    }


def latency(folder):
    def seconds(action):
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    model = Completer.load(folder)
    asked = as_ids(model.graph, model.graph.test[:200]).itertuples()
    predict = np.median([seconds(lambda row=row: model.predict(row.head, row.relation)) for row in asked])
    discover = seconds(lambda: model.discover(top=1000))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    texts = model.graph.entities.to_frame().head(100).assign(id=[f"new {index}" for index in range(100)])
    facts = as_ids(model.graph, model.graph.train[:100]).assign(head=texts["id"])
    add = seconds(lambda: model.add(facts, texts))
    first = seconds(lambda: model.predict("new 0", facts["relation"][0]))
    return {
        "predict ms": 1000 * predict,
        "discover s": discover,
        "GB": memory,
        "add s": add,
        "next predict s": first,
    }


if __name__ == "__main__":
    checks = {
        check.__name__: check
        for check in (negatives, precision, hidden, audit, inductive, strangers, latency)
    }
    if len(sys.argv) < 3 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    words = sys.argv[2:]
    settings = dict(word.split("=", 1) for word in words if "=" in word)
    result = checks[sys.argv[1]](*(word for word in words if "=" not in word), **settings)
    print(json.dumps({"command": " ".join(sys.argv[1:]), **result}))
