"""The part of the graph that the learner reads to encode some entities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pdkgc.adjacency import Adjacency, expand
from pdkgc.hardware import common_size

# (position among the encoded entities, edge) -> whether the edge is hidden
EdgeFilter = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Block(NamedTuple):
    """One layer's edges. The layer's outputs are the first `outputs` of its inputs."""

    outputs: int
    rows: Tensor  # [3, edges + outputs]: receiver, relation, sender; the self loops come last
    edges: np.ndarray  # the edges' places in the adjacency


class Subgraph(NamedTuple):
    entities: Tensor  # whose start vectors are read; the encoded ones come first
    blocks: list[Block]

    @classmethod
    def around(
        cls,
        graph: Adjacency,
        entities: np.ndarray,
        layers: int,
        limit: int,
        device: torch.device,
        rng: np.random.Generator | None = None,
        hide: EdgeFilter | None = None,
    ) -> "Subgraph":
        blocks: list[Block] = []
        for _ in range(layers):
            receivers, edges = expand(graph.offsets[entities], graph.offsets[entities + 1], limit, rng)
            if hide:
                visible = ~hide(receivers, edges)
                receivers, edges = receivers[visible], edges[visible]
            own = np.arange(len(entities))
            entities, senders = _appended(entities, graph.target[edges])
            loops = np.stack([own, np.full(len(own), graph.relation_count), own])
            rows = np.concatenate([np.stack([receivers, graph.relation[edges], senders]), loops], axis=1)
            blocks.insert(0, Block(len(own), torch.from_numpy(rows).to(device), edges))
        if blocks:  # no edge reads these repeats
            entities = np.resize(entities, common_size(len(entities)))
        return cls(torch.from_numpy(entities).to(device), blocks)


def _appended(entities: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`entities` followed by the wanted ones that it lacks, and each wanted one's place in that.

    They come in the order that they are wanted in, so a pass over the edges reads memory in order.
    """
    codes, distinct = pd.factorize(np.concatenate([entities, wanted]))
    firsts = np.unique(codes[: len(entities)], return_index=True)[1]
    new = distinct[len(firsts) :]
    places = np.concatenate([firsts, len(entities) + np.arange(len(new))])
    return np.concatenate([entities, new]), places[codes[len(entities) :]]
