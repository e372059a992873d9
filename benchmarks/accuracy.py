"""Train through the command line, then print the test metrics, the time and the peak memory.

    python benchmarks/accuracy.py GRAPH -o MODEL [--cold] [any option of `pdkgc train`]

`--cold` gives the run empty text and numba caches. The language model is taken as downloaded.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time


def main():
    options = [word for word in sys.argv[1:] if word != "--cold"]
    with tempfile.TemporaryDirectory() as empty:
        caches = {"PDKGC_CACHE": empty, "NUMBA_CACHE_DIR": empty} if "--cold" in sys.argv else {}
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "pdkgc", "train", *options], env=os.environ | caches, check=True
        )
        training = time.perf_counter() - began
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9

    began = time.perf_counter()
    from pdkgc import Completer
    from pdkgc.inference.assessment import summarise

    model = Completer.load(options[options.index("-o") + 1])
    result = summarise(model.ranks("test"))
    figures = {key: round(value, 4) for key, value in result.items() if key != "predictors"}
    figures["predictors"] = {name: round(each["mrr"], 4) for name, each in result["predictors"].items()}
    costs = {
        "train s": round(training),
        "GB": round(memory, 1),
        "evaluate s": round(time.perf_counter() - began),
    }
    print(json.dumps({"command": " ".join(sys.argv[1:]), "lm": model.config.lm, **costs, **figures}))


if __name__ == "__main__":
    main()
