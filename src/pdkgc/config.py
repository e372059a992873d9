"""Every setting, its default and its limits. A setting left at None is sized from the graph and machine."""

import dataclasses
import difflib
import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from pdkgc.errors import PdkgcError
from pdkgc.presets import PRESETS, SHORT_RUN_SECONDS

EVIDENCE_KINDS = ("paths", "direct", "mentions", "patterns", "likeness", "neighbours", "reverse")
_PAPER_SYMBOLS = {
    "K": "components",
    "n": "prompt_tokens",
    "d": "dim",
    "lambda": "independence",
    "λ": "independence",
}


def _setting(default: Any, meaning: str, low: float = 0, high: float = math.inf) -> Any:
    return dataclasses.field(default=default, metadata={"meaning": meaning, "range": (low, high)})


@dataclass(frozen=True)
class Config:
    preset: str = _setting("default", "The named settings that the others change")
    seed: int = _setting(0, "Seed of the split, the weights and the batches", high=2**32 - 1)
    device: str = _setting("auto", "cpu, cuda or cuda:N; auto takes CUDA where present")
    precision: Literal["auto", "fp32", "bf16"] = _setting("auto", "auto takes bf16 where it is native")

    time: float = _setting(None, "Limit on the whole run: seconds, or 90s, 15m, 1h30m; 0 for none")
    epochs: int = _setting(None, "Most passes over the training facts, for each stage", 1)
    patience: int = _setting(3, "Validations 1% below the best that end a stage; 0 for no limit")
    lr: float = _setting(2e-3, "Learning rate of the network", 1e-9, 10)
    lr_decay: bool = _setting(True, "Let the learning rate fall to zero over the stage")
    weight_decay: float = _setting(0.05, "Decoupled weight decay", high=10)
    batch: int = _setting(None, "Queries in a step, over all processes", 1, 2**20)
    answers: int = _setting(1, "Answers of one query that share a row of scores", 1, 1024)
    candidates: int = _setting(2048, "Entities sampled in a step, beside the batch's own; 0 for all")
    hide_edges: bool = _setting(True, "Hide a batch's facts from the graph and mask other known answers")
    label_smoothing: float = _setting(0.0, "Probability spread over the other candidates", high=0.9)
    dropout: float = _setting(0.1, "Dropout on components and inside the predictors", high=0.9)

    lm: str = _setting(None, "Language model: a Hugging Face name or a folder; none to ignore text")
    text_tokens: int = _setting(72, "Tokens of text that the language model reads", 16, 384)
    text_layers: int = _setting(None, "Layers that make the text vectors; -1 for all", -1)
    text_width: int = _setting(None, "Principal axes kept of the text vectors; 0 leaves them raw", high=4096)

    start: Literal["learned", "text", "both"] = _setting(None, "Source of the entities' start vectors")
    dim: int = _setting(None, "Width of a component (the paper's d)", 2, 4096)
    components: int = _setting(2, "Components of an entity (K)", 1, 32)
    graph_layers: int = _setting(1, "Layers of the graph learner", high=4)
    neighbours: int = _setting(None, "Neighbours sampled for an entity in training; 0 for all")
    learner: Literal["paper", "residual"] = _setting("residual", "Batch norm and tanh, or a self term")
    attention_dropout: float = _setting(0.1, "Dropout on the attention over neighbours", high=0.9)
    independence: float = _setting(0.0, "Weight of the bound on shared information (lambda)")

    prompts: bool = _setting(False, "Run the language model on every query")
    prompt_tokens: int = _setting(1, "Tokens for each component in each layer (n)", high=64)
    prompted_layers: int = _setting(0, "Top layers that are prompted; 0 for all")
    prompt_warmup: float = _setting(0.0, "Share of training that runs without prompts", high=0.95)
    single: bool = _setting(False, "Prompt only the component closest to the relation")
    trained_layers: int = _setting(0, "Top layers of the language model that train")

    textual: Literal["none", "frozen", "classifier", "cosine"] = _setting("cosine", "Textual predictor")
    kge: Literal["none", "conve", "distmult", "transe", "cosine"] = _setting("cosine", "Structural predictor")
    hidden: int = _setting(None, "Width of the cosine predictors' query MLP", 2, 16384)
    lar: float = _setting(0.0, "Weight of the margin loss against entities with similar text")

    bilinear_rank: int = _setting(None, "Rank of the ComplEx predictor; 0 for none", high=4096)
    bilinear_share: float = _setting(0.65, "Its share of the training time", 0.05, 0.95)
    bilinear_penalty: float = _setting(None, "Its N3 penalty")
    bilinear_relations: float = _setting(None, "Weight of its relation-prediction loss")

    rerank: bool = _setting(True, "Gather evidence and fit the re-ranker")
    rehearsals: int = _setting(None, "Most further splits trained in spare time, to teach it", high=10)
    shortlist: int = _setting(100, "Candidates that the re-ranker orders", 2, 2000)
    path_length: int = _setting(4, "Longest path; shortened where walks grow too many", 1, 4)
    without: str = _setting("", "Evidence to leave out, with commas: " + ", ".join(EVIDENCE_KINDS))

    def __post_init__(self) -> None:
        cosine = {self.textual, self.kge} - {"none"} == {"cosine"}
        conflicts = {
            "textual and kge cannot both be none": self.textual == self.kge == "none",
            f"textual={self.textual} needs prompts=true": (
                self.textual in ("frozen", "classifier") and not self.prompts
            ),
            "prompt_warmup needs cosine predictors": self.prompt_warmup > 0 and not cosine,
            "single needs prompts and no cosine predictor": (
                self.single and (not self.prompts or "cosine" in (self.textual, self.kge))
            ),
            "prompted_layers needs prompt_tokens of 1 or more": (
                self.prompted_layers > 0 and self.prompt_tokens == 0
            ),
            "trained_layers needs prompts=true and prompted_layers=0": (
                self.trained_layers > 0 and (not self.prompts or self.prompted_layers > 0)
            ),
            "prompts, lar and a start from text need a language model, but lm is none": (
                self.lm == "none" and (self.prompts or self.lar > 0 or self.start in ("text", "both"))
            ),
            "rehearsals need rerank=true and trained_layers=0": (
                bool(self.rehearsals) and (not self.rerank or self.trained_layers > 0)
            ),
            f"without takes {', '.join(EVIDENCE_KINDS)}; got {self.without!r}": (
                not self.left_out <= set(EVIDENCE_KINDS)
            ),
        }
        for message, found in conflicts.items():
            if found:
                raise PdkgcError(message)

    @property
    def left_out(self) -> set[str]:
        return set(self.without.replace(",", " ").split())

    @classmethod
    def of(cls, **settings: Any) -> "Config":
        """The preset named in `settings`, changed by the others. Values may be strings; None is not set."""
        given = canonical(settings)
        preset = given.get("preset", "default")
        if not isinstance(preset, str) or preset not in PRESETS:
            raise PdkgcError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
        short = 0 < seconds(given.get("time", 0)) < SHORT_RUN_SECONDS and "lr" not in given
        return cls.restored((PRESETS[preset].for_short_run() if short else PRESETS[preset].settings) | given)

    @classmethod
    def restored(cls, settings: Mapping[str, Any]) -> "Config":
        """Exactly these settings, checked, with no preset under them."""
        return cls(**{key: _checked(key, value) for key, value in canonical(settings).items()})

    def continued(self, settings: Mapping[str, Any]) -> "Config":
        """For more training of a saved model: its settings, with a new budget and any changes."""
        given = canonical(settings)
        for key in ("preset", "lm", "text_tokens", "text_layers", "text_width"):
            if key in given and not str(getattr(self, key)).endswith(str(given[key])):
                raise PdkgcError(f"{key} cannot change when training goes on from a saved model")
        fixed = {"preset": self.preset, "lm": self.lm}
        budget = {"time": None, "epochs": None, "rehearsals": 0}
        return self.restored(dataclasses.asdict(self) | budget | given | fixed)


_TYPES = get_type_hints(Config)
_FIELDS = {field.name: field for field in dataclasses.fields(Config)}


def canonical(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that have a value, under their own names."""
    return {_known_key(key): value for key, value in settings.items() if value is not None}


def describe_settings() -> list[tuple[str, str, str]]:
    """Each setting's name, default and meaning."""
    rows = []
    for name, field in _FIELDS.items():
        choices = f" ({', '.join(get_args(_TYPES[name]))})" if get_origin(_TYPES[name]) is Literal else ""
        default = "sized" if field.default is None else str(field.default).lower()
        rows.append((name, default, field.metadata["meaning"] + choices))
    return rows


def _known_key(key: str) -> str:
    key = _PAPER_SYMBOLS.get(key, key).replace("-", "_")
    if key not in _FIELDS:
        near = difflib.get_close_matches(key, _FIELDS, n=3)
        hint = f"did you mean {' or '.join(near)}?" if near else "`pdkgc presets --settings` lists them"
        raise PdkgcError(f"unknown setting {key!r}; {hint}")
    return key


def _checked(key: str, value: Any) -> Any:
    kind = _TYPES[key]
    if key == "time":
        return seconds(value)
    if kind is str:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if kind is bool or get_origin(kind) is Literal:
        choices = {"true": True, "false": False} if kind is bool else {name: name for name in get_args(kind)}
        if str(value).lower() not in choices:
            raise PdkgcError(f"{key} must be one of {', '.join(choices)}; got {value!r}")
        return choices[str(value).lower()]
    low, high = _FIELDS[key].metadata["range"]
    try:
        number = kind(str(value))
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and low <= number <= high):
        limits = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
        raise PdkgcError(f"{key} must be a {'whole ' if kind is int else ''}number {limits}; got {value!r}")
    return number


def seconds(duration: str | float) -> float:
    """Seconds in `90`, `90s`, `15m` or `1h30m`."""
    number = r"(\d+(?:\.\d+)?)"
    pattern = rf"(?:{number}h)?(?:{number}m(?:in)?)?(?:{number}s?)?"
    match = re.fullmatch(pattern, str(duration).lower().replace(" ", "")[:40])
    if not match or not any(match.groups()):
        raise PdkgcError(f"time must look like 90s, 15m or 1h30m; got {duration!r}")
    return sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True))


def read_settings(path: str | Path) -> Mapping[str, Any]:
    """The `key = value` lines of a TOML file."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise PdkgcError(f"cannot read the settings in {path}: {error}") from error
