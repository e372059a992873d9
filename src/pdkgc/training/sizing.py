"""Settings that follow from the graph and the machine, never from a data set's name."""

import dataclasses
import math
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from pdkgc.config import Config
from pdkgc.graph import Graph
from pdkgc.hardware import Hardware
from pdkgc.text.language_model import LanguageModel, LanguageModelInfo, locate

Share = Callable[[LanguageModelInfo | None], float]

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
STRONG_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_STRONG_SHAPE = (768, 12)
_DENSE = 5  # training facts for each entity
LARGE = 200_000  # entities; above it, vectors are narrower and text tables are mapped from disk
_ENCODING_SHARE = 0.36  # of the time
_SAMPLE = 2000
_LETTERS_A_TOKEN = 5  # in plain English


def is_dense(graph: Graph) -> bool:
    return len(graph.train) >= _DENSE * int(np.count_nonzero(np.bincount(graph.train[:, ::2].ravel())))


def usual_time(graph: Graph) -> float:
    """Two minutes for 1,600 facts, a quarter of an hour for 90,000, and an hour at most."""
    return float(np.clip(round(3 * math.sqrt(len(graph.train))), 60, 3600))


def _has_words(texts: list[str]) -> bool:
    """Whether the text tells entities apart: ids like Q42 or gene_17 do not."""
    wordings = {" ".join(re.findall(r"\b[^\W\d_]{2,}\b", text[:200])) for text in texts}
    return len(wordings) > max(1, len(texts) / 20)


def _affordable_share(
    texts: list[str],
    count: int,
    config: Config,
    hardware: Hardware,
    seconds: float,
    lm: LanguageModelInfo | None,
) -> float:
    """How much of `lm` can read `count` such texts in its share of the time; None guesses for the strong one.

    Only the tokenizer knows the cost: Chinese, codes and rare names take several times the tokens of prose.
    """
    limit = config.text_tokens - 2
    if lm:
        lengths = [len(ids) for ids in LanguageModel(lm, hardware).tokenize(texts, limit)]
    else:
        lengths = [min(len(text) // _LETTERS_A_TOKEN, limit) for text in texts]
    width, depth = (lm.width, lm.depth) if lm else _STRONG_SHAPE
    operations = count * (np.mean(lengths) + 2) * 24 * width**2 * depth
    return float(_ENCODING_SHARE * seconds * hardware.flops / operations)


def _choose_encoder(graph: Graph, texts: list[str], config: Config, seconds: float, share: Share) -> str:
    if not (_has_words(texts) or config.prompts or config.lar or config.start in ("text", "both")):
        return "none"
    if graph.language() != "en":
        return MULTILINGUAL_ENCODER
    # A short run should not start with the larger download.
    hopeful = seconds >= 180 and not config.prompts and share(None) >= 1
    return STRONG_ENCODER if hopeful and share(locate(STRONG_ENCODER)) >= 1 else SMALL_ENCODER


def resolve(config: Config, graph: Graph, hardware: Hardware) -> tuple[Config, LanguageModelInfo | None]:
    """`config` with every open setting filled in, and its language model pinned."""
    seconds = config.time or usual_time(graph)
    count, dense = len(graph.entities), is_dense(graph)
    sample = slice(None, None, max(1, count // _SAMPLE))
    texts = graph.entities.texts(sample)
    share = cache(partial(_affordable_share, texts, count, config, hardware, seconds))
    name = config.lm or _choose_encoder(graph, texts, config, seconds, share)
    lm = None if name == "none" else locate(name)
    large = count > LARGE
    described = lm is not None and np.mean([bool(text) for text in graph.entities.descriptions[sample]]) > 0.5
    free_vectors = dense or not described
    sized: dict[str, Any] = {
        "time": 0.0 if config.epochs else seconds,
        "batch": int(np.clip(len(graph.train) // 20, 16, 512)),
        "start": "learned" if not lm else "both" if free_vectors else "text",
        "dim": 64 if large else 200,
        "hidden": 512 if large else 1024,
        "neighbours": 8 if dense or large else 16,
        "bilinear_rank": int(np.clip(2e7 // count, 32, 500)) if free_vectors else 0,
        # More relations leave fewer facts to each, so ComplEx needs holding back more.
        "bilinear_penalty": float(np.clip(len(graph.relations) / 6000, 0.0125, 0.04)),
        "bilinear_relations": float(np.clip(len(graph.relations) / 200, 0.2, 1.0)),
        "text_width": min(128 if large else 384, lm.width) if lm else 0,
        "text_layers": -1,
        "rehearsals": 0 if config.epochs or config.prompts or not config.rerank else 4,
    }
    if lm and config.text_layers is None and (config.time or not config.epochs):
        sized["text_layers"] = int(share(lm) * lm.depth) if share(lm) < 1 else -1
    sized = {key: value for key, value in sized.items() if getattr(config, key) is None}
    if not lm:
        sized |= {"text_width": 0} | ({"textual": "none"} if config.textual == "cosine" else {})
    return dataclasses.replace(config, **sized, lm=lm.name if lm else "none"), lm


def spare_queries(config: Config, graph: Graph) -> float:
    """Queries that validation, or calibration, may score. With prompts they would outweigh a short run."""
    if not (config.prompts and config.epochs):
        return math.inf
    return config.epochs * 2 * len(graph.train) / config.answers / 4


def most_steps(config: Config, graph: Graph, stage: str, steps_per_epoch: int) -> int:
    """Beyond this a stage gains nothing on validation data, whatever time is left."""
    if config.epochs:
        return config.epochs * steps_per_epoch
    epochs = 24 if stage == "bilinear" else 3 if is_dense(graph) else 20
    return max(epochs * steps_per_epoch, 300)
