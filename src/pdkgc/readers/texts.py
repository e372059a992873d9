"""Names, descriptions and types from a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph import Notes
from pdkgc.graph.text import clean
from pdkgc.graph.vocabulary import TEXT_COLUMNS
from pdkgc.readers.formats import read_tabular
from pdkgc.readers.headers import content_columns, find_column, plain, record_columns
from pdkgc.readers.table import Rows, Table, cleaned

_ID_NAMES = ["id", "identifier", "iri", "uri", "curie", "entityid", "nodeid", "relationid", "qid"]
TEXT_NAMES = {
    "id": [*_ID_NAMES, "entity", "node", "relation", "predicate", "abbreviation", "key"],
    "name": ["name", "preflabel", "label", "title", "displayname", "entityname", "relationname", "metaedge"],
    "description": ["description", "definition", "desc", "def", "comment", "abstract", "summary", "text"],
    "type": ["type", "category", "kind", "class", "entitytype", "nodetype"],
}
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Texts:
    """Columns id, name, description and type. Only a user's own table has an origin."""

    frame: pd.DataFrame
    origin: str = ""
    has_header: bool = True

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[str]]) -> "Texts":
        return cls(pd.DataFrame([list(map(clean, row)) for row in rows], columns=TEXT_COLUMNS, dtype=str))


def read_text_table(source: Any, encoding: str, notes: Notes) -> Texts:
    data = read_tabular(source, encoding, _is_header, notes)
    # Without a header, a cell that hardly any row has is more likely a stray separator than a column.
    table = data.table(width=int(np.quantile(data.widths, 0.9))) if isinstance(data, Rows) else data
    roles = _roles(table)
    record_columns(table, roles, notes)
    texts = text_frame({role: cleaned(table.column(position)) for role, position in roles.items()})
    if "name" not in roles and (texts["description"].str.len() <= _LONGEST_NAME).mean() > 0.9:
        texts["name"] = texts["description"].str[:_LONGEST_NAME]
    texts = texts[(texts != "").any(axis=1)]
    for row in texts.index[texts["id"] == ""][:1]:
        raise PdkgcError(f"{table.place(row)}: the id is missing")
    notes.leave_out(f"later rows for an id in {table.origin}", texts["id"].duplicated().sum())
    return Texts(texts.drop_duplicates("id", ignore_index=True), table.origin, table.header is not None)


def text_frame(columns: dict[str, pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(columns).reindex(columns=TEXT_COLUMNS, fill_value="").astype(str)


def _named_roles(header: Sequence[str]) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role, names in TEXT_NAMES.items():
        # Neo4j's "name:ID" is both the id and the name.
        cells = [cell.partition(":")[0] if role != "id" and plain(cell) == "id" else cell for cell in header]
        if (position := find_column(cells, names)) is not None:
            roles[role] = position
    return roles


def _is_header(row: list[str]) -> bool:
    """One usual name among several cells could be data: an entity may be called "class" or "entity"."""
    usual = {plain(row[position]) for position in _named_roles(row).values()}
    return len(usual) > 1 or bool(usual & {"id", "name", "description", "label"})


def _roles(table: Table) -> dict[str, int]:
    roles = _named_roles(table.header or [])
    if "id" in roles and len(roles) > 1:
        return roles
    unclaimed = [position for position in content_columns(table) if position not in roles.values()]
    if "id" not in roles and "name" in roles and not any(at < roles["name"] for at in unclaimed):
        return {"id": roles["name"], **roles}
    if "id" not in roles and roles and unclaimed:
        return {"id": unclaimed[0], **roles}
    free = [role for role in TEXT_COLUMNS if role not in roles]
    if len(unclaimed) > len(free) or ("id" in free and not unclaimed):
        raise PdkgcError(
            f"{table.origin}: expected columns named id, name, description and, optionally, type"
        )
    return roles | dict(zip(free, unclaimed, strict=False))
