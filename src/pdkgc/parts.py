"""All that training makes, and how it moves to another vocabulary."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pdkgc.config import Config
from pdkgc.evidence.reranker import Reranker
from pdkgc.evidence.rules import Rules
from pdkgc.graph import Graph, Vocabulary
from pdkgc.hardware import Hardware
from pdkgc.inference.calibrator import Calibrator
from pdkgc.model.bilinear import Bilinear
from pdkgc.model.hard_prompt import HardPrompts
from pdkgc.model.layers import Table
from pdkgc.model.network import Network
from pdkgc.text import vectors
from pdkgc.text.language_model import LanguageModel
from pdkgc.text.vectors import TextProjection


class Parts(nn.Module):
    """Its state dict, the rules and the text vectors are a whole model of `graph`."""

    bilinear_weight: Tensor  # its share of the combined score

    def __init__(
        self, config: Config, graph: Graph, lm: LanguageModel | None, text: np.ndarray, hardware: Hardware
    ) -> None:
        super().__init__()
        self.config, self.graph, self.lm, self.text, self.hardware = config, graph, lm, text, hardware
        entity_count, relation_count = len(graph.entities), len(graph.relations)
        prompts = HardPrompts(lm, graph.entities, graph.relations, config.text_tokens) if lm else None
        self.network = Network(config, relation_count, torch.from_numpy(text).to(hardware.device), prompts)
        rank = config.bilinear_rank
        self.bilinear = Bilinear(rank, entity_count, relation_count) if rank else None
        self.register_buffer("bilinear_weight", torch.tensor(0.5 if rank else 0.0))
        self.to(hardware.device)
        # These stay on the CPU, beside the evidence.
        self.projection = TextProjection(lm.info.width if lm else 0, config.text_width)
        self.history: list[dict[str, Any]] = []
        self.reset_fusion()
        self.eval()

    def reset_fusion(self) -> None:
        relation_count = len(self.graph.relations)
        self.reranker = Reranker(relation_count) if self.config.rerank else None
        self.calibrator = Calibrator(relation_count)
        self.rules = Rules.none()

    def on(self, graph: Graph, config: Config | None = None) -> "Parts":
        """A copy for another graph. Learned rows follow their ids, and those of new ids are left blank."""
        entities = places(graph.entities, self.graph.entities)
        relations = places(graph.relations, self.graph.relations)
        directed = np.where(relations[:, None] < 0, -1, 2 * relations[:, None] + [0, 1]).ravel()
        rows = {"entity": entities, "relation": np.append(directed, 2 * len(self.graph.relations))}
        moved = Parts(config or self.config, graph, self.lm, self._text_for(graph, entities), self.hardware)
        state = self.state_dict()
        for name, table in moved.named_modules():
            if isinstance(table, Table):
                source = torch.from_numpy(rows[table.kind]).to(table.weight.device)
                blank = table.weight.detach() if table.kind == "relation" else 0.0
                kept = state[f"{name}.weight"][source]
                state[f"{name}.weight"] = torch.where(source[:, None] >= 0, kept, blank)
        moved.load_state_dict(state)
        moved.rules, moved.history = self.rules, self.history
        return moved

    def _text_for(self, graph: Graph, sources: np.ndarray) -> np.ndarray:
        text = self.text[sources]
        if self.lm and text.shape[1]:
            old, new = self.graph.entities.texts(), graph.entities.texts()
            changed = [
                row for row, place in enumerate(sources.tolist()) if place < 0 or old[place] != new[row]
            ]
            for start in range(0, len(changed), vectors.SHARD):
                rows = changed[start : start + vectors.SHARD]
                text[rows] = self.projection(vectors.encode(self.lm, [new[row] for row in rows], self.config))
        return text


def places(wanted: Vocabulary, within: Vocabulary) -> np.ndarray:
    """The index in `within` of each wanted id, or -1."""
    place = {key: index for index, key in enumerate(within.ids)}
    return np.array([place.get(key, -1) for key in wanted.ids], np.int64)
