"""Named settings: the default recipe, the paper's model, its variants and its baselines."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    summary: str
    settings: dict[str, Any]

    def for_short_run(self) -> dict[str, Any]:
        return self.settings | (_SHORT_RUN if self.settings.get("prompts") else {})


_PAPER: dict[str, Any] = {
    "lm": "google-bert/bert-large-uncased",
    "text_layers": -1,
    "text_width": 0,
    "start": "learned",
    "dim": 200,
    "neighbours": 0,
    "learner": "paper",
    "independence": 0.1,
    "attention_dropout": 0.4,
    "dropout": 0.3,
    "prompts": True,
    "prompt_tokens": 10,
    "textual": "frozen",
    "kge": "conve",
    "label_smoothing": 0.1,
    "lr": 1e-4,
    "lr_decay": False,
    "weight_decay": 0.0,
    "batch": 64,
    "epochs": 200,
    "patience": 0,
    "time": 0,
    "candidates": 0,
    "hide_edges": False,
    "bilinear_rank": 0,
    "rerank": False,
}
_PLAIN_VECTORS = {"components": 1, "graph_layers": 0, "independence": 0.0}
# The paper gives no training settings for its baselines; these are usual ones, not tuned.
_QUICK = {"lr": 1e-3, "lr_decay": True, "answers": 8}
_NO_TEXT = _PAPER | _QUICK | {"lm": "none", "prompts": False, "textual": "none", "lr": 3e-3, "batch": 256}
# The paper's rate is made for hundreds of thousands of steps, and learns nothing in a few hundred.
SHORT_RUN_SECONDS = 3600
_SHORT_RUN = _QUICK | {"lr": 2e-3, "batch": 32}

PRESETS = {
    "default": Preset("Graph learner over text, ComplEx, evidence and a re-ranker; sizes itself", {}),
    "paper": Preset("PDKGC as published: disentangled prompts steer a frozen language model", _PAPER),
    "paper-no-disen": Preset("The paper's model on plain entity vectors", _PAPER | _PLAIN_VECTORS),
    "paper-no-tp": Preset("The paper's model without its textual predictor", _PAPER | {"textual": "none"}),
    "paper-single": Preset("The paper's model, prompting one component", _PAPER | {"single": True}),
    "csprom-kg": Preset(
        "Plain vectors as prompts, structural predictor only, with the LAR loss",
        _PAPER | _PLAIN_VECTORS | {"textual": "none", "lar": 0.1},
    ),
    "mem-kgc": Preset(
        "The hard prompt alone, with a learned entity classifier",
        _PAPER | _PLAIN_VECTORS | _QUICK | {"prompt_tokens": 0, "textual": "classifier", "kge": "none"},
    ),
    "disenkgat": Preset("The graph learner and ConvE, with no language model", _NO_TEXT),
    "transe": Preset("TransE alone", _NO_TEXT | _PLAIN_VECTORS | {"kge": "transe"}),
    "distmult": Preset("DistMult alone", _NO_TEXT | _PLAIN_VECTORS | {"kge": "distmult"}),
    "conve": Preset("ConvE alone", _NO_TEXT | _PLAIN_VECTORS),
}
