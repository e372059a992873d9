import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdkgc.errors import PdkgcError
from pdkgc.graph.text import clean
from pdkgc.readers import read, read_facts, read_texts
from pdkgc.writers import check_output, write_table

TABLES = [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"]
ROLES = ["head", "relation", "tail"]
AWKWARD = ["nan", "NA", "null", "007", "7", "7.0", "1e5", "=SUM(A1)", "'=1", "-5", "'-5", "{=A1}", "_x0041_"]

any_character = st.characters(exclude_categories=["Cs"], exclude_characters="\0")
pieces = st.sampled_from([*AWKWARD, *"\"'\t\n,;|# \\=", "head", "é"]) | any_character
strings = st.lists(pieces, min_size=1, max_size=6).map("".join).map(clean).filter(bool)


def facts_of(graph):
    entity, relation = graph.entities.ids, graph.relations.ids
    return {(entity[h], relation[r], entity[t]) for h, r, t in graph.facts}


@pytest.mark.parametrize("suffix", TABLES)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(strings, strings, strings), min_size=1, max_size=6, unique_by=lambda row: row[0])
)
def test_any_ids_and_text_read_back(suffix, rows, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    write_table(pd.DataFrame(rows, columns=ROLES), path)
    assert facts_of(read(path)) == set(rows)
    write_table(pd.DataFrame(rows, columns=["id", "name", "description"]), path)
    assert read_texts(path).to_numpy().tolist() == [[*row, ""] for row in rows]


@pytest.mark.parametrize("suffix", TABLES)
def test_a_file_of_results_reads_back_to_the_same_ids(suffix, tmp_path):
    ids = [*AWKWARD, "a\tb\tc\nd", "<r>a & b</r>"]
    frame = pd.DataFrame({"head": ids, "relation": "r", "tail": ids[::-1], "head_name": "a, b"})
    frame = frame.assign(probability=np.float32(0.5), evidence=None)
    write_table(frame, tmp_path / f"out{suffix}")
    rows, facts = read_facts(tmp_path / f"out{suffix}")
    assert facts.equals(frame[ROLES]) and list(rows.columns) == list(frame.columns)
    assert rows["probability"].astype(float).tolist() == [0.5] * len(ids)
    assert read(tmp_path / f"out{suffix}").entities.ids == sorted(ids)


@pytest.mark.parametrize("fact", [("a\tb\tc\nd", "r", "e"), ("a\tb", "c\nd", "e\tf")])
def test_a_tsv_row_that_looks_like_two_reads_back(fact, tmp_path):
    write_table(pd.DataFrame([fact], columns=ROLES), tmp_path / "out.tsv")
    assert facts_of(read(tmp_path / "out.tsv")) == {fact}


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    frame = pd.DataFrame({"=name": ["=SUM(A1)", "{=A1}", "@x", " +1", "-2"], "score": -1.5})
    write_table(frame, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=name", *frame["=name"]]
    ]
    assert sheet["B2"].value == -1.5
    write_table(frame, tmp_path / "out.csv")
    names, scores = zip(*csv.reader((tmp_path / "out.csv").read_text().splitlines()), strict=True)
    assert (names, scores[1]) == (("'=name", "'=SUM(A1)", "{=A1}", "'@x", "'+1", "-2"), "-1.5")


@pytest.mark.parametrize("suffix", TABLES)
def test_mixed_and_repeated_columns_and_no_rows_are_written(suffix, tmp_path):
    frame = pd.DataFrame(
        [["a", "r", "b", 1, [1]], ["a", "r", 7, "x", None]], columns=[*ROLES, "note", "note"]
    )
    write_table(frame, tmp_path / f"out{suffix}")
    assert read_facts(tmp_path / f"out{suffix}")[1]["tail"].tolist() == ["b", "7"]
    write_table(frame[:0], tmp_path / f"none{suffix}")
    assert (tmp_path / f"none{suffix}").exists()


def test_n_triples_take_iris_only_and_a_failure_keeps_the_old_file(tmp_path):
    fact, path = ("http://example.org/é", "urn:r", "https://example.org/b#c"), tmp_path / "out.nt"
    write_table(pd.DataFrame([fact], columns=ROLES).assign(probability=0.5), path)
    for bad in ("Paris", "GO:1", "http://example.org/a b", "urn:a> <urn:b"):
        with pytest.raises(PdkgcError, match="N-Triples needs IRIs"):
            write_table(pd.DataFrame([fact, (bad, *fact[1:])], columns=ROLES), path)
    assert facts_of(read(path)) == {fact}
    assert list(tmp_path.iterdir()) == [path]


def test_text_too_long_for_a_sheet_is_refused_rather_than_cut(tmp_path):
    with pytest.raises(PdkgcError, match="32,767 characters"):
        write_table(pd.DataFrame({"evidence": ["x" * 40_000]}), tmp_path / "out.xlsx")


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.doc", "suffix must be"), ("absent/out.csv", "does not exist"), ("folder.csv", "cannot")],
)
def test_a_bad_target_is_refused_up_front(name, message, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(PdkgcError, match=message):
        check_output(tmp_path / name)
