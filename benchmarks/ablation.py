"""What each kind of evidence adds: cross-validated MRR of a model's predictors, fused again without it.

    python benchmarks/ablation.py MODEL [KIND ...]

Every row shares the model's trained predictors, and has no rehearsals. `nothing` leaves no evidence out.
"""

import dataclasses
import json
import math
import sys
import time

from pdkgc import Completer
from pdkgc.config import EVIDENCE_KINDS
from pdkgc.training.fit import Training
from pdkgc.training.run import Run


def fused_without(model, kinds):
    config = dataclasses.replace(model.config, without="" if kinds == "nothing" else kinds, rehearsals=0)
    parts = model._parts.on(model.graph, config)
    parts.reset_fusion()
    training = Training(parts, Run(time.monotonic()))
    training._mine_rules()
    training._fuse(math.inf, math.inf)
    return Completer(parts)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    trained = Completer.load(sys.argv[1])
    for left_out in sys.argv[2:] or ["nothing", *EVIDENCE_KINDS, ",".join(EVIDENCE_KINDS)]:
        result = fused_without(trained, left_out).evaluate("valid")
        figures = {name: round(result["predictors"][name]["mrr"], 4) for name in ("combined", "reranked")}
        print(json.dumps({"without": left_out, **figures}), flush=True)
