"""The one network. The paper's model, the default, and every variant are values of its configuration."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdkgc.config import Config
from pdkgc.model.hard_prompt import HardPrompts
from pdkgc.model.independence import IndependenceBound
from pdkgc.model.kge import KGE_FUNCTIONS
from pdkgc.model.learner import GraphLearner
from pdkgc.model.predictors import (
    Classifier,
    Cosine,
    Entities,
    FrozenText,
    Predictor,
    QueryState,
    QueryTrunk,
    TextCosine,
)
from pdkgc.model.prompted import PromptedEncoder
from pdkgc.model.subgraph import Subgraph

_MOST_COPIED = 1 << 26  # numbers of a text table that training keeps a bf16 copy of


class Network(nn.Module):
    def __init__(
        self, config: Config, relation_count: int, text: Tensor, hard_prompts: HardPrompts | None
    ) -> None:
        super().__init__()
        entity_count, text_width = text.shape
        lm_width = hard_prompts.lm.info.width if hard_prompts else 0
        self.config, self.text = config, text
        self.text_scale = text_width**0.5 if config.text_width else 1.0  # unit vectors to unit variance
        self.learner = GraphLearner(config, entity_count, relation_count, text_width)
        self.independence = IndependenceBound(config.components if config.independence else 1, config.dim)
        self.encoder = PromptedEncoder(config, hard_prompts) if config.prompts and hard_prompts else None
        cosine = "cosine" in (config.textual, config.kge)
        self.trunk = QueryTrunk(config, text_width, lm_width) if cosine else None

        self.predictors: dict[str, Predictor] = {}
        if config.textual == "frozen":
            self.predictors["textual"] = FrozenText(lm_width, text)
        elif config.textual == "classifier":
            self.predictors["textual"] = Classifier(config, lm_width, entity_count)
        elif config.textual == "cosine":
            self.predictors["textual"] = TextCosine(config, relation_count, text_width)
        if config.kge == "cosine":
            self.predictors["structural"] = Cosine(config, relation_count, config.components * config.dim)
        elif config.kge != "none":
            self.predictors["structural"] = KGE_FUNCTIONS[config.kge](config, entity_count)
        for name, predictor in self.predictors.items():
            self.add_module(name, predictor)
        self.sigma = nn.Parameter(torch.ones(len(self.predictors)))

    @cached_property
    def _half_text(self) -> Tensor:
        return (self.text * self.text_scale).bfloat16()

    def text_of(self, entities: Tensor, dtype: torch.dtype) -> Tensor:
        if dtype == torch.bfloat16 and self.text.numel() <= _MOST_COPIED:
            return self._half_text.index_select(0, entities)
        return self.text.index_select(0, entities).to(dtype).mul_(self.text_scale)

    def encode(self, subgraph: Subgraph) -> Entities:
        device = subgraph.entities.device.type
        dtype = torch.bfloat16 if torch.is_autocast_enabled(device) else torch.float32
        text = self.text_of(subgraph.entities, dtype)
        components = self.learner(subgraph, text)
        return Entities(subgraph.entities[: len(components)], text[: len(components)], components)

    def candidates(self, entities: Entities) -> dict[str, Tensor]:
        return {name: predictor.candidates(entities) for name, predictor in self.predictors.items()}

    def state(
        self, known: Entities, ids: np.ndarray, directed: np.ndarray, prompts: bool = True
    ) -> QueryState:
        """Read the queries. Ids come as arrays, so that making their text needs nothing back from a GPU."""
        relations = torch.from_numpy(directed).to(known.ids.device)
        table = self.learner.relation_vectors()[-1]
        relation = table.index_select(0, relations)
        components, chosen, mask, prompted = known.components, None, None, None
        if self.config.single:
            closest = (components * relation[:, None]).sum(2).argmax(1)
            chosen = F.one_hot(closest, components.shape[1])
            components = components.take_along_dim(closest[:, None, None], dim=1)
        vectors = torch.cat([components, relation[:, None].to(components.dtype)], dim=1)
        if self.encoder and prompts:
            mask, vectors = self.encoder(ids.tolist(), directed.tolist(), vectors)
            prompted = torch.cat([mask, vectors.flatten(1).to(mask.dtype)], dim=1)
        trunk = self.trunk(known, table, relations, prompted) if self.trunk else None
        return QueryState(known, relations, vectors[:, :-1], vectors[:, -1], chosen, mask, trunk)

    def queries(self, state: QueryState) -> dict[str, Tensor]:
        return {name: predictor.queries(state) for name, predictor in self.predictors.items()}

    def weights(self) -> Tensor:
        """1 / 2σ² of each predictor: its weight in the loss and in the combined score."""
        return 0.5 / self.sigma.square()

    def weighted_loss(self, losses: list[Tensor]) -> Tensor:
        return (torch.stack(losses) * self.weights() + self.sigma.square().log1p()).sum()
