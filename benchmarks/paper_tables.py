"""Rerun one comparison of the paper, for the rows that share PDKGC's parts.

    python benchmarks/paper_tables.py table2|table3|table4|table5|table6b|figure3 [--small GRAPH]

At full scale each row is the paper's setting on the paper's graph, and wants a GPU for hours. `--small` runs
every row on one graph with all-MiniLM-L6-v2, for equal steps. Tables share the models in `--runs`.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

from pdkgc import Completer
from pdkgc.presets import PRESETS

ROWS = {
    "TransE": {"preset": "transe"},
    "DistMult": {"preset": "distmult"},
    "ConvE": {"preset": "conve"},
    "DisenKGAT": {"preset": "disenkgat"},
    "MEM-KGC frozen": {"preset": "mem-kgc"},
    "MEM-KGC fine-tuned": {"preset": "mem-kgc", "trained_layers": 24, "lr": 5e-5},
    "CSProm-KG": {"preset": "csprom-kg"},
    "CSProm-KG non-LAR": {"preset": "csprom-kg", "lar": 0},
    "CSProm-KG TransE": {"preset": "csprom-kg", "kge": "transe"},
    "CSProm-KG DistMult": {"preset": "csprom-kg", "kge": "distmult"},
    "CSProm-KG base": {"preset": "csprom-kg", "lm": "google-bert/bert-base-uncased"},
    "PDKGC": {"preset": "paper"},
    "PDKGC base": {"preset": "paper", "lm": "google-bert/bert-base-uncased"},
    "PDKGC RoBERTa": {"preset": "paper", "lm": "FacebookAI/roberta-large"},
    "PDKGC no Disen": {"preset": "paper-no-disen"},
    "PDKGC no TP": {"preset": "paper-no-tp"},
    "PDKGC single": {"preset": "paper-single"},
    "PDKGC TransE": {"preset": "paper", "kge": "transe"},
    "PDKGC DistMult": {"preset": "paper", "kge": "distmult"},
}
NAMES = list(ROWS)
TABLES = {
    "table2": (["wn18rr", "fb15k-237"], [*NAMES[:8], "PDKGC", "PDKGC RoBERTa"]),
    "table3": (
        ["codex-l"],
        ["TransE", "ConvE", "DisenKGAT", "MEM-KGC fine-tuned", "CSProm-KG non-LAR", "PDKGC"],
    ),
    "table4": (
        ["wn18rr", "fb15k-237"],
        ["DisenKGAT", "MEM-KGC fine-tuned", "CSProm-KG non-LAR", "PDKGC", *NAMES[14:17]],
    ),
    "table5": (["wn18rr"], [*NAMES[:3], *NAMES[8:10], "CSProm-KG", *NAMES[17:], "PDKGC"]),
    "table6b": (["wn18rr"], ["CSProm-KG base", "CSProm-KG", "PDKGC base", "PDKGC", "PDKGC RoBERTa"]),
    "figure3": (["wn18rr", "fb15k-237"], ["CSProm-KG non-LAR", "PDKGC no Disen", "PDKGC single", "PDKGC"]),
}
PAPER_SCALE = {"wn18rr": (2, 200), "fb15k-237": (4, 80), "codex-l": (4, 80)}  # components and epochs
SMALL = {"epochs": 1, "batch": 64, "answers": 32, "lr": 2e-3, "lr_decay": True, "text_tokens": 32}
DEGREES = [-1, 0, 5, 10, 20, 50, 100, float("inf")]


def trained(graph, row, arguments):
    settings = dict(ROWS[row])
    preset = PRESETS[settings["preset"]].settings
    if arguments.small:
        settings |= SMALL | ({"lm": "all-MiniLM-L6-v2"} if preset["prompts"] else {})
        settings |= {"trained_layers": 6, "lr": 5e-4} if "trained_layers" in settings else {}
    else:
        components, epochs = PAPER_SCALE[graph]
        settings |= {"epochs": epochs} | ({} if "components" in preset else {"components": components})
    folder = arguments.runs / ("small" if arguments.small else "full") / Path(graph).name / row
    return (
        Completer.load(folder)
        if (folder / "model.json").exists()
        else Completer.fit(graph, output=folder, **settings)
    )


def accuracy(model):
    result = model.evaluate()
    figures = dict.fromkeys(["[T]", "[S]", "[C]"], float("nan"))
    figures |= {f"[{name[0].upper()}]": each["mrr"] for name, each in result["predictors"].items()}
    return figures | {name: result[name] for name in ("hits@1", "hits@3", "hits@10")}


def cost(model):
    began = time.perf_counter()
    model.evaluate()
    first, last = model.history[0], model.history[-1]
    trainable = sum(parameter.numel() for parameter in model._parts.network.parameters())
    frozen = sum(parameter.numel() for parameter in model._parts.lm.module.parameters())
    return {
        "total M": (trainable + frozen) / 1e6,
        "trainable M": trainable / 1e6,
        "s an epoch": (last["seconds"] - first["seconds"]) / (last["epoch"] - first["epoch"]),
        "s to evaluate": time.perf_counter() - began,
    }


def by_degree(model):
    table = model.ranks()
    return (
        (1 / table["rank"])
        .groupby(pd.cut(table["degree"], DEGREES), observed=True)
        .mean()
        .rename(str)
        .to_dict()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--small", metavar="GRAPH")
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    arguments = parser.parse_args()
    graphs, rows = TABLES[arguments.table]
    measure = {"table6b": cost, "figure3": by_degree}.get(arguments.table, accuracy)
    rows = [row for row in rows if not (arguments.small and "lm" in ROWS[row])]
    for graph in [arguments.small] if arguments.small else graphs:
        table = pd.DataFrame({row: measure(trained(graph, row, arguments)) for row in rows}).T
        print(graph, table.round(3).to_string(na_rep=""), sep="\n")


if __name__ == "__main__":
    main()
