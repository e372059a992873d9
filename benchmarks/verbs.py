"""Time every verb of a model through the API, the command line and HTTP.

    python benchmarks/verbs.py MODEL [VERB ...]

The API and the server have a copy of the model loaded and warm; each command is a new process.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx
import numpy as np
from curation import as_ids

from pdkgc import Completer

PDKGC = [sys.executable, "-m", "pdkgc"]


def seconds(action, repeats):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return median(times)


@contextmanager
def server(folder):
    with subprocess.Popen([*PDKGC, "serve", folder, "--port", "0"], stdout=subprocess.PIPE, text=True) as run:
        try:
            address = run.stdout.readline().split()[-1]
            with httpx.Client(base_url=f"{address}api/", timeout=None, trust_env=False) as client:
                yield client
        finally:
            run.terminate()


def verbs(model, client, scratch):
    """For each verb: how often to repeat it, its call, its command after MODEL, and its request."""
    facts = as_ids(model.graph, model.graph.test[:100])
    fact, table, new = facts.iloc[0].to_dict(), scratch / "facts.csv", scratch / "new.csv"
    facts.to_csv(table, index=False)
    facts.assign(head=[f"new {index}" for index in facts.index]).to_csv(new, index=False)
    sizes = np.bincount(model.graph.facts[:, 1])
    audited = model.graph.relations.ids[np.abs(sizes - 1000).argmin()]

    def asking(name, path, repeats, **given):
        words = [word for key, value in given.items() for word in (f"--{key}", str(value))]
        return (
            repeats,
            lambda: getattr(model, name)(**given),
            [name, *words],
            lambda: client.get(path, params=given),
        )

    head, relation, tail = fact.values()
    return {
        "predict": asking("predict", "predict", 9, head=head, relation=relation),
        "predict a relation": asking("predict", "predict", 5, head=head, tail=tail),
        "predict from text": asking("predict", "predict", 3, text="A stranger: new here", relation=relation),
        "score 100 facts": (
            3,
            lambda: model.score(facts),
            ["score", table],
            lambda: client.post("score", json={"facts": facts.to_dict("records")}),
        ),
        "explain": (
            5,
            lambda: model.explain(**fact),
            ["explain", *fact.values()],
            lambda: client.get("explain", params=fact),
        ),
        "discover": asking("discover", "queue", 1, top=100),
        f"audit {sizes[model.graph.relations.find(audited)]:,} facts": asking(
            "audit", "audit", 1, relation=audited
        ),
        "evaluate": (1, model.evaluate, ["evaluate"], None),
        "export": (
            1,
            lambda: model.export(scratch / "a.parquet"),
            ["export", "-o", scratch / "b.parquet"],
            None,
        ),
        "report": (1, lambda: model.report(scratch / "a.html"), ["report", "-o", scratch / "b.html"], None),
        "add 100 entities": (1, lambda: model.add(new), ["add", "--facts", new], None),
    }


def crowd(model, client, clients=16):
    """Many clients ask at once, and each answer is compared with the API's."""
    asked = as_ids(model.graph, model.graph.test[: 10 * clients])[["head", "relation"]].to_dict("records")
    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        replies = list(pool.map(lambda query: client.get("predict", params=query), asked))
    rate = len(asked) / (time.perf_counter() - began)
    wrong = sum(
        reply.is_error or [row["id"] for row in reply.json()] != model.predict(**query)["id"].tolist()
        for query, reply in zip(asked, replies, strict=True)
    )
    print(f"{clients} clients: {rate:.0f} requests a second, {wrong} of {len(asked)} failed or differed")


def main(source, *wanted):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(source, Path(scratch, "model"))
        model = Completer.load(folder)
        with server(folder) as client:
            crowd(model, client)
            print("| Verb | API | Command | HTTP |\n|---|---:|---:|---:|")
            for name, (repeats, call, words, request) in verbs(model, client, Path(scratch)).items():
                if (wanted and words[0] not in wanted) or ("--text" in words and model.config.lm == "none"):
                    continue
                command = [*PDKGC, words[0], folder, *words[1:]]
                times = (
                    seconds(call, repeats),
                    seconds(
                        lambda command=command: subprocess.run(command, capture_output=True, check=True), 1
                    ),
                    request and seconds(lambda request=request: request().raise_for_status(), repeats),
                )
                print(f"| {name} |", *(f"{each:.3g} s |" if each else "|" for each in times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
