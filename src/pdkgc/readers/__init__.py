"""Reading the graph that a user already has."""

from pdkgc.readers.sources import read, read_facts, read_texts

__all__ = ["read", "read_facts", "read_texts"]
