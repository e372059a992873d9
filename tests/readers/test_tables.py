import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pdkgc.errors import PdkgcError
from pdkgc.graph import summary
from pdkgc.readers import files, read, read_facts

ROWS = [
    ("Paris", "capital_of", "France"),
    ("Berlin", "capital_of", "Germany"),
    ("France", "borders", "Germany"),
    ("Zürich", "near", "Germany"),
]
FRAME = pd.DataFrame(ROWS, columns=["head", "relation", "tail"])


def lines(template, header=None, end="\n"):
    body = [template.format(*row, n=number) for number, row in enumerate(ROWS)]
    return end.join(body if header is None else [header, *body]) + end


SAME_GRAPH = {
    "plain.tsv": lines("{}\t{}\t{}"),
    "packed.TSV.gz": lines("{}\t{}\t{}"),
    "no_suffix": lines("{}\t{}\t{}").strip(),
    "spaces.txt": lines("{} {}  {}"),
    "pipes.txt": lines("{}|{}|{}"),
    "tabs.csv": lines("{}\t{}\t{}"),
    "semicolons.csv": lines("{};{};{}", "sep=;\nhead;relation;tail"),
    "windows.csv": "\ufeff" + lines("{},{},{}", "HEAD,Relation,TAIL", "\r\n"),
    "old_mac.csv": lines("{},{},{}", end="\r"),
    "title.csv": lines("{},{},{}", "Capitals, 2024\nExported today,,\n\nsubject,predicate,object"),
    "title_only.tsv": lines("{}\t{}\t{}", "Capitals"),
    "comments.tsv": lines("{}\t{}\t{}", "# made by a script\n#head\trelation\ttail"),
    "empty_rows.csv": lines("{},{},{}\n,,\n  ", ",,\nhead,relation,tail"),
    "index.csv": lines("{n},{},{},{}", ",head,relation,tail"),
    "index_other_names.csv": lines("{n},{},{},{}", ",place,link,country"),
    "margins.csv": lines(",{},{},{},,"),
    "stray_spaces.csv": lines(" {} , {}\u00a0, {} ", " head , relation , tail "),
    "quoted.csv": lines('"{}" , "{}","{}"', '"head","relation","tail"'),
    "quoted.tsv": lines('"{}"\t"{}"\t"{}"'),
    "decomposed.tsv": lines("{}\t{}\t{}") + "Zu\u0308rich\tnear\tGermany\n",
    "joined.csv": lines("{},{},{}", "head,relation,tail") * 2,
    "reordered.csv": lines("{2},{0},{1}", "Target,Source,Type"),
    "provenance.csv": lines("{0},{2},{1},RO:1,wiki", "subject,object,predicate,relation,source"),
    "from_to.csv": lines("{0},{2},{1},0.5", "from,to,kind,weight"),
    "neo4j.csv": lines("{0},{2},{1}", ":START_ID(Place),:END_ID(Place),:TYPE"),
    "neptune.csv": lines("{n},{0},{2},{1},7", "~id,~from,~to,~label,dist:int"),
    "other_header.csv": lines("{},{},{}", "place,link,country"),
    "numbered_header.csv": lines("{},{},{}", "col1,col2,col3"),
    "plain.sif": lines("{} {} {}"),
    "objects.jsonl": lines('{{"tail": "{2}", "head": "{0}", "relation": "{1}", "more": {{"a": [1]}}}}\n'),
    "arrays.jsonl": lines('["{}", "{}", "{}"]'),
    "table.parquet": FRAME.iloc[:, ::-1].to_parquet(),
    "indexed.parquet.gz": FRAME.set_index("head").to_parquet(),
}


@pytest.mark.parametrize("name", SAME_GRAPH)
def test_files_as_people_save_them_give_one_graph(name, save, triples):
    graph, clean = read(save(name, SAME_GRAPH[name])), read(ROWS)
    assert triples(graph) == set(ROWS)
    assert graph.entities == clean.entities and np.array_equal(graph.train, clean.train)


REFUSED = [
    ("a.tsv", "a\tr\tb\n\nc\tr\t\nd\tr\te\n", "a.tsv, line 3: the fact has no tail"),
    ("a.tsv", "a\tr\nc\tr\td\n", "line 1: the fact has no tail"),
    ("a.csv", "a,r,b\nc\n", "line 2: the fact has no relation"),
    ("a.csv", 'head,relation,tail\n"a\nb",r,c\n,r,d\n', "line 4: the fact has no head"),
    ("a.csv", "head,relation,tail\na,r,b\nParis, TX,in,USA\n", "line 3: 4 columns where the table has 3"),
    ("a.csv", lines("{n},{},{},{}"), "line 1: expected 3 columns.*found 4.*--columns"),
    ("a.csv", "a,b\nc,d\n", "line 1: expected 3 columns.*found 2.*--columns"),
    ("a.csv", lines("{0},{2},{1}", "drug,disease,relation"), "not the middle one.*--columns"),
    ("a.csv", "from,to,how,why\na,b,c,d\n", "named as the relation.*--columns"),
    ("a.csv", "head,relation,tail,tail\na,r,b,c\n", "two columns are named 'tail'"),
    ("a.csv", "x,y,z\nk,l,m\n" + "a,r,b\n" * 20, "line 1 could be a header or a fact.*--columns 1,2,3"),
    ("a.txt", "a,b;c,d;e\n", "line 1: the separator could be"),
    ("a.csv", ":START_ID(Person),:END_ID(Film),:TYPE\n1,1,ACTED_IN\n", "id spaces"),
    ("a.tsv", lines("{}\t{}\t{}").encode("cp1252"), "a.tsv, line 4: not utf-8 text; set --encoding"),
    ("a.tsv", lines("{}\t{}\t{}").encode("utf-16-le"), "line \\d: not utf-8 text; set --encoding"),
    ("a.csv", "\n,,\n", "is empty"),
    ("a.csv", "", "is empty"),
    ("a.csv", "head,relation,tail\n", "has no facts"),
    ("a.sif", "a r b c\nd r\n", "line 2: the fact has no tail"),
    ("a.jsonl", '{"h": "a", "r": "r", "t": "b"}\n{"h": \n', "line 2: cannot be read as JSON"),
    ("a.jsonl", '{"h": "a", "r": "r", "t": "b"}\n\n{"h": "a", "r": "r"}', "line 3: the fact has no tail"),
    ("a.jsonl", '{"h": "a", "r": "r", "t": ["b", "c"]}', "line 1: the tail holds a list or an object"),
    ("a.jsonl", '{"h": "a", "r": "r", "t": "\\ud800"}', "not valid Unicode"),
    ("a.jsonl", "7\n", "line 1: expected a JSON object"),
    ("a.jsonl", "[" * 100_000, "line 1: nested too deeply"),
    ("a.parquet", "text", "cannot be read as Parquet"),
    ("a.xlsx", "text", "cannot be read as xlsx"),
    ("a.zip", "PK", "this format is not read"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_bad_or_ambiguous_files_get_one_line_with_the_cause(name, content, message, save):
    with pytest.raises(PdkgcError, match=message) as caught:
        read(save(name, content))
    assert "\n" not in str(caught.value)


def test_options_settle_what_was_ambiguous(save, triples):
    indexed, named = save("a.csv", lines("{n},{},{},{}")), save("b.csv", lines("{2},{0},{1}", "x,y,z"))
    assert triples(read(indexed, columns="2,3,4")) == set(ROWS)
    assert triples(read(named, columns=["Y", "z", "x"])) == set(ROWS)
    assert ("x", "y", "z") in triples(read(named, columns="1,2,3"))
    for encoding in ("cp1252", "utf-16"):
        assert triples(read(save("c.tsv", lines("{}\t{}\t{}").encode(encoding)), encoding=encoding)) == set(
            ROWS
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "head,relation,nope"}, "--columns: no column 'nope'"),
        ({"columns": "1,2,9"}, "--columns: no column '9'"),
        ({"columns": "head"}, "three different columns"),
        ({"encoding": "klingon"}, "--encoding 'klingon'"),
        ({"entities": "absent.csv"}, "absent.csv: No such file"),
        ({"seed": -1}, "--seed"),
    ],
)
def test_bad_options_are_named(options, message, save):
    with pytest.raises(PdkgcError, match=message):
        read(save("a.csv", lines("{},{},{}", "head,relation,tail")), **options)


def test_a_missing_file_is_named():
    with pytest.raises(PdkgcError, match="nowhere.tsv: no such file"):
        read("nowhere.tsv")


def test_stray_quotes_survive_and_swallow_no_row(save, triples):
    rows = [
        ('"Weird Al" Yankovic', "owns", "accordion"),
        ("Bowie", "sang", '"Heroes'),
        ("Paris, TX", "in", "Texas, USA"),
        ("Ann", "owns", '27" monitor'),
        ("Bob", "sang", '"Fame'),
        ("Bob", "owns", 'a record, 12"'),
        ("Cy", "sang", '"Low'),
    ]
    raw = "".join("\t".join(row) + "\n" for row in rows)
    assert triples(read(save("raw.tsv", raw))) == set(rows)
    rows.append(("a\tb", "in", "c\nd"))
    quoted = pd.DataFrame(rows).to_csv(sep="\t", index=False, header=False)
    assert triples(read(save("spreadsheet.tsv", quoted))) == set(rows)


def test_a_quoted_cell_may_span_blocks(save, triples, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 50)
    rows = [(f"a,{n}", "r", f"one\ntwo, {n}\n" * 9 + '"three"') for n in range(9)]
    text = pd.DataFrame(rows, columns=FRAME.columns).to_csv(index=False)
    assert triples(read(save("a.csv", text))) == set(rows)
    with pytest.raises(PdkgcError, match=f"line {1 + 9 * 19 + 1}: the fact has no tail"):
        read(save("a.csv", text + "a,r,\n"))


def test_no_name_is_reserved(save, triples):
    rows = [("a", "x", "b"), ("a", "x_inverse", "c"), ("source", "type", "target"), ("#1", "x", "nan")]
    assert triples(read(save("a.tsv", "\n".join(map("\t".join, rows))))) == set(rows)


def test_a_first_fact_that_is_like_the_others_is_no_header(save):
    assert len(read(save("a.tsv", "Q1\tP1\tQ2\nQ3\tP2\tQ4\nQ4\tP2\tQ5\nQ3\tP2\tQ5\n")).facts) == 4
    assert len(read(save("b.csv", "a,likes,b\nc,knows,d\ne,owns,f\n")).facts) == 3


def test_a_guessed_header_is_reported(save):
    assert "was taken for a header" in read(save("a.csv", SAME_GRAPH["other_header.csv"])).notes.remarks[0]


def test_an_edge_list_has_one_relation(save, triples):
    graph = read(save("a.csv", "Source,Target,Weight\na,b,0.5\nb,c,2\n"))
    assert triples(graph) == {("a", "related_to", "b"), ("b", "related_to", "c")}


def test_a_sif_line_may_have_many_tails(save, triples):
    graph = read(save("a.sif", "a pp b c d\nlonely\nb pd c\n"))
    assert triples(graph) == {("a", "pp", "b"), ("a", "pp", "c"), ("a", "pp", "d"), ("b", "pd", "c")}


def sheet(cells):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for address, value in cells.items():
        book.active[address] = value
    book.save(data)
    return data.getvalue()


def test_a_sheet_is_read_as_it_looks(save, triples):
    cells = {"B2": "My facts", "B4": "Head", "C4": "Relation", "D4": "Tail", "B5": 7, "C5": "r", "D5": "007"}
    assert triples(read(save("a.xlsx", sheet(cells)))) == {("7", "r", "007")}
    with pytest.raises(PdkgcError, match="row 7: the fact has no relation"):
        read(save("a.xlsx", sheet(cells | {"B7": "a"})))


def test_each_table_is_taken_from_its_own_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["capitals"]}).to_excel(book, sheet_name="cover", index=False)
        pd.DataFrame({"id": ["Paris"], "name": ["Lutetia"]}).to_excel(book, sheet_name="nodes")
        FRAME.to_excel(book, sheet_name="edges")
    graph = read(path, entities=path)
    assert len(graph.facts) == 4 and "Lutetia" in graph.entities.names


def test_doubtful_readings_are_remarked_on(save):
    assert "set --columns" in read(save("a.tsv", lines("{0}\t{2}\tnear"))).notes.remarks[0]
    assert "stray quote" in read(save("a.csv", 'h,r,t\na,r,"b\nc,r,27"\n')).notes.remarks[0]
    graph = read([("New York", "in", "USA"), ("New\u00a0York", "in", "usa.")])
    assert len(graph.entities) == 3 and "'USA' and 'usa.'" in summary(graph)["remarks"][0]


def test_frames_arrays_and_lists_are_read(triples):
    for source in (FRAME, FRAME.set_axis(list("xyz"), axis=1), np.array(ROWS), FRAME.to_dict("records")):
        assert triples(read(source)) == set(ROWS)
    numbers = pd.DataFrame({"from": [1, 2, None], "type": ["r", "r", None], "to": [2**60, "x", None]})
    assert triples(read(numbers)) == {("1", "r", str(2**60)), ("2", "r", "x")}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "has no facts"),
        (["abc"], "row 1: expected"),
        ([("a", "r", "b"), ("a", "r")], "row 2"),
        (7, "not int"),
    ],
)
def test_bad_objects_are_refused(source, message):
    with pytest.raises(PdkgcError, match=message):
        read(source)


def test_input_past_a_limit_is_refused(save):
    with pytest.raises(PdkgcError, match="line 2: longer than the limit"):
        read(save("long.tsv", "a\tr\tb\n" + "x" * (files.MAX_LINE + 1)))
    with pytest.raises(PdkgcError, match="limit of 2,000 columns"):
        read(save("wide.csv", "a," * 100_000))
    bomb = save("bomb.tsv.gz", "")
    bomb.write_bytes(gzip.compress((b" " * 9_999 + b"\n") * 1_000) * 1_000)
    with pytest.raises(PdkgcError, match="unpacks to more than 200 times"):
        read(bomb)
    with pytest.raises(PdkgcError, match="cells is over the limit"):
        read(save("corner.xlsx", sheet({"A1": "a", "XFD1048576": "b"})))


def test_a_cut_gzip_file_is_refused(save):
    path = save("a.tsv.gz", lines("{}\t{}\t{}"))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(PdkgcError, match="cannot be read as gzip"):
        read(path)


def test_read_facts_keeps_every_row_and_column(save):
    rows, facts = read_facts(
        save("a.csv", "note,Object,Subject,Predicate\n007,b, a,r\n\nx,,c,r\n007,b,a,r\n")
    )
    assert list(rows.columns) == ["note", "Object", "Subject", "Predicate"]
    assert rows["note"].tolist() == ["007", "x", "007"]
    assert facts.to_numpy().tolist() == [["a", "r", "b"], ["c", "r", ""], ["a", "r", "b"]]


def test_read_facts_keeps_a_lone_first_fact_and_a_frame_s_types(save):
    rows, facts = read_facts(save("a.tsv", "x\towns\ty\na\tr\tb\nc\tr\td\n"))
    assert rows.equals(facts) and len(rows) == 3
    frame = FRAME.assign(weight=[1, 2, 3, 4]).set_axis([9, 8, 7, 6])
    assert read_facts(frame)[0].equals(frame.reset_index(drop=True))
    assert len(read_facts(save("b.csv", "head,relation,tail\n"))[1]) == 0
    assert read_facts(save("c.nt", "<urn:b> <urn:r> <urn:c> .\n<urn:a> <urn:r> <urn:c> ."))[1][
        "head"
    ].tolist() == [
        "urn:b",
        "urn:a",
    ]
