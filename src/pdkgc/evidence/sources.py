"""What is derived from one set of known facts and the entities' text, each part on first use."""

from functools import cached_property

import numpy as np

from pdkgc.adjacency import Adjacency
from pdkgc.evidence.gaps import Gaps
from pdkgc.evidence.likeness import Space, trait_space
from pdkgc.evidence.mentions import Mentions
from pdkgc.evidence.patterns import Patterns
from pdkgc.graph import Graph


class Sources:
    def __init__(self, graph: Graph, facts: np.ndarray, read_text: bool) -> None:
        self.entities, self.read_text = graph.entities, read_text
        self.graph = Adjacency.of(facts, len(graph.entities), len(graph.relations))

    @cached_property
    def mentions(self) -> Mentions | None:
        return Mentions(self.entities) if self.read_text else None

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps(self.graph)

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.graph)

    @cached_property
    def traits(self) -> Space:
        return trait_space(self.graph)

    @cached_property
    def _holders(self) -> list[np.ndarray]:
        entities, relations = np.divmod(self.graph.run_keys, self.graph.relation_count)
        ends = np.cumsum(np.bincount(relations, minlength=self.graph.relation_count))
        return np.split(entities[np.argsort(relations, kind="stable")], ends[:-1])

    def holders(self, relation: int) -> np.ndarray:
        """The entities that have some answer for a directed relation."""
        return self._holders[relation]
