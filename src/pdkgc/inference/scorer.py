"""The neural predictors on one set of known facts: the graph is encoded once, then queries are scored."""

import threading
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pdkgc.adjacency import Adjacency, Queries
from pdkgc.hardware import dot_products
from pdkgc.model.predictors import Entities
from pdkgc.model.subgraph import Subgraph
from pdkgc.parts import Parts

IMPOSSIBLE = -1e4  # finite, so that a query with no possible answer gives no NaN
_ENCODED_AT_ONCE = 1 << 13
_SCORES_AT_ONCE = 1 << 22
_NEIGHBOURS = 64


class Scorer:
    @torch.no_grad()
    def __init__(
        self, parts: Parts, graph: Adjacency, only: str | None = None, earlier: "Scorer | None" = None
    ) -> None:
        """`only` keeps to the "network" or the "bilinear" predictor.

        `earlier` is the scorer from before some facts or entities were added, whose encodings are reused.
        """
        self.parts, self.graph, self.device = parts, graph, parts.hardware.device
        self.network = parts.network if only != "bilinear" else None
        self.bilinear = parts.bilinear if only != "network" else None
        # A network that never saw an entity as its own candidate has no reason to score it low.
        self.loops = graph.loops() | (not parts.config.hide_edges)
        self.lock = threading.Lock()  # for the network: a language model's hooks serve one pass at a time
        self.prompts = True  # off while a warm-up is validated
        self.sharpness = 1.0  # scales every logit
        self.candidates: dict[str, Tensor] = {}
        if self.network:
            self._encode(earlier)
        if self.bilinear:
            self.candidates["bilinear"] = self.bilinear.entities().detach()
            self.without_vector = ~self.candidates["bilinear"].any(1)

    def _encode(self, earlier: "Scorer | None") -> None:
        network, count = self.parts.network, self.graph.entity_count
        self.components = torch.empty(count, *network.learner.shape, device=self.device)
        if earlier:
            self.components[: len(earlier.components)] = earlier.components
            new = count - len(earlier.components)
            self.candidates = {
                name: F.pad(earlier.candidates[name], (0, 0, 0, new)) for name in network.predictors
            }
        pending = self._changed_since(earlier) if earlier else np.arange(count)
        for start in range(0, len(pending), _ENCODED_AT_ONCE):
            entities = network.encode(self.subgraph(pending[start : start + _ENCODED_AT_ONCE]))
            self.components.index_copy_(0, entities.ids, entities.components)
            for name, rows in network.candidates(entities).items():
                if name not in self.candidates:
                    self.candidates[name] = rows.new_empty(count, rows.shape[1])
                self.candidates[name].index_copy_(0, entities.ids, rows)

    def _changed_since(self, earlier: "Scorer") -> np.ndarray:
        """The entities that can see a new fact or new text through the learner's layers."""
        graph, old = self.graph, earlier.graph.entity_count
        changed, degrees = np.ones(graph.entity_count, bool), np.diff(graph.offsets)
        changed[:old] = (self.parts.text[:old] != earlier.parts.text).any(1)
        linked = np.flatnonzero(degrees[:old] != np.diff(earlier.graph.offsets))
        for _ in range(self.parts.config.graph_layers):
            changed[graph.target[np.repeat(changed, degrees)]] = True
            changed[linked] = True
        return np.flatnonzero(changed)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def batches(self, count: int) -> Iterator[slice]:
        """Slices of `count` queries whose scores fit in a fixed amount of memory."""
        most = 64 if self.network and self.network.encoder else 256
        size = min(most, max(16, _SCORES_AT_ONCE // self.graph.entity_count))
        return (slice(start, min(start + size, count)) for start in range(0, count, size))

    def subgraph(self, entities: np.ndarray, hidden: np.ndarray | None = None) -> Subgraph:
        """What the learner reads for these entities, each without its `hidden` edge."""

        def hide(rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
            return np.append(hidden, -1).take(rows, mode="clip") == edges  # type: ignore[arg-type]

        config = self.parts.config
        limit = config.neighbours and max(config.neighbours, _NEIGHBOURS)
        edge_filter = None if hidden is None else hide
        return Subgraph.around(
            self.graph, entities, config.graph_layers, limit, self.device, hide=edge_filter
        )

    def known(self, queries: Queries) -> Entities:
        network = self.parts.network
        if (queries.hidden >= 0).any():
            return network.encode(self.subgraph(queries.entities, queries.hidden))
        ids = self.tensor(queries.entities)
        return Entities(ids, network.text_of(ids, torch.float32), self.components.index_select(0, ids))

    @torch.no_grad()
    def query_vectors(self, queries: Queries) -> dict[str, Tensor]:
        vectors = {}
        if network := self.network:
            known = self.known(queries)
            # Only the language model is worth bf16 here; fp32 keeps a score the same in any batch.
            with self.lock, self.parts.hardware.autocast(self.prompts and network.encoder is not None):
                vectors = network.queries(
                    network.state(known, queries.entities, queries.relations, self.prompts)
                )
        if self.bilinear:
            vectors["bilinear"] = self.bilinear.queries(*map(self.tensor, queries[:2]))
        return {name: rows.float() * self.sharpness for name, rows in vectors.items()}

    @torch.no_grad()
    def logits(self, queries: Queries) -> dict[str, Tensor]:
        """[queries, entities] for each predictor, in fp32."""
        vectors = self.query_vectors(queries)
        logits = {name: dot_products(rows, self.candidates[name]) for name, rows in vectors.items()}
        hiding = np.flatnonzero(queries.hidden >= 0)
        if self.network and len(hiding):  # the hidden answer must not see the edge either
            edges = queries.hidden[hiding]
            answers = self.graph.target[edges].astype(np.int64)
            opposite = Queries(
                answers, queries.relations[hiding] ^ 1, self.graph.twin[edges].astype(np.int64)
            )
            rows = self.tensor(hiding)
            for name, candidates in self.network.candidates(self.known(opposite)).items():
                logits[name][rows, self.tensor(answers)] = (vectors[name][rows] * candidates).sum(1)
        return logits

    def excluded(self, queries: Queries) -> tuple[np.ndarray, np.ndarray]:
        """(row, entity) of what cannot be a missing answer: known ones, and self loops where none occur."""
        rows, answers = self.graph.answers(queries)
        loopless = np.flatnonzero(~self.loops[queries.relations])
        return np.concatenate([rows, loopless]), np.concatenate([answers, queries.entities[loopless]])

    def unknown_to_bilinear(self, queries: Queries, without_vector: Tensor | None) -> tuple[Tensor, Tensor]:
        """The entities that have no ComplEx vector, and the queries that get no ComplEx scores.

        Those include a query with a hidden edge, since free vectors remember every fact they were trained on.
        """
        absent = self.without_vector if without_vector is None else without_vector
        return absent, absent[self.tensor(queries.entities)] | self.tensor(queries.hidden >= 0)

    @torch.no_grad()
    def scores(self, queries: Queries, without_vector: Tensor | None = None) -> dict[str, Tensor]:
        """Each predictor's log-probabilities of being the missing answer, and their weighted sum.

        Where ComplEx has no opinion, as of an entity `without_vector`, the network's stands in for it.
        """
        excluded = tuple(map(self.tensor, self.excluded(queries)))
        scores = {}
        for name, logits in self.logits(queries).items():
            logits[excluded] = IMPOSSIBLE
            scores[name] = torch.log_softmax(logits, 1, out=logits)
        if not self.network:
            return scores | {"combined": scores["bilinear"]}
        weights = self.network.weights()
        weights = weights / weights.sum()
        first, *others = (scores[name] for name in self.network.predictors)
        combined = first.lerp(others[0], weights[1]) if others else first
        if self.bilinear:
            absent, blind = self.unknown_to_bilinear(queries, without_vector)
            if absent.any() or blind.any():
                scores["bilinear"] = torch.where(absent | blind[:, None], combined, scores["bilinear"])
            combined = combined.lerp(scores["bilinear"], self.parts.bilinear_weight)
        return scores | {"combined": combined}
