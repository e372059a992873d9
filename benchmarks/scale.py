"""The time and peak memory of each stage, on a generated graph.

    python benchmarks/scale.py --entities 1000000 --time 60m [-o MODEL]

Only 1,000 test facts are kept, so that every size answers as many queries.
"""

import argparse
import dataclasses
import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from generate import generate

import pdkgc


def row(stage, seconds):
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"| {stage} | {seconds:.3g} s | {peak:.1f} GB |", flush=True)


@contextmanager
def timed(stage, repeats=1):
    began = time.perf_counter()
    yield
    row(stage, (time.perf_counter() - began) / repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=10_000)
    parser.add_argument("--time", default="2m")
    parser.add_argument("-o", "--output", type=Path)
    arguments = parser.parse_args()
    current = {}

    def watch(event):
        if event["event"] == "step" and event["stage"] != current.get("stage"):
            if current:
                row(f"train: {current['stage']}", event["seconds"] - current["seconds"])
            current.update(event)

    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch, "graph"), arguments.entities)
        print("| Stage | Time | Peak memory so far |\n|---|---|---|")
        with timed("read"):
            graph = pdkgc.read(Path(scratch, "graph"))
        graph = dataclasses.replace(graph, test=graph.test[:1000])
        folder = arguments.output or Path(scratch, "model")
        began = time.monotonic()
        with timed("train, in all"):
            model = pdkgc.Completer.fit(graph, time=arguments.time, callback=watch)
            watch({"event": "step", "stage": "end", "seconds": time.monotonic() - began})
        with timed("save"):
            model.save(folder)
        with timed("load"):
            model = pdkgc.Completer.load(folder)
        with timed("evaluate"):
            ranks = model.ranks(baseline=False).query("direction == 'tail'")
        with timed("first predict"):
            model.predict(graph.entities.ids[0], "made_by")
        with timed("predict", 20):
            for query in ranks.head(20).itertuples():
                model.predict(query.entity, query.relation)
        with timed("discover"):
            model.discover(top=100)
    print("Tail MRR:", (1 / ranks["rank"]).groupby(ranks["relation"]).mean().round(3).to_dict())


if __name__ == "__main__":
    main()
