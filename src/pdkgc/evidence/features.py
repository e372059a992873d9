"""The columns that describe a candidate to the re-ranker. Their order is part of the saved format."""

import numpy as np

from pdkgc.evidence import likeness, mentions, paths, patterns

PREDICTORS = ("textual", "structural", "bilinear")
SPACES = ("text", "words", "openings", "letters", "bilinear", "traits")
NEIGHBOUR_SPACES = ("text", "words", "letters")
GROUPS = {
    "first": ("score", "below best", "place", "best", "name", "within name"),
    **dict.fromkeys(PREDICTORS, ("score", "below best")),
    "counts": (
        *(
            "answers",
            "holders",
            "own holders",
            "own answers",
            "degree",
            "candidate degree",
            "gap",
            "candidate gap",
        ),
        *("no answers", "no holders", "no edges", "no candidate edges", "self", "no vector"),
    ),
    "paths": paths.FEATURES,
    "patterns": tuple(f"{side} {name}" for side in ("known", "candidate") for name in patterns.FEATURES),
    "mentions": mentions.FEATURES,
    "likeness": tuple(f"{space} {name}" for space in SPACES for name in likeness.FEATURES),
    "neighbours": (
        *(f"{space} {name}" for space in NEIGHBOUR_SPACES for name in likeness.FEATURES[1:]),
        *("best answer", "best holder", "best other"),
    ),
    "reverse": ("score", "raw"),
}
NAMES = [f"{group}: {name}" for group, names in GROUPS.items() for name in names]
_stops = np.cumsum([len(names) for names in GROUPS.values()]).tolist()
COLUMNS = {group: slice(stop - len(GROUPS[group]), stop) for group, stop in zip(GROUPS, _stops, strict=True)}
FIRST_SCORE, BEST_RULE, DIRECT_RULE = map(NAMES.index, ("first: score", "paths: best", "paths: best 1"))
