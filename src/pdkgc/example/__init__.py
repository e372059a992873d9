"""The graph that `pdkgc demo` trains on: countries, capitals, borders, languages, currencies and regions."""

from pathlib import Path

from pdkgc.graph import Graph
from pdkgc.readers import read

FOLDER = Path(__file__).parent


def graph() -> Graph:
    return read(FOLDER)
