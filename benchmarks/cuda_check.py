"""Check CUDA against the CPU, and time a training step on each.

    python benchmarks/cuda_check.py GRAPH [--lm NAME] [--device cuda]

Without `--lm`, a randomly initialised BERT-large is built, so nothing is downloaded.
"""

import argparse
import string
import tempfile
import time

import numpy as np
import torch
from transformers import BertConfig, BertModel, BertTokenizer

import pdkgc
from pdkgc.adjacency import Adjacency
from pdkgc.hardware import Hardware
from pdkgc.parts import Parts
from pdkgc.text.language_model import LanguageModel
from pdkgc.training import sizing
from pdkgc.training.objectives import NetworkObjective


def random_bert_large(folder):
    pieces = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase + string.digits]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    shape = {
        "hidden_size": 1024,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
        "intermediate_size": 4096,
    }
    BertModel(BertConfig(vocab_size=len(words), **shape)).save_pretrained(folder)
    return folder


def gradient_and_seconds(graph, settings, device, precision):
    hardware = Hardware.choose(device, precision)
    config, info = sizing.resolve(pdkgc.Config.of(**settings), graph, hardware)
    torch.manual_seed(0)
    shape = (len(graph.entities), config.text_width or info.width)
    text = np.random.default_rng(0).standard_normal(shape, np.float32) / shape[1] ** 0.5
    parts = Parts(config, graph, LanguageModel(info, hardware), text, hardware)
    # Dropout stays off, since the devices draw different masks.
    objective = NetworkObjective(
        parts, Adjacency.of(graph.train, len(graph.entities), len(graph.relations))
    ).eval()
    for _ in range(2):
        began = time.perf_counter()
        objective.zero_grad()
        objective(objective.batches(0), 0, 1.0).backward()
        gradient = torch.cat(
            [p.grad.to_dense().flatten() for p in objective.parameters() if p.grad is not None]
        ).cpu()
    return gradient, time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("--lm")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    graph = pdkgc.read(arguments.graph)
    Hardware.choose(arguments.device)
    print("| Preset | Device | Precision | Gradient error | Step |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        lm = arguments.lm or random_bert_large(scratch)
        for preset in ("paper", "default"):
            expected = None
            for device, precision in (
                ("cpu", "fp32"),
                (arguments.device, "fp32"),
                (arguments.device, "bf16"),
            ):
                gradient, seconds = gradient_and_seconds(
                    graph, {"preset": preset, "lm": lm}, device, precision
                )
                expected = gradient if expected is None else expected
                error = float((gradient - expected).norm() / expected.norm())
                print(f"| {preset} | {device} | {precision} | {error:.1e} | {seconds:.3f} s |", flush=True)
                if precision == "fp32" and not error < 1e-2:
                    raise SystemExit(f"{device} disagrees with the CPU")


if __name__ == "__main__":
    main()
