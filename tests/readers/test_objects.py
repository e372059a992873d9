from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from pdkgc.errors import PdkgcError
from pdkgc.readers import read


def test_networkx_attributes_give_relations_and_text(triples):
    network = nx.DiGraph([(1, "b", {"Relation": "likes", "weight": 2})])
    network.add_node(1, label="one", description="a number", size=3)
    network.add_node((0, 1))
    graph = read(network)
    assert triples(graph) == {("1", "likes", "b")}
    assert graph.entities.texts() == ["(0, 1)", "one: a number", "b"]


def test_a_multigraph_s_keys_are_relations(triples):
    network = nx.MultiDiGraph([("a", "b", "likes", {}), ("a", "b", "knows", {})])
    assert triples(read(network)) == {("a", "likes", "b"), ("a", "knows", "b")}


def test_an_undirected_edge_holds_both_ways(triples):
    assert triples(read(nx.path_graph(2))) == {("0", "related_to", "1"), ("1", "related_to", "0")}


def test_an_unusual_attribute_must_be_named(triples):
    network = nx.DiGraph([("a", "b", {"how": "likes"})])
    with pytest.raises(PdkgcError, match="set columns="):
        read(network)
    assert triples(read(network, columns=("source", "how", "target"))) == {("a", "likes", "b")}


def test_a_triples_factory_keeps_its_labels(triples):
    factory = SimpleNamespace(
        mapped_triples=np.array([[1, 0, 0]]), entity_to_id={"a": 1, "b": 0, "c": 2}, relation_to_id={"r": 0}
    )
    graph = read(factory)
    assert (triples(graph), graph.entities.ids) == ({("a", "r", "b")}, ["a", "b", "c"])
