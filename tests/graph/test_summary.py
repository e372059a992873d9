import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pdkgc.cli.inspect import print_summary
from pdkgc.graph import Graph, Vocabulary, summary
from pdkgc.readers import read


def leaky_graph():
    def facts(*rows):
        return np.array(rows, dtype=np.int32)

    return Graph(
        Vocabulary().extended("abcdef"),
        Vocabulary(kind="relation").extended(["near", "owns"]),
        train=facts((0, 0, 1), (1, 0, 2), (2, 0, 1), (0, 1, 2)),
        valid=facts((1, 1, 2)),
        test=facts((1, 0, 0), (0, 1, 2), (0, 1, 4)),
    )


def test_a_given_split_gets_leakage_figures():
    figures = summary(leaky_graph())
    assert (figures["entities"], figures["relations"], figures["facts"]) == (6, 2, 7)
    assert figures["leakage"]["test"] == {"in_train": 1, "mirror_in_train": 1, "unseen_entity": 1}
    assert (figures["symmetric"], figures["entities_without_facts"]) == (["near"], 2)


def test_added_facts_are_known_facts():
    graph = replace(leaky_graph(), added=np.array([(5, 1, 0), (0, 0, 1)], dtype=np.int32))
    assert len(graph.facts) == 8


def test_the_short_form_goes_to_stderr_and_json_to_stdout(capsys):
    print_summary(leaky_graph(), short=True)
    out, err = capsys.readouterr()
    assert out == "" and "6 entities, 2 relations, 7 facts" in err and "have their mirror in train" in err
    print_summary(leaky_graph(), short=False, as_json=True)
    assert json.loads(capsys.readouterr().out)["facts"] == 7


def test_a_stated_language_overrides_the_text():
    assert read([("Hund", "frisst", "Knochen")], language="de").language() == "other"


def test_text_is_printed_as_text(capsys):
    print_summary(read([("[bold]a[/]", "likes", "\x1b[2Jb")]), short=False)
    out = capsys.readouterr().out
    assert "[bold]a[" in out and r"\x1b[2Jb" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("descriptions", "language"),
    [
        (["the capital of France", "a city on the Spree"], "en"),
        (["Los Angeles", "Côte d'Ivoire"], "en"),
        (["", ""], "en"),
        (["die Hauptstadt von Frankreich", "eine Stadt an der Spree"], "other"),
        (["la capitale du pays", "une ville sur la Spree"], "other"),
        (["столица Франции", "город"], "other"),
        (["法国的首都", "城市"], "other"),
    ],
)
def test_language_is_told_from_the_text(descriptions, language):
    entities = pd.DataFrame({"id": ["Q90", "Q64"], "description": descriptions})
    assert read([("Q90", "twin", "Q64")], entities=entities).language() == language
