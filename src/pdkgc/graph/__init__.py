"""A knowledge graph in memory: vocabularies, facts and splits."""

from pdkgc.graph.facts import mirror_relations
from pdkgc.graph.graph import Graph, Notes
from pdkgc.graph.summary import summary
from pdkgc.graph.vocabulary import Vocabulary

__all__ = ["Graph", "Notes", "Vocabulary", "mirror_relations", "summary"]
