"""NetworkX graphs and PyKEEN triples factories, recognised without importing either library."""

from typing import Any

import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.graph import Notes
from pdkgc.readers.assemble import UNSPLIT, Contents
from pdkgc.readers.edges import RELATION_NAMES, UNNAMED_RELATION, Columns, parse_columns, read_edges
from pdkgc.readers.headers import find_column
from pdkgc.readers.table import cell_text
from pdkgc.readers.texts import TEXT_NAMES, Texts, read_text_table


def read_object(source: Any, columns: Columns, notes: Notes) -> Contents:
    if hasattr(source, "is_multigraph"):
        return _read_networkx(source, columns, notes)
    if hasattr(source, "mapped_triples"):
        return _read_factory(source, notes)
    return Contents({UNSPLIT: read_edges(source, columns, "utf-8", notes)})


def _read_networkx(graph: Any, columns: Columns, notes: Notes) -> Contents:
    """The relation is the edge attribute in `columns` or with a usual name, else a multigraph's key."""
    edges = list(graph.edges(data=True, **({"keys": True} if graph.is_multigraph() else {})))
    attributes = sorted({name for edge in edges for name in edge[-1] if isinstance(name, str)})
    wanted = parse_columns(columns)[1:-1]
    if wanted and wanted[0] not in attributes:
        raise PdkgcError(f"columns: no edge attribute {wanted[0]!r} among {attributes!r:.200}")
    position = attributes.index(wanted[0]) if wanted else find_column(attributes, RELATION_NAMES)
    if position is not None:
        relations = [edge[-1].get(attributes[position]) for edge in edges]
    elif graph.is_multigraph() and all(isinstance(edge[2], str) for edge in edges):
        relations = [edge[2] for edge in edges]
    elif any(isinstance(value, str) for edge in edges for value in edge[-1].values()):
        raise PdkgcError(
            f"no edge attribute among {attributes!r:.200} is named as the relation; "
            "set columns=('source', ATTRIBUTE, 'target')"
        )
    else:
        relations = [UNNAMED_RELATION] * len(edges)
        notes.remarks.append(f"the edges name no relation, so every fact is {UNNAMED_RELATION!r}")
    triples = [
        (cell_text(edge[0]), cell_text(relation), cell_text(edge[1]))
        for edge, relation in zip(edges, relations, strict=True)
    ]
    if not graph.is_directed():
        triples += [triple[::-1] for triple in triples]
        notes.remarks.append("the graph is undirected, so each edge is a fact in both directions")

    nodes = pd.DataFrame([data for _, data in graph.nodes(data=True)], dtype=object).rename(columns=str)
    found = (find_column(list(nodes), TEXT_NAMES[role]) for role in ("name", "description", "type"))
    nodes = nodes.iloc[:, [at for at in found if at is not None]].assign(id=list(map(cell_text, graph.nodes)))
    return Contents.from_triples(
        triples, notes.source, read_text_table(nodes, "utf-8", notes), Texts.from_rows([])
    )


def _read_factory(factory: Any, notes: Notes) -> Contents:
    """`mapped_triples` never holds the inverse triples that PyKEEN makes for training."""
    entity, relation = (
        {number: str(label) for label, number in getattr(factory, labels, {}).items()}
        for labels in ("entity_to_id", "relation_to_id")
    )
    triples = [
        (entity.get(h, str(h)), relation.get(r, str(r)), entity.get(t, str(t)))
        for h, r, t in factory.mapped_triples.tolist()
    ]
    entities = Texts.from_rows((label, "", "", "") for label in entity.values())
    return Contents.from_triples(triples, notes.source, entities, Texts.from_rows([]))
