import gzip
import os
from pathlib import Path

import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file of the given name, gzipped if the name says so."""

    def save(name, content):
        data = content.encode() if isinstance(content, str) else content
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
        return path

    return save


@pytest.fixture
def triples():
    """A graph's facts, or one split's, as a set of ids."""

    def triples(graph, split="facts"):
        entity, relation = graph.entities.ids, graph.relations.ids
        return {(entity[h], relation[r], entity[t]) for h, r, t in getattr(graph, split)}

    return triples


@pytest.fixture
def real_data():
    folder = os.environ.get("PDKGC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PDKGC_DATA does not name a folder of real graphs")
    return Path(folder)
