"""Draw test MRR against minutes, for pdkgc and PyKEEN.

    python benchmarks/plot_peer.py benchmarks/peer.csv docs/images/peer.svg

A row of the table is a line of `pykeen_peer.py`, or a whole run of `accuracy.py`.
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "pdkgc", "font.size": 9}
    graphs = pd.read_csv(sys.argv[1]).groupby("graph", sort=False)
    figure, axes = plt.subplots(1, len(graphs), figsize=(4 * len(graphs), 2.8), layout="constrained")
    for plot, (graph, points) in zip(figure.axes, graphs, strict=True):
        for tool, curve in points.groupby("tool", sort=False):
            plot.plot(curve["minutes"], curve["mrr"], "o-", markersize=4, label=tool)
        plot.set(title=graph, xlabel="Minutes on two cores", ylabel="Test MRR", xlim=0, ylim=(0, 0.85))
        plot.spines[["top", "right"]].set_visible(False)
        plot.legend(frameon=False, loc="lower right")
    figure.savefig(sys.argv[2], metadata={"Date": None})
