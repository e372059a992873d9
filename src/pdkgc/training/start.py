"""The parts that a run starts from: new ones over encoded text, or those of a saved model."""

import dataclasses
import math
import re
import tempfile
from collections.abc import Iterator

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
_MAPPED_FROM = sizing.LARGE


def _encoded_shards(lm: LanguageModel, texts: list[str], config: Config, run: Run) -> Iterator[np.ndarray]:
    """In order. Each process encodes one shard of a round, and all of them get every one."""
    world, began = run.world, run.now()
    for start in range(0, len(texts), world.size * vectors.SHARD):
        run.report("step", stage="text", done=start / len(texts), elapsed=run.now() - began)
        if world.agree(run.now() > run.limit) and start:
            raise PdkgcError(
                f"the time ran out while {lm.info.name} read the text; raise --time or choose a smaller --lm"
            )
        mine = texts[start + world.rank * vectors.SHARD : start + (world.rank + 1) * vectors.SHARD]
        shards = world.gather(vectors.encode_cached(lm, mine, config) if mine else None)
        yield from (shard for shard in shards if shard is not None)


def _stacked(shards: Iterator[np.ndarray], count: int, run: Run) -> np.ndarray:
    """One table of `count` rows. A large one is mapped from a nameless file, so a kill leaves no trace."""
    if count < _MAPPED_FROM:
        return np.concatenate(list(shards))
    # The model's folder is on a disk, where the system's temporary one may be in memory.
    with tempfile.TemporaryFile(dir=run.folder if run.world.rank == 0 else None) as file:
        for shard in shards:
            file.write(shard.tobytes())
        file.flush()
        return np.memmap(file, shard.dtype, "c", shape=(count, shard.shape[1]))


def _text_vectors(
    lm: LanguageModel, graph: Graph, config: Config, projection: TextProjection, run: Run
) -> np.ndarray:
    count = len(graph.entities)
    encoded = _stacked(_encoded_shards(lm, graph.entities.texts(), config, run), count, run)
    projection.fit(encoded[:: count // _PROJECTION_SAMPLE + 1])
    return _stacked(
        map(projection, np.split(encoded, range(vectors.SHARD, count, vectors.SHARD))), count, run
    )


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
    hardware.seed(config.seed)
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
    parts.hardware.seed(config.seed)
    if parts.bilinear:  # a zero row gets no gradient through a product of zeros
        table = parts.bilinear.entities.weight.data
        table += 1e-3 * torch.randn_like(table) * ~table.any(1, keepdim=True)
    parts.reset_fusion()
    return parts
