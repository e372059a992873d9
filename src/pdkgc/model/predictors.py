"""What a predictor is, the paper's textual ones (equations 2 and 7), and the default's cosine one."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdkgc.config import Config
from pdkgc.model.layers import Dropout, Table, unit

_LONGEST_TEXT = 8.0  # the norm of a text vector that needs no scaling


class Entities(NamedTuple):
    """Some entities, after the graph learner."""

    ids: Tensor  # [n]
    text: Tensor  # [n, text width]
    components: Tensor  # [n, K, d]

    def take(self, rows: Tensor) -> "Entities":
        return Entities(*(column.index_select(0, rows) for column in self))


class QueryState(NamedTuple):
    """All that the predictors may read of a batch of queries."""

    known: Entities
    relations: Tensor  # [B] directed ids
    read_components: Tensor  # [B, K, d] after the language model, if there is one; K is 1 with `single`
    read_relation: Tensor  # [B, d]
    chosen: Tensor | None  # [B, K] one-hot, with `single`
    mask: Tensor | None  # [B, H] the language model's state at the mask
    trunk: Tensor | None  # [B, hidden] shared by the cosine predictors


class Predictor(nn.Module):
    """Scores are `queries(state) @ candidates(entities).T`, so all queries share the candidates."""

    full_precision = False

    def queries(self, state: QueryState) -> Tensor:
        raise NotImplementedError

    def candidates(self, entities: Entities) -> Tensor:
        raise NotImplementedError

    def mix(self, state: QueryState) -> Tensor:
        """[B, K, 1]: the weight of each component, for a structural predictor."""
        raise NotImplementedError


class FrozenText(Predictor):
    """Its matrix is scaled down where states are long, as a decoder's are, or every step would overshoot."""

    scale: Tensor

    def __init__(self, lm_width: int, text: Tensor) -> None:
        super().__init__()
        self.output = nn.Linear(lm_width, text.shape[1], bias=False)
        self.register_buffer("scale", (_LONGEST_TEXT / text[:1000].norm(dim=1).mean()).clamp_max(1).square())

    def queries(self, state: QueryState) -> Tensor:
        return self.output(state.mask) * self.scale

    def candidates(self, entities: Entities) -> Tensor:
        return entities.text


class Classifier(Predictor):
    def __init__(self, config: Config, lm_width: int, entity_count: int) -> None:
        super().__init__()
        self.rows = Table("entity", torch.zeros(entity_count, lm_width + 1), config.candidates > 0)

    def queries(self, state: QueryState) -> Tensor:
        assert state.mask is not None
        return F.pad(state.mask, (0, 1), value=1)

    def candidates(self, entities: Entities) -> Tensor:
        return self.rows(entities.ids)


class EntityLinear(nn.Linear):
    """A linear map of an entity's text and components, in two products: the text needs no gradient."""

    def __init__(self, config: Config, text_width: int, outputs: int) -> None:
        super().__init__(text_width + config.components * config.dim, outputs)

    def forward(self, entities: Entities) -> Tensor:  # type: ignore[override]
        text, components = entities.text, entities.components.flatten(1)
        of_text, of_components = self.weight.split([text.shape[1], components.shape[1]], dim=1)
        return torch.addmm(F.linear(components, of_components, self.bias), text, of_text.T)


class QueryTrunk(nn.Module):
    """The hidden layer of the cosine predictors: the known entity, gated by the relation."""

    def __init__(self, config: Config, text_width: int, lm_width: int) -> None:
        super().__init__()
        self.from_entity = EntityLinear(config, text_width, config.hidden)
        self.from_relation = nn.Linear(config.dim, 2 * config.hidden)
        self.dropout = Dropout(2 * config.dropout if config.dropout < 0.25 else config.dropout)
        if config.prompts:
            # Zero at first, so that prompts join a warmed-up model without disturbing it.
            self.from_prompts = nn.Linear(
                lm_width + (config.components + 1) * config.dim, config.hidden, False
            )
            nn.init.zeros_(self.from_prompts.weight)

    def forward(self, known: Entities, table: Tensor, relations: Tensor, prompted: Tensor | None) -> Tensor:
        hidden = self.from_entity(known)
        if prompted is not None:
            hidden = hidden + self.from_prompts(prompted)
        table = F.layer_norm(table, table.shape[1:])
        if len(table) < len(relations):
            mapped = F.embedding(relations, self.from_relation(table).float()).to(hidden.dtype)
        else:
            mapped = self.from_relation(table.index_select(0, relations))
        shift, gate = mapped.chunk(2, dim=1)
        return self.dropout(F.gelu(hidden + shift) * (1 + gate))


class Cosine(Predictor):
    """Cosine, times a learned temperature, in the space of the components."""

    def __init__(self, config: Config, relation_count: int, width: int) -> None:
        super().__init__()
        self.output = nn.Linear(config.hidden, width)
        self.scaling = Table("relation", torch.ones(2 * relation_count + 1, width))
        self.log_temperature = nn.Parameter(torch.tensor(math.log(20.0)))

    def own(self, entities: Entities) -> Tensor:
        return entities.components.flatten(1)

    def mix(self, state: QueryState) -> Tensor:
        energy = self.queries(state).view_as(state.known.components).square().sum(2, keepdim=True)
        return energy / energy.sum(1, keepdim=True)

    def queries(self, state: QueryState) -> Tensor:
        moved = self.scaling(state.relations) * self.own(state.known) + self.output(state.trunk)
        return unit(moved) * self.log_temperature.exp()

    def candidates(self, entities: Entities) -> Tensor:
        return unit(self.own(entities))


class TextCosine(Cosine):
    """The same in the space of the text vectors, which an MLP corrects for each candidate."""

    def __init__(self, config: Config, relation_count: int, width: int) -> None:
        super().__init__(config, relation_count, width)
        self.correction = nn.Sequential(
            EntityLinear(config, width, config.hidden // 2),
            nn.GELU(),
            Dropout(config.dropout),
            nn.Linear(config.hidden // 2, width),
        )

    def own(self, entities: Entities) -> Tensor:
        return entities.text

    def candidates(self, entities: Entities) -> Tensor:
        return unit(entities.text + self.correction(entities))
