"""Graphs that differ from the one a model was trained on."""

import dataclasses

import numpy as np
import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph import Graph, Vocabulary
from pdkgc.graph.facts import distinct
from pdkgc.graph.vocabulary import AMBIGUOUS, UNKNOWN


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
    repeated = pd.DataFrame(np.concatenate([graph.facts, facts])).duplicated().to_numpy()[len(graph.facts) :]
    return dataclasses.replace(
        graph, entities=entities, added=np.concatenate([graph.added, facts[~repeated]])
    )


def _renumbered(
    graph: Graph, entities: Vocabulary, relations: Vocabulary, relation_rows: np.ndarray
) -> Graph:
    entity_rows = entities.lookup(graph.entities.ids)

    def moved(facts: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [entity_rows[facts[:, 0]], relation_rows[facts[:, 1]], entity_rows[facts[:, 2]]]
        ).astype(np.int32)

    return Graph(
        entities, relations, moved(graph.train), moved(graph.valid), moved(graph.test), moved(graph.added)
    )


def with_relations_of(trained: Graph, other: Graph) -> Graph:
    """`other`, with its relations numbered as the model knows them."""
    rows = _known_relations(trained.relations, other.relations.ids)
    return _renumbered(other, other.entities, trained.relations, rows)


def for_more_training(earlier: Graph, graph: Graph) -> Graph:
    """`graph`, to train on from a model of `earlier`. What that model trained on cannot be held out."""
    entities, relations = (
        {key: index for index, key in enumerate(vocabulary.ids)}
        for vocabulary in (graph.entities, graph.relations)
    )
    entity_rows = np.array([entities.get(key, -1) for key in earlier.entities.ids])
    relation_rows = np.array([relations.get(key, -1) for key in earlier.relations.ids])

    def among(facts: np.ndarray, old: np.ndarray) -> np.ndarray:
        moved = np.column_stack([entity_rows[old[:, 0]], relation_rows[old[:, 1]], entity_rows[old[:, 2]]])
        return pd.MultiIndex.from_arrays(facts.T).isin(pd.MultiIndex.from_arrays(moved.T))

    if graph.notes.split == "given":
        valid, test = (facts[~among(facts, earlier.train)] for facts in (graph.valid, graph.test))
    else:  # a new automatic split would hold out facts that were trained on: keep the old one
        valid, test = (graph.facts[among(graph.facts, old)] for old in (earlier.valid, earlier.test))
        if not len(valid):
            valid, test = (facts[~among(facts, earlier.train)] for facts in (graph.valid, graph.test))
    held = pd.MultiIndex.from_arrays(graph.facts.T).isin(
        pd.MultiIndex.from_arrays(np.concatenate([valid, test]).T)
    )
    return Graph(
        graph.entities, graph.relations, distinct(graph.facts[~held]), valid, test, notes=graph.notes
    )
