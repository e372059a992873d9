"""Run as a script: SIGKILL forked copies of `train` and `add` at seeded points, and check what is left.

A point is a count of file operations, so the kills land inside saves and checkpoints, not between them.
"""

import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from toys import QUICK, toy_graph

from pdkgc import Completer
from pdkgc.training import loop

SETTINGS = QUICK | {"lm": "none", "epochs": 1, "batch": 256, "rerank": False}
NEW_FACT = pd.DataFrame({"head": ["newcomer"], "relation": ["born_in"], "tail": ["ashford"]})


def in_child(action, folder, point):
    """Run `action` and kill it at that file operation in the folder. Gives their count, if it ends."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        seen = []

        def watch(event, arguments):
            if event in ("open", "os.rename", "os.remove") and str(folder) in str(arguments[0]):
                seen.append(event)
                if len(seen) == point:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        action(folder)
        os.write(writer, str(len(seen)).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as pipe:
        return int(count) if (count := pipe.read()) else None


def train(folder):
    Completer.fit(toy_graph(), output=folder, **SETTINGS)


def add(folder):
    model = Completer.load(folder)
    model.add(NEW_FACT)
    model.save(folder)


def main(root):
    loop.CHECKPOINT_SECONDS = -1
    rng, whole = np.random.default_rng(0), root / "whole"
    train(whole)
    expected = Completer.load(whole)._parts.state_dict()
    for point in rng.choice(in_child(train, root / "count", 0), 20, replace=False) + 1:
        folder = root / f"train-{point}"
        assert in_child(train, folder, point) is None
        if not (folder / "model.json").exists():
            train(folder)
        torch.testing.assert_close(Completer.load(folder)._parts.state_dict(), expected, rtol=0, atol=0)
    outcomes = set()
    for point in (
        rng.choice(in_child(add, shutil.copytree(whole, root / "count-add"), 0), 20, replace=False) + 1
    ):
        folder = shutil.copytree(whole, root / f"add-{point}")
        assert in_child(add, folder, point) is None
        graph = Completer.load(folder).graph
        outcomes.add((len(graph.added), "newcomer" in graph.entities.ids))
        add(folder)
        assert len(Completer.load(folder).graph.added) == 1
    assert outcomes == {(0, False), (1, True)}


if __name__ == "__main__":
    main(Path(sys.argv[1]))
