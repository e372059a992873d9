import os
import subprocess
import sys

import numpy as np
import pytest

from pdkgc.graph import mirror_relations
from pdkgc.graph.facts import distinct, is_among
from pdkgc.graph.split import held_out_sizes, split


def random_facts(count, entities, relation, seed=0):
    heads, tails = np.random.default_rng(seed).integers(entities, size=(2, count))
    return distinct(np.stack([heads, np.full(count, relation), tails], axis=1).astype(np.int32))


def reverse(facts, relation):
    return np.stack([facts[:, 2], np.full(len(facts), relation, np.int32), facts[:, 0]], axis=1)


def as_set(facts):
    return set(map(tuple, facts.tolist()))


@pytest.mark.parametrize(
    ("facts", "sizes"),
    [(1_000, (150, 100)), (10_000, (750, 500)), (100_000, (5_000, 5_000)), (10**7, (20_000,) * 2)],
)
def test_small_graphs_hold_out_more_and_large_ones_are_capped(facts, sizes):
    assert held_out_sizes(facts) == sizes


def test_a_chain_splits_and_its_inner_entities_keep_a_fact():
    chain = np.array([(node, 0, node + 1) for node in range(200)], dtype=np.int32)
    train, valid, test = split(chain, 1, seed=0)
    assert (len(train), len(valid), len(test)) == (150, 30, 20)
    assert as_set(train) | as_set(valid) | as_set(test) == as_set(chain)
    assert set(range(1, 200)) <= set(train[:, [0, 2]].ravel().tolist())


def test_a_tree_holds_out_leaves_as_often_as_it_has_them():
    tree = np.array([(node, 0, (node - 1) // 4) for node in range(1, 4000)], dtype=np.int32)
    held_out = np.concatenate(split(tree, 1, seed=0)[1:])
    assert np.mean(held_out[:, 0] >= 1000) == pytest.approx(0.75, abs=0.05)


def test_a_fact_stays_with_its_mirror():
    broader, routes, fathers = (random_facts(600, 300, relation, seed=relation) for relation in (0, 2, 3))
    mothers = random_facts(900, 300, 4, seed=4)
    mirrors = [reverse(broader, 1), reverse(routes[:200], 2), reverse(fathers, 5), reverse(mothers, 5)]
    train, valid, test = split(
        distinct(np.concatenate([broader, routes, fathers, mothers, *mirrors])), 6, seed=1
    )
    for held_out, others in ((valid, np.concatenate([train, test])), (test, train)):
        for relation, mirror in [(0, 1), (1, 0), (2, 2), (3, 5), (5, 3), (4, 5), (5, 4)]:
            own = held_out[held_out[:, 1] == relation]
            assert len(own) and not is_among(reverse(own, mirror), others).any()


def test_every_relation_keeps_a_training_fact():
    facts = np.concatenate([random_facts(2, 20, relation, seed=relation) for relation in range(100)])
    assert set(split(facts, 100, seed=0)[0][:, 1].tolist()) == set(range(100))


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_a_tiny_graph_loses_no_fact(count):
    facts = np.array([(0, 0, node) for node in range(count)], dtype=np.int32)
    parts = split(facts, 1, seed=0)
    assert len(parts[0]) and sum(map(len, parts)) == count


def test_the_split_depends_on_the_seed_and_not_on_row_order():
    facts = random_facts(500, 100, 0)
    for one, other in zip(split(facts, 1, seed=3), split(facts[::-1], 1, seed=3), strict=True):
        assert np.array_equal(one, other)
    assert as_set(split(facts, 1, seed=3)[2]) != as_set(split(facts, 1, seed=4)[2])


def test_the_split_is_the_same_for_any_hash_seed_or_thread_count(tmp_path):
    path = tmp_path / "graph.nt"
    path.write_text("".join(f"<urn:e{n}> <urn:r{n % 3}> <urn:e{n * n % 97}> .\n" for n in range(200)))
    script = (
        "import sys; from pdkgc.readers import read; g = read(sys.argv[1]);"
        "print(g.entities.ids, g.test.tolist(), 'torch' in sys.modules)"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script, path],
            env={**os.environ, "PYTHONHASHSEED": n, "OMP_NUM_THREADS": n},
        )
        for n in "12"
    }
    assert len(outputs) == 1
    assert outputs.pop().strip().endswith(b"]] False")


def test_mirror_relations_finds_symmetric_and_inverse_ones_only():
    married, parent, likes = (random_facts(100, 500, relation, seed=relation) for relation in (0, 1, 3))
    loops = np.array([(node, 4, node) for node in range(9)])
    facts = np.concatenate(
        [married, reverse(married[:90], 0), parent, reverse(parent, 2), likes, reverse(likes[:20], 3), loops]
    )
    assert mirror_relations(facts, 6) == {0: 0, 1: 2, 2: 1}
    assert mirror_relations(np.concatenate([facts, *[likes[:20]] * 50]), 6) == {0: 0, 1: 2, 2: 1}
    assert mirror_relations(facts[:0], 6) == {}
