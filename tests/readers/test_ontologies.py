import json
import socket
import sys

import pyoxigraph
import pytest

from pdkgc.errors import PdkgcError
from pdkgc.readers import read

EX = "http://example.org/"
SUBCLASS = "http://www.w3.org/2000/01/rdf-schema#subClassOf"
PREFIXES = """
@prefix : <http://example.org/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""
TURTLE = f"""{PREFIXES}
:zoo a owl:Ontology ; rdfs:label "A zoo" ; owl:imports :other .
:partOf a owl:ObjectProperty ; rdfs:label "part of"@en ; rdfs:domain :Tail .
:Cat a owl:Class ; rdfs:subClassOf :Animal ; rdfs:label "cat"@en-GB, "Katze"@de ;
    skos:definition "A small feline."@en ; rdfs:comment "Check this."@en ;
    skos:altLabel "moggy"@en ; :legs 4 .
:Animal a owl:Class ; rdfs:subClassOf owl:Thing ; rdfs:label "animal"@en, "Tier"@de .
:Tail rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :partOf ; owl:someValuesFrom :Cat ],
    [ a owl:Restriction ; owl:onProperty :partOf ; owl:allValuesFrom :Animal ] .
:Fern rdfs:label "fern" .
:Dodo owl:deprecated true ; rdfs:subClassOf :Animal ; rdfs:label "dodo" .
[] a owl:Axiom ; owl:annotatedSource :Cat ; owl:annotatedTarget :Animal ; rdfs:label "an axiom" .
"""
OBO = r"""format-version: 1.2

[Term]
id: Z:1
name: cat ! a comment
def: "A \"small\" feline ! really." [PMID:1]
synonym: "moggy" EXACT []
synonym: "Cat" EXACT []
is_a: Z:2 {source="x"} ! animal
[Term]
id: Z:2
name: animal

[Term]
id: Z:3
name: tail

relationship: part_of Z:1 ! cat
intersection_of: part_of Z:2

[Term]
id: Z:4
is_a: Z:2
is_obsolete: true

[Typedef]
id: part_of
name: part of
is_a: overlaps
"""
XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:e:">{}</rdf:RDF>'
LINK = '<rdf:Description rdf:about="urn:a"><e:r rdf:resource="{}"/></rdf:Description>'


@pytest.mark.parametrize(
    ("name", "syntax"),
    [
        ("a.ttl", "ttl"),
        ("a.nt.gz", "nt"),
        ("a.nq", "nq"),
        ("a.rdf", "rdf"),
        ("a.owl", "rdf"),
        ("a.owl", "nt"),
        ("a.jsonld", "jsonld"),
        ("a.json", "jsonld"),
    ],
)
def test_every_syntax_gives_facts_and_text_without_bookkeeping(name, syntax, save, triples):
    statements = pyoxigraph.parse(TURTLE, pyoxigraph.RdfFormat.TURTLE)
    data = pyoxigraph.serialize(statements, format=pyoxigraph.RdfFormat.from_extension(syntax))
    graph = read(save(name, b"\xef\xbb\xbf" + data))
    assert triples(graph) == {(EX + "Cat", SUBCLASS, EX + "Animal"), (EX + "Tail", EX + "partOf", EX + "Cat")}
    assert graph.entities.texts() == ["animal", "cat: A small feline. (moggy)", "fern", "Tail"]
    assert graph.relations.names[graph.relations.find("subClassOf")] == "sub class of"
    assert (graph.notes.set_aside["obsolete terms"], graph.language()) == (1, "en")


def test_language_picks_the_labels(save):
    path = save("a.ttl", TURTLE)
    german = read(path, language="de")
    assert (german.entities.names, german.language()) == (["Tier", "Katze", "fern", "Tail"], "other")
    only_german = save("b.ttl", PREFIXES + '<a> skos:broader <b> ; skos:prefLabel "Hund"@de .')
    assert (read(only_german).entities.names, read(only_german).language()) == (["Hund", "b"], "other")
    with pytest.raises(PdkgcError, match="--language fr: .* only in de"):
        read(only_german, language="fr")


def test_obo_gives_live_terms_with_their_text(save, triples):
    graph = read(save("a.obo.gz", OBO.replace("\n", "\r\n")))
    assert triples(graph) == {("Z:1", "is_a", "Z:2"), ("Z:3", "part_of", "Z:1")}
    assert graph.entities.texts() == ['cat: A "small" feline ! really. (moggy)', "animal", "tail"]
    assert graph.relations.names == ["is a", "part of"]
    assert graph.notes.set_aside["obsolete terms"] == 1


def test_xml_may_declare_prefixes_as_entities(save, triples):
    doctype = '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE rdf:RDF [<!ENTITY e "urn:e:">]>'
    path = save("a.owl", (doctype + XML.format(LINK.format("&e;é"))).encode("latin-1"))
    assert triples(read(path, encoding="latin-1")) == {("urn:a", "urn:e:r", "urn:e:é")}


DOUBLING = '<!ENTITY a0 "ha">' + "".join(f'<!ENTITY a{n + 1} "&a{n};&a{n};">' for n in range(20))
REFUSED = [
    ("a.ttl", PREFIXES + ":a :b .", "Turtle.*line 6"),
    ("a.ttl", PREFIXES + ':a :b "c" .', "has no facts; set aside: 1 literal values"),
    ("a.ttl", "<a> <b> " + "<<( <a> <b> " * 5_000, "nested deeper"),
    ("a.jsonld", '{"urn:r": ' * 5_000, "nested deeper"),
    ("a.jsonld", json.dumps({"@context": {f"t{n}": f"t{n + 1}:x" for n in range(20_000)}}), "nested deeper"),
    ("a.rdf", XML.format("<e:a><e:r>" * 5_000), "nested deeper"),
    ("a.rdf", XML.format("\n<e:a>"), "XML.*line 2"),
    (
        "a.rdf",
        f"<!DOCTYPE rdf:RDF [{DOUBLING}]>" + XML.format(LINK.format("urn:&a20;")),
        "over the limit of 2,000",
    ),
    ("a.owl", '<?xml version="1.0"?><Ontology/>', "OWL/XML is not read"),
    ("a.obo", "[Term]\nid: a\nrelationship: part_of\n", "line 3: relationship takes a relation and a term"),
    ("a.obo", "\n[Term]\nname: a\n", r"line 2: a \[Term\] needs one id"),
    ("a.obo", "[Term]\nid: a\nnonsense\n", "line 3: expected 'tag: value'"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_damaged_or_excessive_files_are_refused(name, content, message, save):
    with pytest.raises(PdkgcError, match=message):
        read(save(name, content))


def test_no_other_file_is_opened(save):
    other = save("other.txt", "contents")
    doctype = f'<!DOCTYPE rdf:RDF [<!ENTITY x SYSTEM "{other.as_uri()}">]>'
    with pytest.raises(PdkgcError, match="entity 'x' is external"):
        read(save("a.rdf", doctype + XML.format('<e:a rdf:about="urn:a"><e:r>&x;</e:r></e:a>')))


def test_nothing_is_fetched(save):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/other"
        with pytest.raises(PdkgcError, match="@context is remote"):
            read(save("a.jsonld", f'{{"@context": "{address}", "@id": "urn:a"}}'))
        with_dtd = f'<!DOCTYPE rdf:RDF SYSTEM "{address}">' + XML.format(LINK.format("urn:b"))
        with_import = f"{PREFIXES} :o a owl:Ontology ; owl:imports <{address}> . :a :r :b ."
        assert len(read(save("a.rdf", with_dtd)).facts) == len(read(save("a.ttl", with_import)).facts) == 1
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_missing_library_names_the_extra(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyoxigraph", None)
    with pytest.raises(PdkgcError, match="needs pyoxigraph.*'formats' extra"):
        read(save("a.ttl", TURTLE))
