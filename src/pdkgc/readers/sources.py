"""The public readers: they tell what kind of source they were given, and hand it on."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph import Graph, Notes
from pdkgc.readers.assemble import UNSPLIT, Contents, assemble, with_texts
from pdkgc.readers.edges import ROLES, Columns, read_edges
from pdkgc.readers.folders import read_folder
from pdkgc.readers.formats import as_path
from pdkgc.readers.table import cleaned
from pdkgc.readers.texts import read_text_table


def read(
    source: Any,
    *,
    entities: Any = None,
    relations: Any = None,
    columns: Columns = None,
    encoding: str = "utf-8",
    language: str | None = None,
    seed: int = 0,
) -> Graph:
    """Read a graph, and split it unless it comes split.

    `source` is a file, a folder, a benchmark's name, a DataFrame, a list of triples, a NetworkX graph, a
    PyKEEN triples factory or a Graph. `entities` and `relations` are tables of text, as paths or
    DataFrames. `columns` gives the head, relation and tail, by name or by number from 1. `language`
    picks among the labels of an RDF file.
    """
    is_path = isinstance(source, str) or hasattr(source, "__fspath__")
    notes = Notes(source=str(source) if is_path else f"the {type(source).__name__}")
    if isinstance(source, Graph):
        if entities is None and relations is None:
            return source
        notes = deepcopy(source.notes)
    entity_texts, relation_texts = (
        [] if table is None else [read_text_table(table, encoding, notes)] for table in (entities, relations)
    )
    found = (
        _read_path(source, columns, encoding, language, notes, seed)
        if is_path
        else _read_object(source, columns, notes)
    )
    if isinstance(found, Graph):
        return replace(
            found,
            entities=with_texts(found.entities, entity_texts, notes),
            relations=with_texts(found.relations, relation_texts, notes),
            notes=notes,
        )
    found.entity_texts += entity_texts
    found.relation_texts += relation_texts
    return assemble(found, notes, seed)


def read_facts(
    source: Any, *, columns: Columns = None, encoding: str = "utf-8"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A user's rows with all their columns, and row for row their cleaned head, relation and tail.

    Repeated and incomplete rows stay, with "" for what is missing.
    """
    # In a short list of facts, a first row that is like no other is nothing unusual.
    edges = read_edges(source, columns, encoding, Notes(), rows_to_guess=20)
    table = edges.table
    role_at = {position: role for role, position in edges.roles.items()}
    header = table.header or [role_at.get(at, f"column_{at + 1}") for at in range(table.width)]
    rows = table.frame
    if rows is None:
        rows = pd.DataFrame({position: table.column(position).to_pandas() for position in range(table.width)})
    facts = pd.DataFrame({role: cleaned(edges.column(role)) for role in ROLES})
    return rows.set_axis(header, axis=1).reset_index(drop=True), facts


def read_texts(source: Any, *, encoding: str = "utf-8") -> pd.DataFrame:
    """A table of text, as columns id, name, description and type."""
    return read_text_table(source, encoding, Notes())


def _read_path(
    source: Any, columns: Columns, encoding: str, language: str | None, notes: Notes, seed: int
) -> Contents | Graph:
    path = as_path(source)
    if path.is_dir():
        return read_folder(path, columns, encoding, notes, seed)
    if not path.exists():
        raise PdkgcError(f"{path}: no such file or folder")
    return Contents({UNSPLIT: read_edges(path, columns, encoding, notes)})


def _read_object(source: Any, columns: Columns, notes: Notes) -> Contents | Graph:
    if isinstance(source, Graph):
        return source
    return Contents({UNSPLIT: read_edges(source, columns, "utf-8", notes)})
