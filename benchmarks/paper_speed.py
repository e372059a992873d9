"""Time a training step and an evaluation batch of the paper's model, beside the oracle.

    python benchmarks/paper_speed.py GRAPH --lm all-MiniLM-L6-v2

The oracle runs as the published code does: fp32, padded, two graph passes a step and one an evaluation batch.
Each variant has a process of its own, so that its peak memory is its own. Entity text vectors are random,
which changes no timing. Importing pdkgc turns huge pages on, which the published code does not, so the oracle
is timed both ways.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

import pdkgc
from pdkgc.adjacency import Adjacency, both_ways
from pdkgc.evaluation import ranks
from pdkgc.evaluation.ranks import distinct_queries
from pdkgc.hardware import Hardware
from pdkgc.inference.scorer import Scorer
from pdkgc.parts import Parts
from pdkgc.text.language_model import LanguageModel
from pdkgc.training import sizing
from pdkgc.training.objectives import NetworkObjective

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import oracle  # noqa: E402

ROWS = {
    "oracle": ("oracle", {"THP_MEM_ALLOC_ENABLE": "0"}),
    "oracle, huge pages": ("oracle", {}),
    "fp32": ("fp32", {}),
    "bf16": ("bf16", {}),
}


def median_seconds(action, repeats):
    times = []
    for repeat in range(repeats + 1):
        began = time.perf_counter()
        action(repeat)
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def measure(arguments):
    slow = arguments.variant == "oracle"
    graph = pdkgc.read(arguments.graph)
    hardware = Hardware.choose("cpu", "fp32" if slow else arguments.variant)
    wanted = pdkgc.Config.of(preset="paper", lm=arguments.lm, components=arguments.components)
    config, info = sizing.resolve(wanted, graph, hardware)
    text = np.random.default_rng(0).standard_normal((len(graph.entities), info.width), np.float32) / 5
    parts = Parts(config, graph, LanguageModel(info, hardware), text, hardware)
    sizes = len(graph.entities), len(graph.relations)
    edges, network = Adjacency.of(graph.train, *sizes), parts.network
    objective = NetworkObjective(parts, edges).train()
    (optimizer,) = objective.optimizers()
    asked = np.random.default_rng(0).permutation(both_ways(graph.test))

    def tuned_step(step):
        optimizer.zero_grad()
        objective(objective.batches(step), step, 0.0).backward()
        optimizer.step()

    def oracle_step(step):
        batch = objective.batches(step)
        optimizer.zero_grad()
        scores, known = oracle.scores(network, graph.train, sizes[1], batch.entities, batch.relations)
        oracle.loss(network, scores, known, edges.target[batch.edges]).backward()
        components, _ = oracle.learn_graph(network, graph.train, sizes[1])
        network.independence(components[batch.entities])[1].backward()
        optimizer.step()

    def oracle_batch(index):
        rows = asked[64 * index : 64 * index + 64]
        for scores in oracle.scores(network, graph.train, sizes[1], rows[:, 0], rows[:, 1])[0].values():
            (scores > scores[np.arange(len(rows)), rows[:, 2], None]).sum(1)

    step = median_seconds(oracle_step if slow else tuned_step, 2 if slow else arguments.steps)
    if arguments.profile:
        with torch.profiler.profile() as profile:
            tuned_step(0)
        print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=25), file=sys.stderr)
    objective.eval().zero_grad()
    with torch.no_grad():
        if slow:
            batch = median_seconds(oracle_batch, 1)
        else:
            # The cost for 64 test queries: a share of the one graph pass, and of some distinct queries.
            began = time.perf_counter()
            scorer, truth = Scorer(parts, edges), Adjacency.of(graph.facts, *sizes)
            batch = (time.perf_counter() - began) * 64 / len(asked)
            queries, query = distinct_queries(asked)
            drawn = np.random.default_rng(0).permutation(len(queries.entities))[: 100 * arguments.steps]
            some = asked[np.isin(query, drawn)]
            ranks(scorer.scores, asked[:100], truth, scorer.batches)  # warm up
            began = time.perf_counter()
            ranks(scorer.scores, some, truth, scorer.batches)
            batch += (time.perf_counter() - began) / len(drawn) * len(queries.entities) * 64 / len(asked)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    counts = {name: sum(p.numel() for p in module.parameters()) for name, module in network.named_children()}
    print(json.dumps({"step": step, "batch": batch, "memory": memory, "parameters": counts}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("--lm", default="all-MiniLM-L6-v2")
    parser.add_argument("--components", type=int, default=2)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--variant", choices=["oracle", "fp32", "bf16"], help="measure this one alone")
    parser.add_argument("--profile", action="store_true")
    arguments = parser.parse_args()
    if arguments.variant:
        return measure(arguments)
    print("| Variant | Step | Evaluation batch | Peak memory |\n|---|---|---|---|")
    for row, (variant, environment) in ROWS.items():
        command = [sys.executable, *sys.argv, "--variant", variant]
        found = json.loads(subprocess.check_output(command, env=os.environ | environment))
        if row == "oracle":
            base = found
        units = {"step": "s", "batch": "s", "memory": "GB"}
        cells = [f"{found[key]:.2f} {unit} ({base[key] / found[key]:.1f}×)" for key, unit in units.items()]
        print(f"| {row} | {' | '.join(cells)} |", flush=True)
    return None


if __name__ == "__main__":
    main()
