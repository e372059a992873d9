"""The parts that a run starts from: new ones over encoded text, or those of a saved model."""

import dataclasses
import math
import re

import numpy as np
import torch

from pdkgc.config import Config
from pdkgc.errors import PdkgcError
from pdkgc.graph import Graph
from pdkgc.hardware import Hardware
from pdkgc.parts import Parts
from pdkgc.text import vectors
from pdkgc.text.language_model import LanguageModel
from pdkgc.text.vectors import TextProjection
from pdkgc.training import sizing
from pdkgc.training.run import Run

_PROJECTION_SAMPLE = 30_000


def _text_vectors(
    lm: LanguageModel, graph: Graph, config: Config, projection: TextProjection, run: Run
) -> np.ndarray:
    texts = graph.entities.texts()
    starts, world = range(0, len(texts), vectors.SHARD), run.world
    shards, began = [], run.now()
    for round_start in range(0, len(starts), world.size):
        run.report("step", stage="text", done=round_start / len(starts), elapsed=run.now() - began)
        if world.agree(run.now() > run.limit) and round_start:
            raise PdkgcError(
                f"the time ran out while {lm.info.name} read the text; raise --time or choose a smaller --lm"
            )
        rows = slice(
            (round_start + world.rank) * vectors.SHARD, (round_start + world.rank + 1) * vectors.SHARD
        )
        mine_now = vectors.encode_cached(lm, texts[rows], config) if texts[rows] else None
        shards += [shard for shard in world.gather(mine_now) if shard is not None]
    projection.fit(np.concatenate([shard[:: len(texts) // _PROJECTION_SAMPLE + 1] for shard in shards]))
    text = np.empty((len(texts), config.text_width or lm.info.width), np.float32)
    for start, shard in zip(starts, shards, strict=True):
        text[start : start + len(shard)] = projection(shard)
    return text


def new_parts(graph: Graph, config: Config, hardware: Hardware, run: Run) -> Parts:
    config, info = sizing.resolve(config, graph, hardware)
    config = run.world.agree(config)
    run.limit = config.time or math.inf
    run.report("plan", config=config, precision=str(hardware.dtype), device=str(hardware.device))
    if info and graph.language() != "en" and not re.search("multilingual|xlm", info.name.lower()):
        run.report(
            "note", text=f"the text is not English; if {info.name} cannot read it, choose another with --lm"
        )
    lm = LanguageModel(info, hardware) if info else None
    projection = TextProjection(info.width if info else 0, config.text_width)
    if lm and (config.start != "learned" or config.textual in ("frozen", "cosine") or config.lar):
        text = _text_vectors(lm, graph, config, projection, run)
    else:
        text = np.zeros((len(graph.entities), 0), np.float32)
    if lm and not config.prompts:
        lm = LanguageModel(lm.info, hardware)  # lets go of the weights
    torch.manual_seed(config.seed)
    parts = Parts(config, graph, lm, text, hardware)
    parts.projection = projection
    return parts


def continued_parts(earlier: Parts, graph: Graph, config: Config, run: Run) -> Parts:
    config = dataclasses.replace(
        config, time=config.time or (0.0 if config.epochs else sizing.usual_time(graph))
    )
    run.limit, run.warm = config.time or math.inf, True
    try:
        parts = earlier.on(graph, config)
    except (RuntimeError, KeyError) as error:
        raise PdkgcError(
            "these settings change the model's shape, so it cannot go on from a saved one"
        ) from error
    torch.manual_seed(config.seed)
    if parts.bilinear:  # a zero row gets no gradient through a product of zeros
        table = parts.bilinear.entities.weight.data
        table += 1e-3 * torch.randn_like(table) * ~table.any(1, keepdim=True)
    parts.reset_fusion()
    return parts
