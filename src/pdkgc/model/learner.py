"""The disentangled graph learner (equations 3 to 5)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdkgc.config import Config
from pdkgc.model.edge_products import attend, edge_dot
from pdkgc.model.layers import BatchNorm, Dropout, Table, tanh_
from pdkgc.model.subgraph import Block, Subgraph


class AttentionLayer(nn.Module):
    def __init__(self, config: Config, relation_rows: int) -> None:
        super().__init__()
        self.shape = (config.components, config.dim)
        width = config.components * config.dim
        self.relation_weights = Table("relation", torch.ones(relation_rows, width))
        self.relation_map = nn.Linear(config.dim, config.dim, bias=False)
        nn.init.orthogonal_(self.relation_map.weight)
        self.dropout = Dropout(config.attention_dropout)
        residual = config.learner == "residual"
        self.own = nn.Linear(width, width) if residual else None
        self.norm = nn.LayerNorm(config.dim) if residual else BatchNorm(width)
        self.temperature = config.dim**-0.5 if residual else 1.0
        nn.init.normal_(self.relation_weights.weight, 1.0, 0.3 if residual else 0.1)

    def _matching(self) -> Tensor:
        return self.relation_weights().unflatten(1, self.shape).square()

    def attention(self, components: Tensor, block: Block) -> Tensor:
        """[edges, K]: each component's softmax over an entity's neighbours."""
        return self._softmax(edge_dot((components, self._matching(), components), block.rows), block)

    def _softmax(self, logits: Tensor, block: Block) -> Tensor:
        logits = F.leaky_relu(logits * self.temperature, 0.2)
        receivers = block.rows[0]
        zeros = logits.new_zeros(block.outputs, logits.shape[1])
        spread = receivers[:, None].expand_as(logits)
        peak = zeros.scatter_reduce(0, spread, logits.detach(), "amax", include_self=False)
        shares = (logits - peak.gather(0, spread)).exp()
        return shares / zeros.scatter_add(0, spread, shares).gather(0, spread)

    def forward(self, components: Tensor, relations: Tensor, block: Block) -> Tensor:
        def weigh(logits: Tensor) -> Tensor:
            return self.dropout(self._softmax(logits, block))

        crossover = self.relation_weights().unflatten(1, self.shape) * (relations.float()[:, None] + 1)
        summed, own = attend(components, self._matching(), crossover, block.rows, block.outputs, weigh)
        if self.own is None:
            return tanh_(self.norm(summed.flatten(1))).view_as(summed)
        return self.norm(summed + self.own(own.flatten(1)).view_as(summed))


class GraphLearner(nn.Module):
    """Entities to K components of width d, and relations to vectors of width d."""

    def __init__(self, config: Config, entity_count: int, relation_count: int, text_width: int) -> None:
        super().__init__()
        self.shape = (config.components, config.dim)
        width, relation_rows = config.components * config.dim, 2 * relation_count + 1
        self.relations = Table("relation", torch.randn(relation_rows, config.dim) * 0.5)
        self.learned = self.from_learned = self.from_text = None
        if config.start != "text":
            self.learned = Table(
                "entity", torch.randn(entity_count, config.dim) * 0.05, config.candidates > 0
            )
            if config.graph_layers or config.components > 1 or config.start == "both":
                self.from_learned = nn.Linear(config.dim, width)
                nn.init.zeros_(self.from_learned.bias)
                nn.init.normal_(self.from_learned.weight, std=config.dim**-0.5)
        if config.start != "learned":
            self.from_text = nn.Linear(text_width, width)
        self.learned_dropout = Dropout(0.3 if config.learner == "residual" else 0.0)
        # Some entities lose their whole vector in a step, as a new entity has none.
        self.forgotten = 0.3 if config.learner == "residual" else 0.0
        self.layers = nn.ModuleList(AttentionLayer(config, relation_rows) for _ in range(config.graph_layers))
        self.dropout = Dropout(config.dropout if config.graph_layers else 0.0)

    def start(self, entities: Tensor, text: Tensor) -> Tensor:
        """[entities, K, d] before any edge is read."""
        mapped = [self.from_text(text)] if self.from_text else []
        if self.learned:
            vectors = self.learned_dropout(self.learned(entities))
            if self.training and self.forgotten:
                vectors = vectors * (torch.rand_like(vectors[:, :1]) >= self.forgotten)
            if not self.from_learned:
                return vectors[:, None]
            mapped.append(self.from_learned(vectors))
        return tanh_(sum(mapped[1:], mapped[0])).unflatten(1, self.shape)

    def relation_vectors(self) -> list[Tensor]:
        """The relations as each layer reads them, then as the last one leaves them."""
        vectors = [self.relations()]
        for layer in self.layers:
            vectors.append(layer.get_submodule("relation_map")(vectors[-1]))
        return vectors

    def forward(self, subgraph: Subgraph, text: Tensor) -> Tensor:
        components = self.start(subgraph.entities, text)
        for layer, relations, block in zip(
            self.layers, self.relation_vectors(), subgraph.blocks, strict=False
        ):
            components = layer(components, relations, block)
        return self.dropout(components)

    def last_attention(self, subgraph: Subgraph, text: Tensor) -> Tensor:
        layer = self.layers[-1]
        assert isinstance(layer, AttentionLayer)
        return layer.attention(
            self(subgraph._replace(blocks=subgraph.blocks[:-1]), text), subgraph.blocks[-1]
        )
