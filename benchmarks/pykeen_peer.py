"""Train PyKEEN for a given time, and rank the same test queries with the same code as pdkgc.

    python benchmarks/pykeen_peer.py GRAPH --minutes 15 [--setup rotate|rescal]

Prints test MRR against training minutes, one JSON line a point. Needs `pip install pykeen`.
"""

import argparse
import json
import time

import torch
from pykeen.losses import CrossEntropyLoss, NSSALoss
from pykeen.models import RESCAL, RotatE
from pykeen.regularizers import NoRegularizer
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

import pdkgc
from pdkgc.adjacency import Adjacency, both_ways
from pdkgc.evaluation import metrics, ranks


def build(setup, graph):
    """The model, its training loop, and the loop's options. Both follow PyKEEN's own benchmarks."""
    # Given the whole vocabulary, PyKEEN keeps the test facts whose entities have no training fact.
    facts = CoreTriplesFactory(
        torch.from_numpy(graph.train).long(),
        num_entities=len(graph.entities),
        num_relations=len(graph.relations),
        create_inverse_triples=setup == "rescal",
    )
    shared = {"triples_factory": facts, "embedding_dim": 128, "random_seed": 0}
    if setup == "rotate":
        model = RotatE(**shared, loss=NSSALoss(margin=6, adversarial_temperature=0.7))
        sampler = {"negative_sampler_kwargs": {"num_negs_per_pos": 32}}
        loop = SLCWATrainingLoop(model=model, triples_factory=facts, optimizer_kwargs={"lr": 8e-3}, **sampler)
        return model, loop, {"triples_factory": facts, "batch_size": 1024}
    xavier = {"entity_initializer": "xavier_normal", "relation_initializer": "xavier_normal"}
    model = RESCAL(**shared, **xavier, loss=CrossEntropyLoss(), regularizer=NoRegularizer())
    loop = LCWATrainingLoop(model=model, triples_factory=facts, optimizer_kwargs={"lr": 3e-3})
    return model, loop, {"triples_factory": facts, "batch_size": 512, "label_smoothing": 0.1}


def own_scores(model, entities, relations):
    rows = [
        model.predict_h(torch.tensor([[relation // 2, entity]]))
        if relation % 2
        else model.predict_t(torch.tensor([[entity, relation // 2]]))
        for entity, relation in zip(entities.tolist(), relations.tolist(), strict=True)
    ]
    return torch.cat(rows)


def rotate_scores(model, entities, relations):
    """The same distances as one matrix product: PyKEEN's own way would take minutes for each point."""
    points, turns = model.entity_representations[0](), model.relation_representations[0]()
    turns = torch.stack([turns, turns.conj()], 1).flatten(0, 1)
    moved = torch.view_as_real(points[entities] * turns[relations]).flatten(1)
    return -torch.cdist(moved, torch.view_as_real(points).flatten(1))


@torch.no_grad()
def test_metrics(model, graph):
    scores = rotate_scores if isinstance(model, RotatE) else own_scores
    some = both_ways(graph.test[:2]).T[:2]
    torch.testing.assert_close(scores(model.eval(), *some), own_scores(model, *some), atol=1e-2, rtol=1e-3)

    def score(queries):
        return {"pykeen": scores(model, queries.entities, queries.relations)}

    def batches(count):
        return (slice(start, min(start + 64, count)) for start in range(0, count, 64))

    truth = Adjacency.of(graph.facts, len(graph.entities), len(graph.relations))
    return metrics(ranks(score, both_ways(graph.test), truth, batches)["pykeen"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--setup", choices=["rotate", "rescal"], default="rotate")
    parser.add_argument("--points", type=int, default=6)
    arguments = parser.parse_args()
    graph = pdkgc.read(arguments.graph)
    model, loop, options = build(arguments.setup, graph)
    spent, epochs = 0.0, 0
    for point in range(1, arguments.points + 1):
        while spent < 60 * arguments.minutes * point / arguments.points:
            began, epochs = time.perf_counter(), epochs + 1
            loop.train(
                **options, num_epochs=epochs, continue_training=epochs > 1, use_tqdm=False, pin_memory=False
            )
            spent += time.perf_counter() - began
        print(
            json.dumps({"minutes": round(spent / 60, 2), "epochs": epochs, **test_metrics(model, graph)}),
            flush=True,
        )


if __name__ == "__main__":
    main()
