"""RDF and OWL: which statements are facts, which are text, and which are bookkeeping."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pdkgc.errors import PdkgcError
from pdkgc.graph import Notes
from pdkgc.graph.text import clean, name_from_id
from pdkgc.readers.assemble import Contents
from pdkgc.readers.formats import optional
from pdkgc.readers.ontology import describe
from pdkgc.readers.rdf_syntax import statements
from pdkgc.readers.texts import Texts

Triple = tuple[str, str, str]

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_OWL = "http://www.w3.org/2002/07/owl#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_OBO = "http://www.geneontology.org/formats/oboInOwl#"
_IAO = "http://purl.obolibrary.org/obo/IAO_"
_SCHEMA = ("https://schema.org/", "http://schema.org/")
_DUBLIN_CORE = ("http://purl.org/dc/terms/", "http://purl.org/dc/elements/1.1/")

# In order of preference.
_NAMES = [
    _SKOS + "prefLabel",
    _RDFS + "label",
    *(space + "name" for space in (*_SCHEMA, "http://xmlns.com/foaf/0.1/")),
    *(space + "title" for space in _DUBLIN_CORE),
]
_DEFINITIONS = [
    _IAO + "0000115",
    _SKOS + "definition",
    *(space + "description" for space in (*_SCHEMA, *_DUBLIN_CORE)),
    _RDFS + "comment",
    _SKOS + "scopeNote",
]
_SYNONYMS = [
    _SKOS + "altLabel",
    *(space + "alternateName" for space in _SCHEMA),
    *(f"{_OBO}has{scope}Synonym" for scope in ("Exact", "Narrow", "Broad", "Related")),
]
_TEXT_PREDICATES = {*_NAMES, *_DEFINITIONS, *_SYNONYMS}
_BOOKKEEPING = (_OBO, _RDFS + "isDefinedBy", _RDFS + "seeAlso", _SKOS + "inScheme", _OWL + "disjointWith")
_META_CLASSES = (_RDF, _RDFS, _OWL, _SKOS)
_NOT_ENTITIES = {
    _OWL + kind for kind in ("Ontology", "AnnotationProperty", "ObjectProperty", "DatatypeProperty", "Axiom")
}


class _Label(NamedTuple):
    predicate: str
    tag: str
    text: str


def read_rdf(path: Path, encoding: str, notes: Notes) -> Contents:
    links, labels, obsolete = _sort_statements(statements(path, encoding), notes)
    facts, kinds = _facts(links, obsolete, notes)
    relations = {relation for _, relation, _ in facts}
    described = {
        subject for subject in labels if not _is_blank(subject) and not kinds[subject] & _NOT_ENTITIES
    }
    entities = {end for head, _, tail in facts for end in (head, tail)} | (described - obsolete - relations)
    language = _pick_language([labels[entity] for entity in entities], path, notes)

    # "Class" tells a class from a property, and nothing where all entities are classes.
    types = {entity: name_from_id(min(kinds[entity])) for entity in entities if kinds[entity]}
    if len(set(types.values())) < 2 or Counter(types.values()).most_common(1)[0][1] > 0.99 * len(types):
        types = {}
    entity_texts, relation_texts = (
        Texts.from_rows((iri, *_text(labels[iri], language), of.get(iri, "")) for iri in sorted(iris))
        for iris, of in ((entities, types), (relations, dict[str, str]()))
    )
    return Contents.from_triples(facts, str(path), entity_texts, relation_texts)


def _is_blank(node: str) -> bool:
    return node.startswith("_:")


def _sort_statements(
    quads: Iterable[Any], notes: Notes
) -> tuple[list[Triple], dict[str, list[_Label]], set[str]]:
    """Links between nodes, text by subject, and the obsolete terms."""
    oxigraph = optional("pyoxigraph", "reading RDF")

    def node(term: Any) -> str:
        return term.value if isinstance(term, oxigraph.NamedNode) else f"_:{term}"

    links, labels, obsolete, count = [], defaultdict(list), set(), 0
    for quad in quads:
        subject, predicate, value = node(quad.subject), quad.predicate.value, quad.object
        count += 1
        if not isinstance(value, oxigraph.Literal):
            links.append((subject, predicate, node(value)))
        elif predicate in _TEXT_PREDICATES:
            labels[subject].append(_Label(predicate, (value.language or "").lower(), clean(value.value)))
        elif predicate == _OWL + "deprecated" and value.value.strip().lower() in ("true", "1"):
            obsolete.add(subject)
        else:
            notes.leave_out("literal values that are not names, definitions or synonyms")
    obsolete |= {
        head for head, _, tail in links if tail in (_OWL + "DeprecatedClass", _OBO + "ObsoleteClass")
    }
    notes.remarks.append(f"{count:,} RDF triples were read")
    notes.leave_out("obsolete terms", len(obsolete))
    return links, labels, obsolete


def _facts(links: list[Triple], obsolete: set[str], notes: Notes) -> tuple[list[Triple], dict[str, set[str]]]:
    """The facts, and what each node is declared to be (owl:Class, rdf:Property, ...)."""
    kinds, candidates = defaultdict(set), []
    blank_nodes: dict[str, dict[str, str]] = defaultdict(dict)
    for head, relation, tail in links:
        if _is_blank(head):
            blank_nodes[head][relation] = tail
            notes.leave_out("statements about blank nodes (axiom annotations, lists, restrictions' parts)")
        elif relation == _RDF + "type" and tail.startswith(_META_CLASSES):
            kinds[head].add(tail)
            notes.leave_out("declarations (a class, a property, a concept)")
        else:
            candidates.append((head, relation, tail))

    facts = []
    for head, relation, tail in candidates:
        restriction = blank_nodes[tail] if _is_blank(tail) else {}
        filler = restriction.get(_OWL + "someValuesFrom") or restriction.get(_OWL + "hasValue")
        if filler and relation in (_RDFS + "subClassOf", _RDF + "type"):
            relation, tail = restriction.get(_OWL + "onProperty", tail), filler
        if head in obsolete or tail in obsolete:
            notes.leave_out("facts about obsolete terms")
        elif _is_blank(relation) or _is_blank(tail):
            notes.leave_out("links to blank nodes, other than existential restrictions")
        elif (
            relation.startswith(_BOOKKEEPING)
            or tail == _OWL + "Thing"
            or (kinds[head] | kinds[tail]) & _NOT_ENTITIES
        ):
            notes.leave_out(f"bookkeeping by {relation!r}")
        else:
            facts.append((head, relation, tail))
    return facts, kinds


def _speaks(tag: str, language: str) -> bool:
    return tag == language or tag.startswith(language + "-")


def _pick_language(labels: list[list[_Label]], path: Path, notes: Notes) -> str:
    """By default English, if half the entities have English or untagged text, else the commonest."""
    tags = [{label.tag for label in own} for own in labels if own]
    counts = Counter(base for own in tags for base in {tag.split("-")[0] for tag in own if tag})
    if wanted := notes.language_tag:
        language = wanted
        if counts and not any(_speaks(tag, language) or not tag for own in tags for tag in own):
            raise PdkgcError(f"--language {wanted}: {path} has text only in {', '.join(sorted(counts))}")
    elif 2 * sum(any(_speaks(tag, "en") or not tag for tag in own) for own in tags) >= len(tags):
        language = "en"
    else:
        language = max(sorted(counts), key=counts.__getitem__)
    covered = sum(any(_speaks(tag, language) for tag in own) for own in tags)
    if 2 * covered > len(tags):
        notes.language_tag = language
    if wanted or len(counts) > 1:
        notes.remarks.append(
            f"{covered:,} of {len(tags):,} entities with text have it tagged {language!r}; "
            f"--language picks among: {', '.join(sorted(counts)) or 'no tags'}"
        )
    return language


def _text(labels: list[_Label], language: str) -> tuple[str, str]:
    """A name and a description: in the language, else untagged, else English, else in any language."""

    def best(predicates: list[str]) -> str:
        ranked = [
            (
                not _speaks(tag, language),
                bool(tag),
                not _speaks(tag, "en"),
                predicates.index(predicate),
                tag,
                text,
            )
            for predicate, tag, text in labels
            if predicate in predicates and text
        ]
        return min(ranked)[-1] if ranked else ""

    synonyms = [
        text
        for predicate, tag, text in labels
        if predicate in _SYNONYMS and _speaks(tag or language, language)
    ]
    name = best(_NAMES)
    return name, describe(name, best(_DEFINITIONS), synonyms)
