"""The automatic split into train, valid and test."""

import numpy as np

from pdkgc.graph.facts import fact_keys, pair_numbers, reversal_shares

MAX_HELD_OUT = 20_000
# Lower than the bar for calling two relations mirrors: half a relation is enough to leak.
_LINKED_SHARE = 0.5


def held_out_sizes(fact_count: int) -> tuple[int, int]:
    """Valid and test: 15% and 10% up to 5,000 facts, easing to 5% each, and never above the cap."""
    valid = max(0.05 * fact_count, min(0.15 * fact_count, 750))
    test = max(0.05 * fact_count, min(0.10 * fact_count, 500))
    return min(round(valid), MAX_HELD_OUT), min(round(test), MAX_HELD_OUT)


def split(
    facts: np.ndarray, relation_count: int, seed: int, *, with_test: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hold out a random sample of distinct facts, each with its mirrors, whatever the order of the rows.

    Every relation keeps a training fact, and so does every entity that has two. An entity's only fact
    may be held out: otherwise no leaf of a taxonomy would ever be tested.
    """
    facts = facts[np.argsort(fact_keys(facts)[0])]
    groups = _mirror_groups(facts, relation_count)
    turns = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]

    sizes = np.bincount(turns)  # facts by the turn at which their group is drawn
    first, last = _first_and_last_turns(facts[:, [0, 2]], turns)
    sizes[last[first < last]] = 0
    last = _first_and_last_turns(facts[:, [1]], turns)[1]
    sizes[last[last >= 0]] = 0

    valid_size, test_size = held_out_sizes(len(facts))
    drawn_before = np.cumsum(sizes) - sizes
    held = ((sizes > 0) & (drawn_before < valid_size + with_test * test_size))[turns]
    order = np.flatnonzero(held)[np.argsort(turns[held], kind="stable")]
    is_valid = drawn_before[turns[order]] < valid_size
    return facts[~held], facts[order[is_valid]], facts[order[~is_valid]]


def _mirror_groups(facts: np.ndarray, relation_count: int) -> np.ndarray:
    """Numbers from 0, equal for a fact and its reverse under the same relation or an inverse one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    linked = [
        pair for pair, share in reversal_shares(facts, relation_count).items() if share >= _LINKED_SHARE
    ]
    ends = np.array(linked, dtype=np.int32).reshape(-1, 2).T
    links = coo_array((np.ones(len(linked)), tuple(ends)), shape=(relation_count, relation_count))
    families = connected_components(links, directed=False)[1]
    return np.unique(pair_numbers(facts) * relation_count + families[facts[:, 1]], return_inverse=True)[1]


def _first_and_last_turns(owners: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, last = np.full(owners.max() + 1, len(turns)), np.full(owners.max() + 1, -1)
    for column in owners.T:
        np.minimum.at(first, column, turns)
        np.maximum.at(last, column, turns)
    return first, last
