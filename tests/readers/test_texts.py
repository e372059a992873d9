import pandas as pd
import pytest

from pdkgc.errors import PdkgcError
from pdkgc.readers import read, read_texts

FACTS = [("Q90", "P36", "Q142")]
ROWS = [["Q90", "Paris", "a city, on the Seine", "city"], ["Q142", "France", "a country", "country"]]


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("id,name,description,type", [0, 1, 2, 3]),
        ("Definition,CATEGORY,prefLabel,IRI", [2, 3, 1, 0]),
        ("id:ID,name:string,desc:string,:LABEL", [0, 1, 2, 3]),
        ("~label,~id,label,desc:String", [3, 0, 1, 2]),
        ("Places\nplace,name,description,kind", [0, 1, 2, 3]),
        ("", [0, 1, 2, 3]),
    ],
)
def test_text_columns_are_found_by_their_usual_names(header, order, save):
    body = pd.DataFrame(ROWS)[order].to_csv(index=False, header=False)
    texts = read_texts(save("entities.csv", f"{header}\n{body}"))
    assert list(texts.columns) == ["id", "name", "description", "type"]
    assert texts.to_numpy().tolist() == ROWS


@pytest.mark.parametrize("header", ["name,description", "name:ID,description"])
def test_a_name_may_be_the_id(header, save):
    assert read_texts(save("a.csv", f"{header}\nParis,a city\n")).iloc[0].tolist() == [
        "Paris",
        "Paris",
        "a city",
        "",
    ]


def test_short_descriptions_name_entities_that_have_no_name(save):
    graph = read(FACTS, entities=save("a.csv", "id,desc\nQ90,Paris\nQ142,France\n"))
    assert graph.entities.texts() == ["France", "Paris"]


def test_an_unusual_header_does_not_become_an_entity(save):
    graph = read(FACTS, entities=save("a.csv", "Nummer,Ort\nQ90,Paris\nQ142,Frankreich\n"))
    assert graph.entities.names == ["Frankreich", "Paris"]


def test_text_without_facts_makes_an_entity_but_no_relation():
    entities = pd.DataFrame({"id": ["Q90", "Q1"], "name": ["Paris", "universe"]})
    relations = pd.DataFrame({"id": ["P36", "P1"], "label": ["capital of", "unused"]})
    graph = read(FACTS, entities=entities, relations=relations)
    assert graph.entities.names == ["universe", "Q142", "Paris"]
    assert graph.entities.named.tolist() == [True, False, True]
    assert graph.relations.names == ["capital of"]


def test_text_given_with_a_graph_moves_no_index():
    graph = read(FACTS)
    named = read(graph, entities=pd.DataFrame({"id": ["Q1", "Q90"], "name": ["universe", "Paris"]}))
    assert named.entities.names == ["Q142", "Paris", "universe"]
    assert read(graph) is graph


def test_names_beside_the_ids_are_used(save):
    graph = read(save("a.csv", "head,relation,tail,head_name,tail_name\nQ90,P36,Q142,Paris,France\n"))
    assert graph.entities.names == ["France", "Paris"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,name\n1,Paris\n", "none of its ids, such as '1', is among the facts'"),
        ("id,name\nQ90,Paris\n,France\n", "line 3: the id is missing"),
        ("id,name\nQ90,Paris, TX\n", "line 2: 3 columns"),
        ("Q90,Paris\nQ142,France\nQ1,Paris, TX\n", "line 3: 3 columns"),
        ("Q90,a,b,c,d\n", "expected columns named id, name"),
    ],
)
def test_text_that_does_not_fit_is_refused(content, message, save):
    with pytest.raises(PdkgcError, match=message):
        read(FACTS, entities=save("a.csv", content))
