"""Run under torchrun: saves what two processes compute, for the test to compare with one."""

import atexit
import math
import os
import sys
import time
from pathlib import Path

import torch
from toys import QUICK, edges_of, toy_graph, untrained

from pdkgc import Completer
from pdkgc.training.checkpoint import Progress
from pdkgc.training.loop import Stage, accumulate
from pdkgc.training.objectives import BilinearObjective, NetworkObjective
from pdkgc.training.run import Run
from pdkgc.training.world import World


def gradients_and_metrics(lm):
    world, graph, found = World.join(torch.device("cpu")), toy_graph(), []
    parts = untrained(graph, lm=lm, candidates=20, batch=51, **QUICK)
    for kind in (BilinearObjective, NetworkObjective):
        run, objective = Run(time.monotonic(), world=world), kind(parts, edges_of(graph)).eval()
        stage = Stage(parts, objective, edges_of(graph, graph.facts), run, "")
        stage.losses.append(accumulate(stage.module, objective.batches(0), 0, 0.0, world, 1))
        found += [parameter.grad.to_dense() for parameter in objective.parameters()]
        stage.progress = Progress(kind.name, 0, math.inf)
        stage._validate(1.0)
        found.append(torch.tensor(run.history[0]["mrr"]))
    return found


def fail_if_gloo_still_runs():
    """A thread of gloo that outlives the interpreter aborts the process, but only now and then."""
    if any("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm")):
        print("gloo's threads are still running at exit", flush=True)
        os._exit(1)


if __name__ == "__main__":
    atexit.register(fail_if_gloo_still_runs)  # registered first, so it runs last
    lm, folder = sys.argv[1], Path(sys.argv[2])
    found = gradients_and_metrics(lm)
    if World.join(torch.device("cpu")).rank == 0:
        torch.save(found, folder / "found.pt")
    Completer.fit(toy_graph(), output=folder / "model", lm=lm, epochs=3, candidates=20, **QUICK)
