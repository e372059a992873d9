"""Every path from an entity that repeats no entity and does not fan out too widely."""

from typing import NamedTuple

import numpy as np

from pdkgc.adjacency import Adjacency
from pdkgc.hardware import kernel

MOST_WALKS = 1 << 16  # from one entity
LONGEST = 4


class Walks(NamedTuple):
    """Paths in breadth-first order. Path 0 is the empty one."""

    end: np.ndarray
    edge: np.ndarray  # the last one
    parent: np.ndarray  # the path without that edge
    length: np.ndarray
    code: np.ndarray  # the relations, as digits in base relation_count + 1
    fan_out: np.ndarray  # the product of the sizes of the runs taken
    seen: np.ndarray  # scratch table of `first_of_kind`

    @classmethod
    def empty(cls) -> "Walks":
        end, edge, parent, length, code, fan_out = np.empty((6, MOST_WALKS), np.int64)
        return cls(end, edge, parent, length, code, fan_out, np.empty(2 * MOST_WALKS, np.int64))


@kernel
def walk(graph: Adjacency, start: int, hidden: int, reach: np.ndarray, walks: Walks) -> int:
    """Fill `walks` and count them. A path of length l is taken if its fan-out is at most reach[l - 1]."""
    end, edges, parent, length, code, fan_out, _ = walks
    end[0], parent[0], length[0], code[0], fan_out[0] = start, 0, 0, 0, 1
    count, path = 1, 0
    while path < count and length[path] < LONGEST:
        here, limit = end[path], reach[length[path]]
        before, earlier = end[parent[path]], end[parent[parent[path]]]
        edge, last = graph.offsets[here], graph.offsets[here + 1]
        while edge < last and fan_out[path] <= limit:
            stop = graph.run_offsets[graph.run[edge] + 1]
            spread = fan_out[path] * (stop - edge)
            if spread <= limit:
                kind = code[path] * (graph.relation_count + 1) + graph.relation[edge] + 1
                for step in range(edge, stop):
                    target = graph.target[step]
                    returns = target == start or target == here or target == before or target == earlier  # noqa: SIM109
                    if returns or step == hidden:
                        continue
                    if count == len(end):
                        return count
                    end[count], edges[count], parent[count] = target, step, path
                    length[count], code[count], fan_out[count] = length[path] + 1, kind, spread
                    count += 1
            edge = stop
        path += 1
    return count


@kernel
def forget(walks: Walks, count: int) -> int:
    """Clear enough of the table for `count` paths, and give the mask that `first_of_kind` takes."""
    size = 16
    while size < 2 * count:
        size *= 2
    walks.seen[:size] = 0
    return size - 1


@kernel
def first_of_kind(seen: np.ndarray, mask: int, code: int, end: int) -> bool:
    """Whether no path since `forget` had these relations and this end."""
    key = (code * 0x2545F4914F6CDD1D + end) * 0x5851F42D4C957F2D
    place = (key >> 40) & mask
    while seen[place] != 0:
        if seen[place] == key:
            return False
        place = (place + 1) & mask
    seen[place] = key
    return True
