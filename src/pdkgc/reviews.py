"""A curator's decisions on proposed facts, kept in SQLite in the model folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph.facts import ROLES

FILE_NAME = "reviews.sqlite"
FORMAT_VERSION = 1

Fact = tuple[str, str, str]
Verdict = Literal["accepted", "rejected"]

# A log rather than a state, so that undoing a change of mind restores the earlier verdict.
_SCHEMA = """
CREATE TABLE decisions (
    number INTEGER PRIMARY KEY,
    head TEXT NOT NULL,
    relation TEXT NOT NULL,
    tail TEXT NOT NULL,
    verdict TEXT NOT NULL CHECK (verdict IN ('accepted', 'rejected')),
    time TEXT NOT NULL
)"""
_COLUMNS = "head, relation, tail, verdict, time"


class Decision(NamedTuple):
    head: str
    relation: str
    tail: str
    verdict: Verdict
    time: str

    @property
    def fact(self) -> Fact:
        return self.head, self.relation, self.tail


class Reviews:
    """The decisions of one model folder. Threads and processes may share it: each call is a transaction."""

    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder) / FILE_NAME

    def accept(self, head: str, relation: str, tail: str) -> Decision:
        return self.decide((head, relation, tail), "accepted")

    def reject(self, head: str, relation: str, tail: str) -> Decision:
        return self.decide((head, relation, tail), "rejected")

    def decide(self, fact: Fact, verdict: Verdict) -> Decision:
        """Record a verdict, which overrides any earlier one. It is on disk when this returns."""
        decision = Decision(*fact, verdict, datetime.now(UTC).isoformat(timespec="seconds"))
        self._record([decision])
        return decision

    def _record(self, decisions: list[Decision]) -> None:
        with self._transaction(write=True) as database:
            if not self._has_table(database):
                database.execute(_SCHEMA)
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.executemany(f"INSERT INTO decisions ({_COLUMNS}) VALUES (?, ?, ?, ?, ?)", decisions)

    def undo(self, fact: Fact | None = None) -> Decision | None:
        """Take back the latest decision, or the latest on one fact, and return it; None if there is none."""
        if not self.path.exists():
            return None
        where = "WHERE (head, relation, tail) = (?, ?, ?)" if fact else ""
        with self._transaction(write=True) as database:
            if not self._has_table(database):
                return None
            latest = f"SELECT number, {_COLUMNS} FROM decisions {where} ORDER BY number DESC LIMIT 1"
            row = database.execute(latest, fact or ()).fetchone()
            if row is None:
                return None
            database.execute("DELETE FROM decisions WHERE number = ?", row[:1])
        return Decision(*row[1:])

    def decisions(self) -> list[Decision]:
        """The decision in force on each fact, oldest first."""
        if not self.path.exists():
            return []
        latest = "SELECT max(number) FROM decisions GROUP BY head, relation, tail"
        query = f"SELECT {_COLUMNS} FROM decisions WHERE number IN ({latest}) ORDER BY number"
        with self._transaction(write=False) as database:
            return [Decision(*row) for row in database.execute(query)] if self._has_table(database) else []

    def accepted(self) -> pd.DataFrame:
        """The accepted facts as ids, in the columns head, relation and tail."""
        return self._facts("accepted")

    def rejected(self) -> pd.DataFrame:
        """The rejected facts as ids, in the columns head, relation and tail."""
        return self._facts("rejected")

    def copy_to(self, folder: str | Path) -> None:
        """Copy the decisions into an existing folder. Those that it already holds stay in force."""
        target = Reviews(folder)
        decided = {decision.fact for decision in target.decisions()}
        if missing := [decision for decision in self.decisions() if decision.fact not in decided]:
            target._record(missing)

    def _facts(self, verdict: Verdict) -> pd.DataFrame:
        facts = [decision.fact for decision in self.decisions() if decision.verdict == verdict]
        return pd.DataFrame(facts, columns=ROLES, dtype=str)

    def _has_table(self, database: sqlite3.Connection) -> bool:
        """False for the empty file that an interrupted first decision leaves."""
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0 and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            return False
        if version != FORMAT_VERSION:
            raise PdkgcError(f"{self.path} has format version {version}; this pdkgc reads {FORMAT_VERSION}")
        return True

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        # Readers ask for "rw", not "ro": it creates nothing and opens read-only files just the same, but it
        # can also roll back the journal that a killed writer left.
        uri = f"{self.path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}"
        try:
            with closing(sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
                database.commit()
        except sqlite3.Error as error:
            action = "write" if write else "read"
            raise PdkgcError(f"cannot {action} the decisions in {self.path}: {error}") from error
