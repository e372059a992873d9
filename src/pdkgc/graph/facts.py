"""Arrays of facts, [n, 3] of head, relation and tail: duplicates, membership and mirrors."""

import numpy as np

from pdkgc.errors import PdkgcError

ROLES = ("head", "relation", "tail")
MIRROR_SHARE = 0.8


def no_facts() -> np.ndarray:
    return np.zeros((0, 3), dtype=np.int32)


def fact_keys(*arrays: np.ndarray) -> list[np.ndarray]:
    """One integer a fact, comparable across the arrays and ordered as the facts are."""
    sizes = np.max([facts.max(axis=0, initial=0) for facts in arrays], axis=0) + 1
    try:
        return [np.ravel_multi_index(tuple(facts.T), sizes) for facts in arrays]
    except ValueError:
        raise PdkgcError("the graph is too large: entities² × relations must stay under 2^63") from None


def distinct(facts: np.ndarray) -> np.ndarray:
    """Each fact once, in order of first appearance."""
    _, first = np.unique(fact_keys(facts)[0], return_index=True)
    return facts if len(first) == len(facts) else facts[np.sort(first)]


def is_among(facts: np.ndarray, known: np.ndarray) -> np.ndarray:
    keys, known_keys = fact_keys(facts, known)
    known_keys = np.append(np.sort(known_keys), -1)
    return known_keys[np.searchsorted(known_keys[:-1], keys)] == keys


def pair_numbers(facts: np.ndarray) -> np.ndarray:
    """Numbers from 0, equal for facts between the same two entities in either direction."""
    low, high = np.minimum(facts[:, 0], facts[:, 2]), np.maximum(facts[:, 0], facts[:, 2])
    return np.unique(low.astype(np.int64) << 32 | high, return_inverse=True)[1]


def reversal_shares(facts: np.ndarray, relation_count: int) -> dict[tuple[int, int], float]:
    """For relations (r, s), the share of distinct facts (a, r, b) for which (b, s, a) is a fact too."""
    from scipy.sparse import csr_array

    facts = facts[facts[:, 0] != facts[:, 2]]
    if not len(facts):
        return {}
    pairs, relations, rising = pair_numbers(facts), facts[:, 1], facts[:, 0] < facts[:, 2]
    shape = (pairs.max() + 1, relation_count)
    # Booleans, so that a repeated fact counts once.
    up, down = (
        csr_array((np.ones(way.sum(), dtype=bool), (pairs[way], relations[way])), shape).astype(np.int32)
        for way in (rising, ~rising)
    )
    sizes = up.sum(axis=0) + down.sum(axis=0)
    one_way = up.T @ down
    both = (one_way + one_way.T).tocoo()
    shares = both.data / sizes[both.row]
    return dict(zip(zip(both.row.tolist(), both.col.tolist(), strict=True), shares.tolist(), strict=True))


def mirror_relations(facts: np.ndarray, relation_count: int) -> dict[int, int]:
    """Symmetric relations (r -> r) and inverse pairs (both ways): 80% of each one's facts are mirrored."""
    shares = reversal_shares(facts, relation_count)
    mutual = {(r, s): min(share, shares[s, r]) for (r, s), share in shares.items() if r <= s}
    mirrors: dict[int, int] = {}
    for r, s in sorted(mutual, key=lambda pair: (-mutual[pair], pair[0] != pair[1], pair)):
        if mutual[r, s] >= MIRROR_SHARE and r not in mirrors and s not in mirrors:
            mirrors[r], mirrors[s] = s, r
    return mirrors
