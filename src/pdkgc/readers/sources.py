"""The public readers: they tell what kind of source they were given, and hand it on."""

import os
from copy import deepcopy
from dataclasses import replace
from typing import Any

import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph import Graph, Notes
from pdkgc.graph.facts import ROLES
from pdkgc.readers.assemble import UNSPLIT, Contents, assemble, split_graph, with_texts
from pdkgc.readers.downloads import BENCHMARKS, benchmark_folder
from pdkgc.readers.edges import Columns, read_edges
from pdkgc.readers.files import suffix_of
from pdkgc.readers.folders import read_folder
from pdkgc.readers.formats import as_path, is_path
from pdkgc.readers.objects import read_object
from pdkgc.readers.obo import read_obo
from pdkgc.readers.rdf import read_rdf
from pdkgc.readers.rdf_syntax import is_rdf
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
    picks among the labels of an RDF file, and states the language of any other.
    """
    notes = Notes(source=str(source) if is_path(source) else f"the {type(source).__name__}")
    notes.language_tag = (language or "").lower().replace("_", "-")
    if isinstance(source, Graph):
        if entities is None and relations is None:
            return source
        notes = deepcopy(source.notes)
    entity_texts, relation_texts = (
        [] if table is None else [read_text_table(table, encoding, notes)] for table in (entities, relations)
    )
    if is_path(source):
        found = _read_path(source, columns, encoding, notes, seed)
    else:
        found = source if isinstance(source, Graph) else read_object(source, columns, notes)
    if isinstance(found, Graph):
        return replace(
            found,
            entities=with_texts(found.entities, entity_texts, notes),
            relations=with_texts(found.relations, relation_texts, notes),
            notes=notes,
        )
    found.entity_texts += entity_texts
    found.relation_texts += relation_texts
    parts = assemble(found, notes)
    del found  # the text of ten million rows takes more memory than splitting them
    return split_graph(*parts, notes, seed)


def read_facts(
    source: Any, *, columns: Columns = None, encoding: str = "utf-8"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A user's rows with all their columns, and row for row their cleaned head, relation and tail.

    Repeated and incomplete rows stay, with "" for what is missing.
    """
    # In a short list of facts, a first row that is like no other is nothing unusual.
    edges = _read_file(source, columns, encoding, Notes(), rows_to_guess=20).edges[UNSPLIT]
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
    return read_text_table(source, encoding, Notes()).frame


def _read_path(source: Any, columns: Columns, encoding: str, notes: Notes, seed: int) -> Contents | Graph:
    path = as_path(source)
    if not os.access(path, os.F_OK):
        if (name := str(source).lower()) not in BENCHMARKS:
            raise PdkgcError(f"{source}: no such file or folder, nor a benchmark ({', '.join(BENCHMARKS)})")
        found = read_folder(benchmark_folder(name), None, "utf-8", notes, seed)
        # One file of text may serve several sizes of a benchmark.
        return found if isinstance(found, Graph) else replace(found, text_makes_entities=False)
    if path.is_dir():
        return read_folder(path, columns, encoding, notes, seed)
    return _read_file(path, columns, encoding, notes)


def _read_file(
    source: Any, columns: Columns, encoding: str, notes: Notes, rows_to_guess: int = 2
) -> Contents:
    if is_path(source) and suffix_of(as_path(source)) == ".obo":
        return read_obo(as_path(source), encoding, notes)
    if is_path(source) and is_rdf(as_path(source)):
        return read_rdf(as_path(source), encoding, notes)
    return Contents({UNSPLIT: read_edges(source, columns, encoding, notes, rows_to_guess=rows_to_guess)})
