"""What the OBO and RDF readers share."""

from collections.abc import Iterable

from pdkgc.graph.text import clean, fold


def describe(name: str, definition: str, synonyms: Iterable[str]) -> str:
    """The definition, then those synonyms that are more than a respelling of the name."""
    others = {fold(synonym): synonym for synonym in sorted(map(clean, synonyms)) if synonym}
    others.pop(fold(name), None)
    return clean(f"{definition} ({'; '.join(others.values())})" if others else definition)
