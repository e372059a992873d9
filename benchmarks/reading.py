"""Time and peak memory of reading and splitting a TSV.

python benchmarks/reading.py [--facts 1000000 10000000]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

RELATIONS = 200
FACTS_PER_ENTITY = 10
BATCH = 100_000


def write_graph(path: Path, facts: int) -> None:
    """Random facts with a few hubs. One relation is symmetric, so the split has mirrors to keep together."""
    rng = np.random.default_rng(0)
    entities = facts // FACTS_PER_ENTITY
    with path.open("w") as file:
        for start in range(0, facts, BATCH):
            size = min(BATCH, facts - start)
            heads, tails = rng.integers(entities, size=size), (entities * rng.random(size) ** 3).astype(int)
            rows = np.stack([heads, rng.integers(1, RELATIONS, size=size), tails], axis=1)
            mirrored = size // 20
            rows[:mirrored, 1] = 0
            rows[size - mirrored :] = rows[:mirrored, ::-1]
            file.writelines(f"entity_{h}\trelation_{r}\tentity_{t}\n" for h, r, t in rows.tolist())


def measure(path: Path) -> tuple[int, float, float]:
    """Entities, seconds with imports, and peak GB."""
    start = time.perf_counter()
    from pdkgc.readers import read

    graph = read(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return len(graph.entities), time.perf_counter() - start, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, nargs="+", default=[1_000_000, 10_000_000])
    print("| Facts | Entities | File | Time | Peak memory |\n|---:|---:|---:|---:|---:|")
    for facts in parser.parse_args().facts:
        # A fresh process for each size, since peak memory never falls.
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, fresh:
            path = Path(folder) / "facts.tsv"
            write_graph(path, facts)
            entities, seconds, peak = fresh.submit(measure, path).result()
            size = path.stat().st_size / 1e6
        print(f"| {facts:,} | {entities:,} | {size:.0f} MB | {seconds:.1f} s | {peak:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
