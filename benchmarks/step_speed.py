"""Queries a second in the network's training step, with the default settings or those given as key=value.

python benchmarks/step_speed.py GRAPH [key=value ...]

A bare matrix product is timed between the steps, since a shared host's speed changes by the minute.
"""

import json
import math
import sys
import time

import torch

import pdkgc
from pdkgc.hardware import Hardware
from pdkgc.training.checkpoint import Progress
from pdkgc.training.fit import Training
from pdkgc.training.loop import Stage
from pdkgc.training.objectives import NetworkObjective
from pdkgc.training.run import Run
from pdkgc.training.start import new_parts

WARM_UP, TIMED, SIDE = 40, 150, 1024


def main(source, *settings):
    config, run = pdkgc.Config.of(**dict(word.split("=", 1) for word in settings)), Run(time.monotonic())
    parts = new_parts(pdkgc.read(source), config, Hardware.choose(config.device, config.precision), run)
    training = Training(parts, run)
    stage = Stage(parts, NetworkObjective(parts, training.sources.graph), training.truth, run, "")
    stage.progress = Progress("network", 0, math.inf)
    square = torch.rand(SIDE, SIDE, dtype=parts.hardware.dtype, device=parts.hardware.device)
    times = []
    for _ in range(WARM_UP + TIMED):
        began = run.now()
        stage._step(0.0)
        float(stage.losses[-1])  # waits for a GPU
        stepped = run.now()
        float((square @ square)[0, 0])
        times.append((stepped - began, run.now() - stepped))
    seconds, product = torch.tensor(times[WARM_UP:]).mean(0).tolist()
    queries = len(training.sources.graph.target) / stage.epoch_steps
    figures = {"step ms": round(1000 * seconds, 1), "queries a second": round(queries / seconds)}
    print(json.dumps(figures | {"product GFLOPS": round(2 * SIDE**3 / product / 1e9)}))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
