"""Write a graph with skewed degrees, hubs, text and planted rules: about five facts for each entity.

    python benchmarks/generate.py FOLDER --entities 1000000

Items lie in places, and places in regions. Planted, each holding nine times in ten:
`in_region` = `in_place` then `place_of`, and `made_by` = `variant_of` then `made_by`. `linked_to` is noise.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

SYLLABLES = np.array([first + second for first in "bdfgklmnprstvz" for second in "aeiou"], object)


def generate(folder, count, seed=0):
    rng = np.random.default_rng(seed)
    sizes = {"region": count // 2000 + 3, "place": count // 50, "maker": count // 50}
    sizes["item"] = count - sum(sizes.values())
    ids = dict(zip(sizes, np.split(np.arange(count), np.cumsum(list(sizes.values()))[:-1]), strict=True))
    items = ids["item"]

    def skewed(kind, size):
        return ids[kind][(len(ids[kind]) * rng.random(size) ** 3).astype(int)]

    def mostly(values, kind):
        return np.where(rng.random(len(values)) < 0.9, values, skewed(kind, len(values)))

    region = np.zeros(count, int)
    region[ids["place"]] = skewed("region", sizes["place"])
    place, maker = skewed("place", len(items)), skewed("maker", len(items))
    half = len(items) // 2
    original = rng.integers(half, size=len(items) - half)
    maker[half:] = mostly(maker[original], "maker")
    linking = rng.choice(items, int(1.7 * len(items)))
    facts = {
        "place_of": (ids["place"], region[ids["place"]]),
        "in_place": (items, place),
        "in_region": (items, mostly(region[place], "region")),
        "made_by": (items, maker),
        "variant_of": (items[half:], items[original]),
        "linked_to": (linking, skewed("item", len(linking))),
    }
    names = SYLLABLES[rng.integers(len(SYLLABLES), size=(count, 4))].sum(1)
    descriptions = np.repeat([f"a {kind}" for kind in sizes], list(sizes.values())).astype(object)
    descriptions[items] += np.where(rng.random(len(items)) < 0.5, " from " + names[place], "")
    folder.mkdir(parents=True, exist_ok=True)
    tables = [
        pd.DataFrame({"head": heads, "relation": name, "tail": tails})
        for name, (heads, tails) in facts.items()
    ]
    pd.concat(tables).to_csv(folder / "edges.tsv", sep="\t", index=False)
    nodes = pd.DataFrame({"id": np.arange(count), "name": names, "description": descriptions})
    nodes.to_csv(folder / "nodes.tsv", sep="\t", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--entities", type=int, default=10_000)
    arguments = parser.parse_args()
    generate(arguments.folder, arguments.entities)
