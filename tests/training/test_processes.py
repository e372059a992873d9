import os
import subprocess
import sys
from pathlib import Path

import torch
from training.two_processes import gradients_and_metrics

from pdkgc import Completer


def test_two_processes_match_one_and_finish_a_run(bert, tmp_path):
    here = Path(__file__).parent
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {
        "PYTHONPATH": str(here.parent),
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    }
    subprocess.run(
        [*launch, *loopback, here / "two_processes.py", bert, tmp_path],
        env=environment,
        check=True,
        timeout=300,
    )
    torch.testing.assert_close(
        torch.load(tmp_path / "found.pt"), gradients_and_metrics(bert), rtol=1e-4, atol=1e-5
    )
    assert Completer.load(tmp_path / "model").evaluate()["mrr"] > 0.5
