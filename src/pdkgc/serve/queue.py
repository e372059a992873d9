"""Facts that await a decision."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from pdkgc.reviews import Fact, Reviews

BATCH = 200
KEPT_SEARCHES = 32


class _Found(NamedTuple):
    facts: pd.DataFrame
    complete: bool  # asking for more would find no more
    rejected: set[Fact]  # when it ran, and so perhaps missing from it


class Queue:
    """The undecided rows of a slow search, such as `discover`, which runs again only when it must."""

    def __init__(self, search: Callable[..., pd.DataFrame], reviews: Reviews) -> None:
        self._search = search
        self._reviews = reviews
        self._found: dict[tuple, _Found] = {}
        self._lock = threading.Lock()  # clients that ask at once share one search

    def pending(self, top: int, **filters: str | None) -> pd.DataFrame:
        key = tuple(filters.items())
        with self._lock:
            verdicts = {decision.fact: decision.verdict for decision in self._reviews.decisions()}
            rejected = {fact for fact, verdict in verdicts.items() if verdict == "rejected"}

            def undecided(found: _Found) -> pd.DataFrame:
                facts = zip(found.facts["head"], found.facts["relation"], found.facts["tail"], strict=True)
                return found.facts.loc[[fact not in verdicts for fact in facts]].head(top)

            found = self._found.pop(key, None)
            if not (
                found and found.rejected <= rejected and (found.complete or len(undecided(found)) == top)
            ):
                wanted = top + BATCH + len(verdicts)
                facts = self._search(top=wanted, **filters)
                found = _Found(facts, len(facts) < wanted, rejected)
            self._found[key] = found
            if len(self._found) > KEPT_SEARCHES:
                del self._found[next(iter(self._found))]
            return undecided(found)
