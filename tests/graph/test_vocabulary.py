import numpy as np
import pandas as pd
import pytest

from pdkgc.errors import PdkgcError
from pdkgc.graph import Vocabulary
from pdkgc.graph.text import name_from_id

TEXTS = pd.DataFrame(
    [
        ("Q90", "Paris", "capital of France", "city"),
        ("Q830149", "Paris, Texas", "", ""),
        ("Q64", "Berlin (city)", "capital of Germany", ""),
        ("Q308", "Mercury", "planet", ""),
        ("Q925", "Mercury", "element", ""),
        ("Q1", "Q90", "", ""),
        ("Q72", "Zürich", "", ""),
    ],
    columns=["id", "name", "description", "type"],
)
PLACES = Vocabulary().extended([*TEXTS["id"], "new_york"], TEXTS)


@pytest.mark.parametrize(
    ("key", "identifier"),
    [
        ("Q90", "Q90"),
        ("Paris", "Q90"),
        (" PARIS ", "Q90"),
        ("paris, texas", "Q830149"),
        ("berlin", "Q64"),
        ("Zu\u0308rich", "Q72"),
        ("New York", "new_york"),
    ],
)
def test_find_prefers_an_id_then_ever_looser_names(key, identifier):
    assert PLACES.ids[PLACES.find(key)] == identifier


def test_a_typo_gets_near_matches():
    with pytest.raises(PdkgcError, match="unknown entity 'Berlni'; did you mean 'Q64'"):
        PLACES.find("Berlni")


def test_an_ambiguous_name_gets_its_choices():
    with pytest.raises(PdkgcError, match="ambiguous.*Q308.*planet.*Q925.*element"):
        PLACES.find("mercury")


def test_lookup_marks_unknown_and_ambiguous_keys():
    keys = ["Berlin", "Atlantis", "Mercury", "", None, "Q90", "Berlin"]
    assert PLACES.lookup(keys).tolist() == [2, -1, -2, -1, -1, 0, 2]
    assert PLACES.lookup(pd.Series(keys, index=range(7, 0, -1))).tolist() == [2, -1, -2, -1, -1, 0, 2]
    assert PLACES.lookup([]).tolist() == []


def test_search_ranks_the_id_then_prefixes_then_the_rest():
    assert PLACES.search("Q90", 5) == [0, 5]
    assert PLACES.search("par", 5) == [0, 1]
    assert PLACES.search("texas", 5) == [1]
    assert PLACES.search("r", 2) == [0, 6]


def test_texts_leave_out_what_is_absent():
    texts = PLACES.texts()
    assert texts[:3] == [
        "Paris (city): capital of France",
        "Paris, Texas",
        "Berlin (city): capital of Germany",
    ]
    assert texts[-1] == "new york"


def test_awkward_ids_survive_parquet(tmp_path):
    vocabulary = PLACES.extended(["nan", "NA", "null", "007", "7", "7.0", "1e5"])
    vocabulary.to_frame().to_parquet(tmp_path / "entities.parquet")
    loaded = Vocabulary.from_frame(pd.read_parquet(tmp_path / "entities.parquet"), "entity")
    assert loaded == vocabulary
    assert len(loaded) == len(PLACES) + 7


def test_extending_moves_no_index_and_keeps_text_that_is_not_replaced():
    table = pd.DataFrame(
        {"id": ["new_york", "Q90", "A"], "name": ["NYC", "", "a"], "description": ["", "big", ""]}
    )
    extended = PLACES.extended(["Q64", "0"], table)
    assert extended.ids == [*PLACES.ids, "0", "A"]
    assert (extended.names[0], extended.descriptions[0], extended.types[0]) == ("Paris", "big", "city")
    assert extended.names[-3:] == ["NYC", "0", "a"]
    assert np.array_equal(extended.named[-3:], [True, False, True])
    assert (PLACES.names[-1], PLACES.descriptions[0]) == ("new york", "capital of France")


@pytest.mark.parametrize(
    ("identifier", "name"),
    [
        ("_has_part", "has part"),
        ("CamelCase", "Camel Case"),
        ("https://schema.org/birthPlace", "birth place"),
        ("http://example.org/vocab#XMLParser", "XML Parser"),
        ("http://dbpedia.org/resource/S%C3%A3o_Paulo/", "São Paulo"),
        ("biolink:interacts_with", "interacts with"),
        ("GO:0008150", "GO:0008150"),
        ("McDonald", "McDonald"),
        ("___", "___"),
    ],
)
def test_names_are_made_from_ids(identifier, name):
    assert name_from_id(identifier) == name
