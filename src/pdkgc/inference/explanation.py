"""Why a fact got its probability. Only what entered the score is shown."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from pdkgc.adjacency import Queries, both_ways
from pdkgc.evidence.features import BEST_RULE, COLUMNS, PREDICTORS
from pdkgc.evidence.paths import RULE_WEIGHT, supporting_paths
from pdkgc.evidence.rules import DOUBT
from pdkgc.graph import Graph
from pdkgc.graph.facts import ROLES
from pdkgc.inference.probability import probabilities
from pdkgc.inference.ranker import Ranker

_SHOWN = 5


def named(graph: Graph, fact: np.ndarray) -> dict[str, str]:
    held = list(zip(ROLES, (graph.entities, graph.relations, graph.entities), fact.tolist(), strict=True))
    ids = {role: vocabulary.ids[index] for role, vocabulary, index in held}
    return ids | {f"{role}_name": vocabulary.names[index] for role, vocabulary, index in held}


def sentence(fact: dict[str, str]) -> str:
    return f"{fact['head_name']} → {fact['relation_name']} → {fact['tail_name']}"


def path_line(path: dict[str, Any]) -> str:
    return f"{'; '.join(map(sentence, path['facts']))} (held in {path['hits']} of {path['cases']} cases)"


def mention_line(mention: dict[str, str]) -> str:
    return f"the text of {mention['entity_name']} says: {mention['sentence']}"


class Explainer:
    """One fact, seen from its tail query (row 0) and its head query (row 1)."""

    def __init__(self, ranker: Ranker, fact: np.ndarray) -> None:
        self.ranker, self.fact, self.graph = ranker, fact, ranker.parts.graph
        entities, relations, self.answers = np.ascontiguousarray(both_ways(fact[None]).T)
        self.queries = Queries(entities, relations, ranker.graph.find(entities, relations, self.answers))

    def _facts(self, edges: np.ndarray) -> list[dict[str, str]]:
        return [named(self.graph, fact) for fact in self.ranker.graph.facts(edges)]

    def paths(self) -> list[dict[str, Any]]:
        ranker, found = self.ranker, []
        for row in (0, 1):
            query = self.queries.take(slice(row, row + 1))
            for path in supporting_paths(
                ranker.graph, ranker.parts.rules, query, self.answers[row], ranker.direct
            ):
                found.append(path | {"edges": ranker.graph.twin[path["edges"]][::-1]} if row else path)
        # Mirrored facts give one route many times: it is shown by its most confident rule.
        routes: dict[bytes, dict[str, Any]] = {}
        for path in sorted(found, key=lambda path: -path["confidence"]):
            routes.setdefault(ranker.graph.target[path["edges"]].tobytes(), path)
        return [{"facts": self._facts(path.pop("edges")), **path} for path in list(routes.values())[:_SHOWN]]

    def patterns(self) -> list[dict[str, Any]]:
        parts = self.ranker.parts
        if not (parts.reranker and parts.reranker.trust) or "patterns" in parts.config.left_out:
            return []
        records = self.ranker.sources.patterns(self.queries, self.answers[:, None].copy())[0, :, 0]
        found, asked = [], named(self.graph, self.fact)
        for row in np.argsort(-records[:, 0]):
            edge, hits, cases = records[row, -3:].astype(int).tolist()
            # A trait that is the pair itself is a path of one step, and shown as that.
            if hits >= 2 and self.ranker.graph.target[edge] != self.answers[row]:
                fact, inverse = self._facts(np.array([edge]))[0], self.ranker.graph.relation[edge] % 2
                given = sentence(fact | {"tail_name" if inverse else "head_name": "X"})
                then = sentence(asked | {"tail_name" if row else "head_name": "X"})
                text = f"where {given}, {then} held in {hits} of {cases} cases"
                found.append({"fact": fact, "hits": hits, "cases": cases, "text": text})
        return found

    def mentions(self) -> list[dict[str, str]]:
        entities, mentions = self.graph.entities, self.ranker.sources.mentions
        return [
            {
                "entity": entities.ids[entity],
                "entity_name": entities.names[entity],
                "name": entities.names[other],
                "sentence": text,
            }
            for entity, other in zip(self.queries.entities, self.answers, strict=True)
            if mentions and (text := mentions.sentence(entity, other))
        ]

    @torch.no_grad()
    def shares(self) -> dict[str, float]:
        """How far each source lifts the fact above its shortlisted rivals, as a share of all lift."""
        parts, ranking = self.ranker.parts, self.ranker.rank(self.queries, self.answers)
        is_fact = torch.from_numpy(ranking.shortlist == self.answers[:, None])
        rivals = torch.from_numpy(ranking.possible) & ~is_fact
        rivals = rivals / rivals.sum(1, keepdim=True).clamp_min(1)

        def lead(values: torch.Tensor) -> float:
            return float((values * (is_fact.float() - rivals)).sum())

        scorer, weights = self.ranker.scorer, parts.network.weights()
        blind = scorer.bilinear and scorer.unknown_to_bilinear(self.queries, None)[1].any()
        bilinear = 0.0 if blind else float(parts.bilinear_weight)
        weight = dict(
            zip(parts.network.predictors, (weights / weights.sum() * (1 - bilinear)).tolist(), strict=True)
        )
        weight["bilinear"] = bilinear
        listed = {
            name: x.cpu().gather(1, torch.from_numpy(ranking.shortlist)) for name, x in ranking.scores.items()
        }
        lift = {name: weight[name] * lead(listed[name]) for name in PREDICTORS if name in listed}
        if parts.reranker and ranking.features is not None:
            features, relations = torch.from_numpy(ranking.features), torch.from_numpy(self.queries.relations)
            usual = (features * rivals[..., None]).sum(1, keepdim=True)
            lift["paths"] = lead(RULE_WEIGHT * features[..., BEST_RULE])
            first = ranking.first.gather(1, torch.from_numpy(ranking.shortlist))
            lift["mentions"] = round(lead(first - listed["combined"]) - lift["paths"], 3)
            for group, columns in COLUMNS.items():
                if group != "first" and not (blind and group == "bilinear"):
                    plain = features.clone()
                    plain[..., columns] = usual[..., columns]
                    change = torch.from_numpy(ranking.logits) - parts.reranker(plain, relations)
                    lift[group] = lift.get(group, 0.0) + lead(change)
            lift["shared words"] = lift.pop("mentions")  # whole names, and parts of them too
        total = sum(value for value in lift.values() if value > 1e-4)
        return {
            name: lift[name] / total
            for name in sorted(lift, key=lambda name: -lift[name])
            if lift[name] > 1e-4
        }

    @torch.no_grad()
    def components(self) -> list[dict[str, Any]]:
        """Each component of the head: its structural weight, and the neighbours it attends to most."""
        scorer, network = self.ranker.scorer, self.ranker.parts.network
        if not network.learner.layers or "structural" not in network.predictors:
            return []
        query = self.queries.take(slice(0, 1))
        subgraph = scorer.subgraph(query.entities, query.hidden)
        edges, text = subgraph.blocks[-1].edges, network.text_of(subgraph.entities, torch.float32)
        attention = network.learner.last_attention(subgraph, text)[: len(edges)].cpu().numpy()
        with scorer.lock, scorer.parts.hardware.autocast(network.encoder is not None):
            state = network.state(scorer.known(query), query.entities, query.relations)
            weights = network.predictors["structural"].mix(state).flatten().tolist()
        return [
            {
                "weight": weight,
                "neighbours": [
                    {"fact": self._facts(edges[[index]])[0], "attention": float(column[index])}
                    for index in np.argsort(-column)[:2]
                ],
            }
            for weight, column in zip(weights, attention.T, strict=True)
        ]

    def line(self) -> str:
        """The strongest piece of evidence, in one line."""
        options = [(0.05, "mainly the neural predictors")]
        options += [(0.3, mention_line(mention)) for mention in self.mentions()[:1]]
        options += [
            (0.8 * each["hits"] / (each["cases"] + DOUBT), each["text"]) for each in self.patterns()[:1]
        ]
        options += [(path["confidence"], path_line(path)) for path in self.paths()[:1]]
        return max(options)[1]

    def everything(self) -> dict[str, Any]:
        return {
            "fact": named(self.graph, self.fact),
            "probability": float(probabilities(self.ranker, self.fact[None])[0]),
            "known": bool(self.queries.hidden[0] >= 0),
            "paths": self.paths(),
            "patterns": self.patterns(),
            "mentions": self.mentions(),
            "shares": self.shares(),
            "components": self.components(),
        }


def as_lines(found: dict[str, Any]) -> Iterator[str]:
    """An explanation, for reading."""
    known = " (a known fact, judged with its own edge hidden)" if found["known"] else ""
    yield f"{sentence(found['fact'])}: probability {found['probability']:.3f}{known}"
    sections = {
        "Paths": [path_line(path) for path in found["paths"]],
        "Patterns": [pattern["text"] for pattern in found["patterns"]],
        "Mentions": [mention_line(mention) for mention in found["mentions"]],
        "Shares of its lead over other candidates": [
            f"{share:4.0%}  {name}" for name, share in found["shares"].items()
        ],
        "Components of the head, with the neighbours they attend to most": [
            f"{component['weight']:4.0%}  "
            + "; ".join(
                f"{sentence(each['fact'])} ({each['attention']:.2f})" for each in component["neighbours"]
            )
            for component in found["components"]
        ],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines))
