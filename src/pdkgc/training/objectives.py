"""What each stage minimises, and with which optimisers."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from pdkgc.adjacency import Adjacency
from pdkgc.model.bilinear import product
from pdkgc.model.layers import Table
from pdkgc.model.subgraph import Subgraph
from pdkgc.parts import Parts
from pdkgc.training.batches import Batch, Batches, Targets, known_answers
from pdkgc.training.losses import cross_entropy, cubed_moduli, similar_text_margin

_ISOLATED = 0.02  # entities that lose all their edges in a step, as a new entity has none


class Objective(nn.Module):
    """Called with a batch, the step and the stage's progress from 0 to 1, it gives the loss."""

    name: str
    batches: Batches

    def __init__(self, parts: Parts, graph: Adjacency) -> None:
        super().__init__()
        self.config, self.hardware, self.graph = parts.config, parts.hardware, graph

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.hardware.device, non_blocking=True)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        raise NotImplementedError


def pair_groups(graph: Adjacency, valid: np.ndarray) -> np.ndarray:
    """For each edge, the group that is hidden with it, so that a training query looks like a held-out one.

    Where held-out pairs of entities are seldom linked by another fact, but training pairs often are, that is
    every edge between its two entities. Otherwise it is the fact alone.
    """

    def pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)

    linked, group, sizes = np.unique(pairs(graph.target, graph.target[graph.twin]), False, True, True)
    in_training = (sizes[group] > 2).mean()
    if len(valid) and np.isin(pairs(valid[:, 0], valid[:, 2]), linked).mean() < in_training / 2:
        return group
    return np.minimum(np.arange(len(graph.twin)), graph.twin)


class NetworkObjective(Objective):
    name = "network"

    def __init__(self, parts: Parts, graph: Adjacency) -> None:
        super().__init__(parts, graph)
        self.network, config = parts.network, parts.config
        self.batches = Batches(graph, config.batch, config.answers, config.candidates, config.seed)
        if config.hide_edges:
            self.groups, self.loops = pair_groups(graph, parts.graph.valid), graph.loops()
        for table in self.modules():
            if isinstance(table, Table) and table.kind == "entity":
                table.sparse = bool(self.batches.sampled)

    @cached_property
    def _whole_graph(self) -> Subgraph:
        everything = np.arange(self.graph.entity_count)
        return Subgraph.around(self.graph, everything, self.config.graph_layers, 0, self.hardware.device)

    def _subgraph(self, batch: Batch, step: int) -> Subgraph:
        config, graph = self.config, self.graph
        if not (config.hide_edges or config.neighbours or self.batches.sampled):
            return self._whole_graph
        rng = np.random.default_rng([config.seed, 2, step])

        def hide(receivers: np.ndarray, edges: np.ndarray) -> np.ndarray:
            isolated = rng.random(receivers.max(initial=0) + 1) < _ISOLATED
            return np.isin(self.groups[edges], self.groups[batch.all_edges]) | isolated[receivers]

        layers, device = config.graph_layers, self.hardware.device
        edge_filter = hide if config.hide_edges else None
        return Subgraph.around(graph, batch.candidates, layers, config.neighbours, device, rng, edge_filter)

    def forward(self, batch: Batch, step: int, progress: float) -> Tensor:
        config, network = self.config, self.network
        own_columns, masked = np.searchsorted(batch.candidates, batch.entities), None
        if config.hide_edges:
            masked = known_answers(self.graph, batch)
            masked[np.arange(len(masked)), own_columns] |= ~self.loops[batch.relations]
        targets = Targets.of(self.graph, batch, masked, self.hardware.device)
        with self.hardware.autocast():
            entities = network.encode(self._subgraph(batch, step))
            known = entities.take(self.tensor(own_columns))
            state = network.state(known, batch.entities, batch.relations, progress >= config.prompt_warmup)
            queries, candidates = network.queries(state), network.candidates(entities)
            bound, misfit = network.independence(known.components)
        losses = []
        for name, predictor in network.predictors.items():
            dtype = torch.float32 if predictor.full_precision else self.hardware.dtype
            losses.append(
                cross_entropy(queries[name], candidates[name], targets, config.label_smoothing, dtype)
            )
        loss = network.weighted_loss(losses) + config.independence * bound
        if config.lar:
            answered = self.tensor(known_answers(self.graph, batch))
            loss = loss + config.lar * similar_text_margin(
                queries[name], candidates[name], entities.text, answered, targets
            )
        return loss + (misfit - misfit.detach())  # the estimators learn, without showing in the loss

    def optimizers(self) -> list[torch.optim.Optimizer]:
        sparse = [table.weight for table in self.modules() if isinstance(table, Table) and table.sparse]
        dense = [p for p in self.parameters() if not any(p is weight for weight in sparse)]
        # Decay would pull the scalings of a rare relation, which start at one, to nothing.
        by_relation = [m.weight for m in self.modules() if isinstance(m, Table) and m.kind == "relation"]
        decayed = {id(p) for p in dense if p.ndim > 1} - set(map(id, by_relation))
        groups = [
            {"params": [p for p in dense if id(p) in decayed], "weight_decay": self.config.weight_decay},
            {"params": [p for p in dense if id(p) not in decayed], "weight_decay": 0.0},
        ]
        adam = torch.optim.AdamW(groups, self.config.lr, fused=True)
        return [adam, torch.optim.Adagrad(sparse, 25 * self.config.lr)] if sparse else [adam]


class BilinearObjective(Objective):
    name = "bilinear"
    _ANSWERS, _ROWS, _CANDIDATES = 8, 1000, 3000

    def __init__(self, parts: Parts, graph: Adjacency) -> None:
        super().__init__(parts, graph)
        assert parts.bilinear
        self.bilinear = parts.bilinear
        rows = int(np.clip(len(graph.run_keys) // 30, 64, self._ROWS))
        self.batches = Batches(graph, rows, self._ANSWERS, self._CANDIDATES, parts.config.seed)

    def forward(self, batch: Batch, step: int, progress: float) -> Tensor:
        config, dtype = self.config, self.hardware.dtype
        targets = Targets.of(self.graph, batch, None, self.hardware.device)
        table = self.bilinear.entities
        candidates = table(self.tensor(batch.candidates)) if self.batches.sampled else table()
        known, answers = (
            table(self.tensor(batch.entities)),
            table(self.tensor(self.graph.target[batch.edges])),
        )
        directed = self.tensor(batch.relations)
        relations = self.bilinear.relations(directed)
        loss = cross_entropy(product(known, relations), candidates, targets, 0.0, dtype)

        counts = self.tensor(np.bincount(batch.rows).astype(np.float32))
        penalty = counts @ (cubed_moduli(known) + cubed_moduli(relations)) + cubed_moduli(answers).sum()
        loss = loss + config.bilinear_penalty * penalty / len(answers)
        if config.bilinear_relations:
            pairs = product(known.to(dtype).index_select(0, targets.rows), answers.to(dtype), conjugate=True)
            which = Targets(torch.arange(len(pairs), device=pairs.device), directed[targets.rows], None, None)
            loss = loss + config.bilinear_relations * cross_entropy(
                pairs, self.bilinear.relations(), which, 0.0, dtype
            )
        return loss

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adagrad(self.parameters(), 0.1)]
