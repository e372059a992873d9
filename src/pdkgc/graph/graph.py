"""A graph, and the record of how it was read."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pdkgc.graph.facts import distinct, no_facts
from pdkgc.graph.text import is_english
from pdkgc.graph.vocabulary import Vocabulary

_LANGUAGE_SAMPLE = 1_000


@dataclass
class Notes:
    """What a reader understood and what it left out, for `inspect`."""

    source: str = ""
    split: str = "given"
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # file -> role -> column
    set_aside: Counter[str] = field(default_factory=Counter)  # what and why -> how many
    remarks: list[str] = field(default_factory=list)
    language_tag: str = ""

    def leave_out(self, what: str, count: int = 1) -> None:
        if count:
            self.set_aside[what] += int(count)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Facts are int32 arrays [n, 3] of head, relation and tail. `added` came after training."""

    entities: Vocabulary
    relations: Vocabulary
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    added: np.ndarray = field(default_factory=no_facts)
    notes: Notes = field(default_factory=Notes)

    def __repr__(self) -> str:
        sizes = len(self.entities), len(self.relations), len(self.facts)
        return "Graph({:,} entities, {:,} relations, {:,} facts)".format(*sizes)

    @cached_property
    def facts(self) -> np.ndarray:
        """Every known fact, once."""
        return distinct(np.concatenate([self.train, self.valid, self.test, self.added]))

    def language(self) -> str:
        """Either "en" or "other": by the text's language tag if it has one, else by a sample of the text."""
        if self.notes.language_tag:
            return "en" if self.notes.language_tag.split("-")[0] == "en" else "other"
        entities = self.entities
        with_text = np.flatnonzero(entities.named | np.array(list(map(bool, entities.descriptions)), bool))
        sample = with_text[:: max(1, len(with_text) // _LANGUAGE_SAMPLE)]
        texts = (f"{entities.names[index]} {entities.descriptions[index][:300]}" for index in sample)
        return "en" if is_english(texts) else "other"
