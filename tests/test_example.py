import re

import pandas as pd

from pdkgc import example


def table(name):
    return pd.read_csv(example.FOLDER / name, dtype=str, na_filter=False)


def test_the_example_is_read_with_its_text_and_split():
    graph = example.graph()
    assert len(graph.facts) == len(table("facts.csv")) >= 1500
    assert min(len(graph.valid), len(graph.test)) >= 50
    france = graph.entities.find("France")
    assert (graph.entities.ids[france], graph.entities.types[france]) == ("country/france", "country")
    assert "cheese" in graph.entities.descriptions[france]
    assert graph.relations.names[graph.relations.find("capital")] == "has capital"


def test_the_three_files_agree():
    facts, entities = table("facts.csv"), table("entities.csv")
    assert sorted({*facts["head"], *facts["tail"]}) == sorted(entities["id"])
    assert set(facts["relation"]) == set(table("relations.csv")["id"])
    assert entities.loc[entities["type"] == "country", "description"].ne("").all()


def test_no_description_names_an_entity_that_it_is_linked_to():
    entities = table("entities.csv").set_index("id")
    leaks = [
        (described, named)
        for head, _, tail in table("facts.csv").itertuples(index=False)
        for described, named in ((head, tail), (tail, head))
        if re.search(rf"\b{re.escape(entities.at[named, 'name'])}\b", entities.at[described, "description"])
    ]
    assert leaks == []
