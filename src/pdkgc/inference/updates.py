"""Graphs that differ from the one a model was trained on."""

import dataclasses

import numpy as np
import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph import Graph, Vocabulary
from pdkgc.graph.vocabulary import AMBIGUOUS, UNKNOWN
from pdkgc.parts import places


def _known_relations(relations: Vocabulary, keys: list[str]) -> np.ndarray:
    found = relations.lookup(keys)
    if (found < 0).any():
        try:
            relations.find(keys[int(np.argmax(found < 0))])
        except PdkgcError as error:
            raise PdkgcError(f"{error} (a new relation needs training: see `train --from`)") from error
    return found


def with_additions(graph: Graph, triples: pd.DataFrame | None, texts: pd.DataFrame | None) -> Graph:
    """`graph` with more entities and facts. Existing entities keep their places."""
    entities = graph.entities.extended([], texts)
    if triples is None:
        return dataclasses.replace(graph, entities=entities)
    incomplete = (triples == "").any(axis=1) & (triples != "").any(axis=1)
    if incomplete.any():
        raise PdkgcError(f"fact {int(incomplete.to_numpy().argmax()) + 1} lacks a head, a relation or a tail")
    triples = triples[(triples != "").all(axis=1)]
    relations = _known_relations(graph.relations, triples["relation"].tolist())
    keys = np.array(triples["head"].tolist() + triples["tail"].tolist(), object)
    found = entities.lookup(keys)
    if (found == AMBIGUOUS).any():
        entities.find(keys[np.argmax(found == AMBIGUOUS)])
    # Only an id or an exact name is the same entity: `CAT` and `Paris` are not `Cat` and `Paris (band)`.
    exact = [
        place != UNKNOWN and key in (entities.ids[place], entities.names[place])
        for key, place in zip(keys, found, strict=True)
    ]
    new = ~np.array(exact, bool)
    entities = entities.extended(keys[new])
    found[new] = entities.lookup(keys[new])
    facts = np.column_stack([found[: len(triples)], relations, found[len(triples) :]]).astype(np.int32)
    added = np.concatenate([graph.added, facts[~_among(facts, graph.facts)]])
    return dataclasses.replace(graph, entities=entities, added=added)


def with_relations_of(trained: Graph, other: Graph) -> Graph:
    """`other`, with its relations numbered as the model knows them."""
    rows = _known_relations(trained.relations, other.relations.ids)
    splits = {name: getattr(other, name).copy() for name in ("train", "valid", "test", "added")}
    for facts in splits.values():
        facts[:, 1] = rows[facts[:, 1]]
    return Graph(other.entities, trained.relations, **splits)


def _among(facts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each fact is one of the others, or repeats an earlier fact."""
    return pd.DataFrame(np.concatenate([others, facts])).duplicated().to_numpy()[len(others) :]


def for_more_training(earlier: Graph, graph: Graph) -> Graph:
    """`graph`, to train on from a model of `earlier`. What that model trained on cannot be held out."""
    entities, relations = places(earlier.entities, graph.entities), places(earlier.relations, graph.relations)
    trained, old_valid, old_test = (
        np.column_stack([entities[facts[:, 0]], relations[facts[:, 1]], entities[facts[:, 2]]])
        for facts in (earlier.train, earlier.valid, earlier.test)
    )
    # Little would be left of a new automatic split, so the old one is kept where it still applies.
    valid, test = (graph.facts[_among(graph.facts, facts)] for facts in (old_valid, old_test))
    if graph.notes.split == "given" or not len(valid):
        valid, test = (facts[~_among(facts, trained)] for facts in (graph.valid, graph.test))
    train = graph.facts[~_among(graph.facts, np.concatenate([valid, test]))]
    return Graph(graph.entities, graph.relations, train, valid, test, notes=graph.notes)
