"""The entities or the relations of a graph: their ids, their text, and how a user names them."""

from __future__ import annotations

import difflib
import heapq
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph.text import clean, fold, name_from_id

UNKNOWN, AMBIGUOUS = -1, -2
TEXT_COLUMNS = ["id", "name", "description", "type"]
_QUALIFIER = re.compile(r"[,(\[]")
_CHOICES_SHOWN = 8
_TYPO_CANDIDATES = 50_000


def _stem(name: str) -> str:
    """The name before any qualifier: "paris" for "Paris, Texas" and for "Paris (band)"."""
    return fold(_QUALIFIER.split(name, maxsplit=1)[0])


def _index(keys: Iterable[str]) -> dict[str, int]:
    index: dict[str, int] = {}
    for position, key in enumerate(keys):
        index[key] = AMBIGUOUS if key in index else position
    return index


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Parallel lists, with "" for absent text. `named` is false where a name was made from the id."""

    ids: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    named: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=bool))
    kind: str = "entity"

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Vocabulary({len(self):,} {self.kind} ids)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.to_frame().equals(other.to_frame())

    def find(self, key: str) -> int:
        """The index of an id, else a name, else a name in any case, else a name without its qualifier."""
        key = clean(str(key))
        position = self._resolve(key)
        if position == AMBIGUOUS:
            choices = self._choices(key)
            more = f" and {len(choices) - _CHOICES_SHOWN} more" if len(choices) > _CHOICES_SHOWN else ""
            listed = self._listed(choices[:_CHOICES_SHOWN])
            raise PdkgcError(f"{self.kind} {key!r} is ambiguous; give one of these ids: {listed}{more}")
        if position == UNKNOWN:
            near = self._near(key)
            hint = f"; did you mean {self._listed(near)}?" if near else ""
            raise PdkgcError(f"unknown {self.kind} {key!r}{hint}")
        return position

    def lookup(self, keys: Iterable[str]) -> np.ndarray:
        """`find` for many keys, with -1 for an unknown key and -2 for an ambiguous one."""
        codes, distinct = pd.factorize(pd.Series(keys if hasattr(keys, "dtype") else list(keys), dtype=str))
        found = [self._resolve(clean(key)) for key in distinct.tolist()]
        return np.array([*found, UNKNOWN], dtype=np.int64)[codes]  # a missing value has code -1

    def search(self, text: str, limit: int = 10) -> list[int]:
        """Matches for a search box: the id, then names that start with the text, then names that hold it."""
        text = clean(text)
        needle = fold(text)
        hits = (
            (not name.startswith(needle), len(name), position)
            for position, name in enumerate(self._folded_names)
            if needle in name
        )
        by_id = [self._by_id[text]] if text in self._by_id else []
        return list(dict.fromkeys(by_id + [hit[-1] for hit in heapq.nsmallest(limit, hits)]))[:limit]

    def texts(self, rows: slice = slice(None)) -> list[str]:
        """What a language model reads: "name (type): description", less the parts that are absent."""
        return [
            name + (f" ({kind})" if kind else "") + (f": {about}" if about and about != name else "")
            for name, kind, about in zip(
                self.names[rows], self.types[rows], self.descriptions[rows], strict=True
            )
        ]

    def to_frame(self) -> pd.DataFrame:
        columns = zip(TEXT_COLUMNS, (self.ids, self.names, self.descriptions, self.types), strict=True)
        return pd.DataFrame(dict(columns), dtype=str).assign(named=self.named)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, kind: str = "entity") -> Vocabulary:
        ids, names, descriptions, types = (frame[column].tolist() for column in TEXT_COLUMNS)
        return cls(ids, names, descriptions, types, frame["named"].to_numpy(dtype=bool), kind)

    def extended(self, ids: Iterable[str], text_table: pd.DataFrame | None = None) -> Vocabulary:
        """A copy with both arguments' new ids appended, and text replaced where the table gives some."""
        table = pd.DataFrame() if text_table is None else text_table
        given = {column: table[column].fillna("").tolist() for column in TEXT_COLUMNS if column in table}
        text_ids = given.get("id", [])
        positions = dict(self._by_id)
        for identifier in chain(ids, text_ids):
            positions.setdefault(identifier, len(positions))
        blanks = [""] * (len(positions) - len(self))
        given_names = [name if named else "" for name, named in zip(self.names, self.named, strict=True)]
        names, descriptions, types = given_names + blanks, self.descriptions + blanks, self.types + blanks
        for values, column in zip((names, descriptions, types), TEXT_COLUMNS[1:], strict=True):
            for identifier, value in zip(text_ids, given.get(column, []), strict=False):
                if value:
                    values[positions[identifier]] = value
        named = np.array([bool(name) for name in names], dtype=bool)
        shown = [
            name or old_name or name_from_id(identifier)
            for name, old_name, identifier in zip(names, self.names + blanks, positions, strict=True)
        ]
        return Vocabulary(list(positions), shown, descriptions, types, named, self.kind)

    # Each index is built on first need, so that finding an id never pays for folding a million names.
    @cached_property
    def _by_id(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self)), strict=True))

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return _index(self.names)

    @cached_property
    def _folded_names(self) -> list[str]:
        return list(map(fold, self.names))

    @cached_property
    def _by_folded_name(self) -> dict[str, int]:
        return _index(self._folded_names)

    @cached_property
    def _by_stem(self) -> dict[str, int]:
        return _index(map(_stem, self.names))

    def _resolve(self, key: str) -> int:
        if key in self._by_id:
            return self._by_id[key]
        if key in self._by_name:
            return self._by_name[key]
        if not fold(key):
            return UNKNOWN
        if fold(key) in self._by_folded_name:
            return self._by_folded_name[fold(key)]
        return self._by_stem.get(fold(key), UNKNOWN)

    def _choices(self, key: str) -> list[int]:
        if key in self._by_name:
            return [position for position, name in enumerate(self.names) if name == key]
        spelling = fold if fold(key) in self._by_folded_name else _stem
        return [position for position, name in enumerate(self.names) if spelling(name) == fold(key)]

    def _near(self, key: str) -> list[int]:
        typed = fold(key)
        spellings = {
            spelling: position
            for position, pair in enumerate(zip(map(fold, self.ids), map(_stem, self.names), strict=True))
            for spelling in pair
            # difflib is slow, and a typo seldom changes both ends of a word.
            if spelling[:1] == typed[:1] or spelling[-1:] == typed[-1:]
        }
        pool = heapq.nsmallest(_TYPO_CANDIDATES, spellings, key=lambda word: abs(len(word) - len(typed)))
        close = [spellings[word] for word in difflib.get_close_matches(typed, pool, n=3, cutoff=0.7)]
        return list(dict.fromkeys(close + (self.search(key, 3) if key else [])))[:3]

    def _listed(self, positions: list[int]) -> str:
        def label(position: int) -> str:
            identifier, name = self.ids[position], self.names[position]
            if identifier == name or not self.named[position]:
                return repr(identifier)
            about = self.descriptions[position][:40].strip() if len(positions) > 1 else ""
            return f"{identifier!r} ({f'{name}: {about}' if about else name!r})"

        return ", ".join(map(label, positions))
