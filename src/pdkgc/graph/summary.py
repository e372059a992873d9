"""What `inspect` reports about a graph, as plain data."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from pdkgc.graph.facts import is_among, mirror_relations
from pdkgc.graph.graph import Graph
from pdkgc.graph.text import IRI, look_alikes
from pdkgc.graph.vocabulary import Vocabulary

_SAMPLE_FACTS = 8


def summary(graph: Graph) -> dict[str, Any]:
    facts, notes, relations = graph.facts, graph.notes, graph.relations
    mirrors = mirror_relations(facts, len(relations))
    sizes = np.bincount(facts[:, 1], minlength=len(relations))
    commonest = np.argsort(-sizes, kind="stable")
    return {
        "source": notes.source,
        "entities": len(graph.entities),
        "relations": len(relations),
        "facts": len(facts),
        "entities_without_facts": int((~_mentioned(graph, facts)).sum()),
        "split": notes.split,
        "train": len(graph.train),
        "valid": len(graph.valid),
        "test": len(graph.test),
        "leakage": {name: _leakage(graph, getattr(graph, name), mirrors) for name in ("valid", "test")},
        "text": {"entities": _coverage(graph.entities), "relations": _coverage(relations)},
        "language": graph.language(),
        "columns": notes.columns,
        "facts_by_relation": [
            {"id": relations.ids[r], "name": relations.names[r], "facts": int(sizes[r])} for r in commonest
        ],
        "symmetric": [relations.ids[r] for r, s in sorted(mirrors.items()) if r == s],
        "inverse": [[relations.ids[r], relations.ids[s]] for r, s in sorted(mirrors.items()) if r < s],
        "sample": _sample(graph),
        "set_aside": dict(sorted(notes.set_aside.items(), key=lambda item: (-item[1], item[0]))),
        "remarks": [*notes.remarks, *_doubts(graph.entities), *_doubts(relations)],
    }


def _doubts(vocabulary: Vocabulary) -> Iterator[str]:
    """Ids are never merged on a guess, but typed ones that are nearly equal deserve a look."""
    typed = (key for key in compress(vocabulary.ids, ~vocabulary.named) if not IRI.match(key))
    if pairs := look_alikes(typed):
        example = "{!r:.60} and {!r:.60}".format(*pairs[0])
        yield f"{vocabulary.kind} ids that look alike are kept apart ({len(pairs):,}), such as {example}"


def _coverage(vocabulary: Vocabulary) -> dict[str, int]:
    return {
        "named": int(vocabulary.named.sum()),
        "described": sum(map(bool, vocabulary.descriptions)),
        "typed": sum(map(bool, vocabulary.types)),
    }


def _mentioned(graph: Graph, facts: np.ndarray) -> np.ndarray:
    mentioned = np.zeros(len(graph.entities), dtype=bool)
    mentioned[facts[:, [0, 2]]] = True
    return mentioned


def _leakage(graph: Graph, held_out: np.ndarray, mirrors: dict[int, int]) -> dict[str, int]:
    """Counts of held-out facts that training gives away, or that it says nothing about."""
    reverse = held_out[:, ::-1].copy()
    reverse[:, 1] = [mirrors.get(relation, relation) for relation in held_out[:, 1].tolist()]
    same, mirrored = is_among(np.concatenate([held_out, reverse]), graph.train).reshape(2, -1)
    seen = _mentioned(graph, graph.train)[held_out[:, [0, 2]]].all(axis=1)
    return {
        "in_train": int(same.sum()),
        "mirror_in_train": int(mirrored.sum()),
        "unseen_entity": int((~seen).sum()),
    }


def _sample(graph: Graph) -> list[list[str]]:
    rows = np.random.default_rng(0).choice(
        len(graph.facts), min(_SAMPLE_FACTS, len(graph.facts)), replace=False
    )
    entity, relation = graph.entities.names, graph.relations.names
    return [[entity[h], relation[r], entity[t]] for h, r, t in graph.facts[rows]]
