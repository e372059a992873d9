"""The report's charts, each an SVG data URI. They hold no text of the user's."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MUTED, LINE = "#626a80", "#e1e4ed"
COLOURS = {
    "final": "#4450c8",
    "textual": "#e69a3a",
    "structural": "#2ea58a",
    "bilinear": "#c76b9c",
    "frequency": "#b4bacb",
}
STAGE_COLOURS = {
    "network": COLOURS["structural"],
    "bilinear": COLOURS["bilinear"],
    "fusion": COLOURS["final"],
}


def learning_curves(history: list[dict[str, Any]]) -> str:
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    log = pd.DataFrame(history).reindex(columns=["stage", "seconds", "mrr", "loss"])
    for axes, (column, label) in zip(
        figure.subplots(1, 2), {"mrr": "Validation MRR", "loss": "Training loss"}.items(), strict=True
    ):
        for stage, rows in log.dropna(subset=column).groupby("stage", sort=False):
            axes.plot(rows["seconds"], rows[column], "o-", ms=4, color=STAGE_COLOURS[stage], label=stage)
        _dress(axes, "Seconds", label)
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=0)
    return _data_uri(figure)


def degree_bars(by_degree: dict[str, dict[str, dict[str, float]]]) -> str:
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    axes = figure.subplots()
    bands = list(by_degree.values())
    names = [name for name in COLOURS if name in bands[0]]
    width, places = 0.8 / len(names), np.arange(len(bands))
    for index, name in enumerate(names):
        offset = (index - (len(names) - 1) / 2) * width
        axes.bar(
            places + offset, [band[name]["mrr"] for band in bands], width, color=COLOURS[name], label=name
        )
    axes.set_xticks(places, list(by_degree))
    axes.set_ylim(0, 1)
    _dress(axes, "Training neighbours of the query's entity", "MRR")
    return _data_uri(figure)


def reliability_diagram(bins: pd.DataFrame) -> str:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    curve, counts = figure.subplots(1, 2)
    curve.plot([0, 1], [0, 1], "--", color=COLOURS["frequency"], label="perfect")
    curve.plot(bins["predicted"], bins["observed"], "o-", ms=5, color=COLOURS["final"], label="model")
    _dress(curve, "Predicted probability", "Share that is true")
    labels = [f"{predicted:.2f}" for predicted in bins["predicted"]]
    counts.bar(range(len(bins)), bins["facts"], tick_label=labels, color=COLOURS["final"])
    counts.set_yscale("symlog", linthresh=1)
    _dress(counts, "Predicted probability", "Facts in the bin")
    return _data_uri(figure)


def _dress(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set_xlabel(x_label, color=MUTED)
    axes.set_ylabel(y_label, color=MUTED)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(LINE)
    axes.tick_params(which="both", colors=MUTED, length=0, pad=6)
    axes.grid(axis="y", color=LINE)
    axes.set_axisbelow(True)
    if len(axes.get_legend_handles_labels()[0]) > 1:
        axes.legend(frameon=False, labelcolor=MUTED, ncols=5, loc="lower left", bbox_to_anchor=(0, 1))


def _data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
