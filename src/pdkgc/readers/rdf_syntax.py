"""RDF statements from any of the usual syntaxes, without fetching or opening anything else."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np

from pdkgc.errors import PdkgcError
from pdkgc.readers.files import MAX_NESTING, open_bytes, read_text, suffix_of, unreadable
from pdkgc.readers.formats import optional

RDF_SYNTAXES = {
    ".ttl": "TURTLE",
    ".n3": "TURTLE",
    ".trig": "TRIG",
    ".nt": "N_TRIPLES",
    ".nq": "N_QUADS",
    ".jsonld": "JSON_LD",
    ".rdf": "RDF_XML",
    ".rdfs": "RDF_XML",
    ".owl": "RDF_XML",
    ".xml": "RDF_XML",
}
# Not the file's own address, so that moving a file changes no id.
_BASE_IRI = "file:///"
_MAX_ENTITY = 2_000
_JSON_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_LONG_STRING = "|".join(rf"{quotes}(?s:.*?)(?:{quotes}|\Z)" for quotes in ('"""', "'''"))
_TURTLE_STRINGS = rf"{_LONG_STRING}|{_JSON_STRING}|'[^'\n]*+'|<[^<>\s]*+>|#.*"


def is_rdf(path: Path) -> bool:
    if suffix_of(path) == ".json":
        with open_bytes(path) as stream:
            return bool(re.search(rb'"@(context|graph|id)"', stream.read(1 << 16)))
    return suffix_of(path) in RDF_SYNTAXES


def statements(path: Path, encoding: str) -> Iterator[Any]:
    oxigraph = optional("pyoxigraph", "reading RDF")
    text, syntax = read_text(path, encoding), RDF_SYNTAXES.get(suffix_of(path), "JSON_LD")
    if suffix_of(path) == ".owl" and not re.match(r"\s*<([?!]|[\w:.-]+\s+\S+=)", text):
        syntax = "TURTLE"  # .owl names a vocabulary, not a syntax
    if syntax == "RDF_XML":
        text = re.sub(r"\A\s*<\?xml[^>]*>", "", text)  # it may name an encoding that is now undone
        _check_entities(text, path)
        _check_xml(text, path)
    elif syntax == "JSON_LD":
        _check_nesting(re.sub(_JSON_STRING, "", text), "[{", "]}", path)
        _check_contexts(text, path)
    elif "<<" in text:
        _check_nesting(
            re.sub(_TURTLE_STRINGS, "", text).replace("<<", "(").replace(">>", ")"), "(", ")", path
        )
    rdf_format = getattr(oxigraph.RdfFormat, syntax)
    try:
        yield from oxigraph.parse(text, rdf_format, base_iri=_BASE_IRI)
    except (SyntaxError, ValueError, MemoryError) as error:
        if "remote context" in str(error):
            raise PdkgcError(f"{path}: its @context is remote, and nothing is fetched; paste it in") from None
        raise unreadable(path, rdf_format.name, error) from None


def _too_deep(place: object) -> PdkgcError:
    return PdkgcError(f"{place}: nested deeper than the limit of {MAX_NESTING}")


def _check_nesting(text: str, openers: str, closers: str, path: Path) -> None:
    """The parser recurses, so deep nesting would end the process rather than raise."""
    brackets = np.frombuffer(re.sub(f"[^{re.escape(openers + closers)}]+", "", text).encode(), np.uint8)
    if np.where(np.isin(brackets, list(openers.encode())), 1, -1).cumsum().max(initial=0) > MAX_NESTING:
        raise _too_deep(path)


def _check_contexts(text: str, path: Path) -> None:
    """Terms defined through other terms are nesting too: the parser follows them by recursion."""

    def check(members: dict[str, Any]) -> dict[str, Any]:
        contexts = members.get("@context")
        for context in contexts if isinstance(contexts, list) else [contexts]:
            if isinstance(context, dict) and _has_long_chain(context):
                raise _too_deep(path)
        return members

    try:
        json.loads(text, object_hook=check)
    except ValueError as error:
        raise unreadable(path, "JSON", error) from None


def _has_long_chain(context: dict[str, Any]) -> bool:
    uses = {}
    for term, value in context.items():
        parts = map(str, (term, *(value.values() if isinstance(value, dict) else [value])))
        uses[term] = {name for part in parts for name in (part, part.partition(":")[0])} - {term}
    for _ in range(MAX_NESTING):
        uses = {term: others for term, others in uses.items() if not uses.keys().isdisjoint(others)}
    return bool(uses)


def _check_entities(text: str, path: Path) -> None:
    """Allow the short prefixes that OWL files declare. The RDF parser would expand any entity in full."""
    sizes: dict[str, int] = {}
    for name, value in re.findall(r"<!ENTITY\s*%?\s*([^\s<]*)\s*([^<]*)", text):
        sizes[name] = len(value) + sum(sizes.get(other, 0) for other in re.findall("&([^&;]*);", value))
        if value.startswith(("SYSTEM", "PUBLIC")):
            raise PdkgcError(f"{path}: entity {name!r:.40} is external, and no other file is opened")
        if sizes[name] > _MAX_ENTITY:
            raise PdkgcError(f"{path}: entity {name!r:.40} is over the limit of {_MAX_ENTITY:,} characters")


def _check_xml(text: str, path: Path) -> None:
    """Refuse deep nesting and OWL/XML, and find syntax errors, for which the RDF parser gives no line."""
    parser, depth = expat.ParserCreate(), 0

    def start(name: str, _attributes: object) -> None:
        nonlocal depth
        if depth == 0 and name == "Ontology":
            raise PdkgcError(f"{path}: OWL/XML is not read; save the ontology as RDF/XML or Turtle")
        depth += 1
        if depth > MAX_NESTING:
            raise _too_deep(f"{path}, line {parser.CurrentLineNumber}")

    def end(_name: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler = start, end
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise unreadable(path, "XML", error) from None
