from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from toys import edges_of

from pdkgc.adjacency import Adjacency, Queries, both_ways
from pdkgc.evidence import mentions, paths
from pdkgc.evidence.gaps import Gaps
from pdkgc.evidence.likeness import Space, likeness
from pdkgc.evidence.patterns import Patterns
from pdkgc.evidence.rules import DOUBT, mine
from pdkgc.graph import Vocabulary


def small_graph(seed):
    facts = np.unique(np.random.default_rng(seed).integers([14, 2, 14], size=(40, 3)), axis=0)
    edges = defaultdict(set)
    for entity, relation, answer in both_ways(facts).tolist():
        edges[entity].add((relation, answer))
    return Adjacency.of(facts, 14, 2), edges


def all_paths(edges, visited, relations=()):
    for relation, target in edges[visited[-1]] if len(relations) < 3 else ():
        if target not in visited:
            yield (*relations, relation), target
            yield from all_paths(edges, (*visited, target), (*relations, relation))


def code(relations):
    return sum((relation + 1) * 5**place for place, relation in enumerate(reversed(relations)))


@pytest.mark.parametrize("seed", range(3))
def test_rules_and_their_use_match_brute_force(seed):
    graph, edges = small_graph(seed)
    hits, cases = Counter(), Counter()
    for entity in range(14):
        for relations, end in set(all_paths(edges, (entity,))):
            for relation in {relation for relation, _ in edges[entity]}:
                if relations != (relation,):
                    cases[relation, code(relations)] += 1
                    hits[relation, code(relations)] += (relation, end) in edges[entity]
    rules = mine(graph, 3, 1e9, 0)
    expected = {rule: (count, cases[rule]) for rule, count in hits.items() if count >= 2}
    assert {(r, c): (h, n) for r, c, h, n in zip(*rules[:4], strict=True)} == expected

    scores = np.zeros((14, 14), np.float32)
    queries = Queries.of(range(14), [1] * 14)
    shortlist, features = paths.shortlist_by_paths(graph, rules, queries, np.full(14, -1), scores, 14, True)
    for entity in range(14):
        best = np.zeros(14)
        for relations, end in all_paths(edges, (entity,)):
            count, total = expected.get((1, code(relations)), (0, 0))
            best[end] = max(best[end], count / (total + DOUBT))
        np.testing.assert_allclose(features[entity, :, 0], best[shortlist[entity]], rtol=1e-6)
        np.testing.assert_allclose(features[entity, :, 0], np.sort(best)[::-1], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_hiding_an_edge_equals_removing_it(seed):
    graph, _ = small_graph(seed)
    rules, everyone = mine(graph, 3, 1e9, 0), np.arange(14)[None]
    vectors = Space.of(np.random.default_rng(0).standard_normal((14, 4)))

    def evidence(known, query):
        scores = np.zeros((1, 14), np.float32)
        listed, by_paths = paths.shortlist_by_paths(known, rules, query, np.array([-1]), scores, 14, True)
        by_patterns = Patterns(known)(query, everyone)[0, ..., :3]
        return by_paths[0, listed[0].argsort(), :4], by_patterns, likeness(known, vectors, query, everyone)

    all_facts = np.unique(graph.facts(np.arange(len(graph.target))), axis=0)
    for index, (head, relation, tail) in enumerate(all_facts):
        if head != tail:
            query = Queries.of([head], [2 * relation])
            hiding = query._replace(hidden=graph.find(*query[:2], np.array([tail])))
            without = Adjacency.of(np.delete(all_facts, index, axis=0), 14, 2)
            for found, expected in zip(evidence(graph, hiding), evidence(without, query), strict=True):
                np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_pattern_counts_those_who_share_a_trait():
    born, speaks, paris, french, german = 0, 1, 5, 6, 7
    facts = [[person, born, paris] for person in range(5)] + [
        [1, speaks, french],
        [2, speaks, french],
        [3, speaks, german],
    ]
    found = Patterns(Adjacency.of(np.array(facts), 8, 2))(
        Queries.of([0], [2 * speaks]), np.array([[french, german]])
    )
    assert found[0, 0, :, -2:].tolist() == [[2, 3], [1, 3]]


def test_mentions_find_whole_names_whatever_their_case_number_or_qualifier():
    rows = [
        ("a", "tombstone , NN , 1", "One of the Grave Markers. It is cut from stone, in New York."),
        ("b", "grave marker (object)", ""),
        ("c", "stone", ""),
        ("d", "New", ""),
        ("e", "York Minster", ""),
        ("f", "marker", ""),
    ]
    found = mentions.Mentions(
        Vocabulary().extended([], pd.DataFrame(rows, columns=["id", "name", "description"]))
    )
    features = found.features(np.array([0, 1]), np.array([[1, 2, 4], [0, 5, 2]]))
    whole, ends = (features[..., mentions.FEATURES.index(name)] for name in ("whole a", "ends name a"))
    assert whole[0, 0] > whole[0, 1] > whole[0, 2] == 0
    assert features[1, 0, mentions.FEATURES.index("whole b")] == whole[0, 0]
    assert ends[1].tolist() == [0, 1, 0]
    assert found.sentence(0, 2) == "It is cut from stone, in New York."
    assert found.sentence(0, 4) is None


def test_someone_with_a_birthplace_lacks_no_second_one_and_a_city_lacks_none(toy):
    graph, born = edges_of(toy), np.array([2 * toy.relations.find("born_in")])
    people = np.array([toy.entities.find(f"p{person}") for person in range(120)])
    gaps, has_one = Gaps(graph).table(people, born)[:, 0], graph.answer_counts(people, born) > 0
    city = Gaps(graph).table(np.array([toy.entities.find("Ashford")]), born).item()
    assert gaps[~has_one].min() > 100 * max(gaps[has_one].max(), city)
