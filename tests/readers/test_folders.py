import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from pdkgc.errors import PdkgcError
from pdkgc.readers import downloads, read

TRAIN = "".join(f"e{n}\tnext\te{n + 1}\n" for n in range(40))
ID_FILES = {
    "entity2id.txt": "3\nz\t0\n007\t2\ny\t1\n",
    "relation2id.txt": "2\n_r\t0\n_q\t1\n",
    "entityid2name.txt": '3\n0\t"Z"\n1\tY\n2\tBond\n',
    "entityid2description.txt": '1\n2\t"a spy, licensed  \n',
    "train2id.txt": "2\n0 2 1\n1 0 0\n",
    "valid2id.txt": "1\n2 1 0\n",
    "test2id.txt": "0\n",
}


@pytest.fixture
def folder(save):
    def folder(files, name="graph"):
        return [save(f"{name}/{file}", content) for file, content in files.items()][0].parent

    return folder


def test_id_files_keep_their_order_and_list_head_tail_relation(folder, triples):
    graph = read(folder(ID_FILES))
    assert graph.entities.ids == ["z", "y", "007"]
    assert graph.entities.texts() == ['"Z"', "Y", 'Bond: "a spy, licensed']
    assert graph.train.tolist() == [[0, 1, 2], [1, 0, 0]]
    assert (triples(graph, "valid"), len(graph.test)) == ({("007", "_r", "y")}, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train2id.txt": "3\n0 2 1\n"}, "line 1 promises '3' rows, but 1 follow"),
        ({"train2id.txt": "2\n0 2 1\n0 1 2\n"}, "line 3: expected a number under 2"),
        ({"valid2id.txt": "1\n0 x 1\n"}, "valid2id.txt, line 2: expected a number"),
        ({"entity2id.txt": "2\nz\t0\ny\t0\n"}, "number each id once"),
        ({"entityid2name.txt": "1\n9\tnine\n"}, "text for entity '9'"),
    ],
)
def test_damaged_id_files_are_refused(change, message, folder):
    with pytest.raises(PdkgcError, match=message):
        read(folder(ID_FILES | change))


def test_given_splits_are_used_as_given(folder, triples):
    files = {
        "train.tsv": TRAIN,
        "dev.tsv": "lone\tother\tthing\ne0\tnext\te2\ne1\tnext\te3\n",
        "entity2text.txt": "e0\tzero\nentity\tname\n",
        "entity2textlong.txt": "e0\tthe first\n",
        "relation2text.txt": "next\tcomes before\n",
        "notes.txt": "",
    }
    graph = read(folder(files))
    assert (len(graph.train), len(graph.valid), len(graph.test)) == (40, 3, 0)
    assert graph.entities.texts()[0] == "zero: the first" and "entity" in graph.entities.ids
    assert graph.relations.names == ["comes before", "other"]
    assert "notes.txt" in str(graph.notes.set_aside)


def test_valid_is_drawn_from_train_where_it_is_absent(folder, triples):
    header = "this\tlink\tthat\n"
    graph = read(folder({"train.txt.gz": header + TRAIN, "test.txt": header + "e0\tnext\te9\n"}))
    assert (len(graph.train), len(graph.valid)) == (34, 6)
    assert triples(graph, "test") == {("e0", "next", "e9")}


def test_ids_do_not_depend_on_which_facts_are_in_test(folder):
    one = read(folder({"train.txt": TRAIN + "a\tb\tc\n", "test.txt": "x\ty\tz\n"}, "one"))
    other = read(folder({"train.txt": TRAIN + "x\ty\tz\n", "test.txt": "a\tb\tc\n"}, "other"))
    assert (one.entities, one.relations) == (other.entities, other.relations)


@pytest.mark.parametrize("name", ["my-edges.tsv", "relationships.tsv", "relations.tsv", "anything.tsv"])
def test_a_table_of_edges_beside_one_of_nodes(name, folder):
    graph = read(folder({name: TRAIN, "my_nodes.csv": "id,name\ne0,zero\n", "README.md": "about"}))
    assert (len(graph.facts), graph.entities.names[0]) == (40, "zero")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a_edges.tsv", "b_edges.tsv"], "both a_edges.tsv and b_edges.tsv"),
        (["a.tsv", "b.tsv"], "no train file and no table of edges"),
        (["test.tsv"], "no train file"),
    ],
)
def test_an_unclear_folder_is_refused(names, message, folder):
    with pytest.raises(PdkgcError, match=message):
        read(folder(dict.fromkeys(names, TRAIN)))


@pytest.fixture
def mirror(folder, tmp_path, monkeypatch):
    """A benchmark named "tiny", served on loopback: its published folder and the paths requested so far."""
    labels = {
        "e0": {"label": "zero", "description": "the first"},
        "unused": {"label": "x", "description": ""},
    }
    files = {"train.txt": TRAIN, "entities.json": json.dumps(labels)}
    published, requests = folder(files, "published"), []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    blob_ids = {name: downloads.git_blob_id(content.encode()) for name, content in files.items()}
    monkeypatch.setitem(downloads.BENCHMARKS, "tiny", downloads.Benchmark("published/", blob_ids))
    monkeypatch.setenv("PDKGC_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("PDKGC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield published, requests
    server.shutdown()
    server.server_close()


def test_a_benchmark_is_downloaded_once_and_again_if_damaged(mirror, tmp_path):
    graph = read("Tiny")
    assert (len(graph.entities), graph.entities.texts()[0]) == (41, "zero: the first")
    read("tiny")
    assert len(mirror[1]) == 2
    (tmp_path / "cache/graphs/tiny/train.txt").write_text("a\tb\tc\n")
    assert len(read("tiny").facts) == 40


def test_a_wrong_or_missing_download_is_not_kept(mirror, tmp_path):
    (mirror[0] / "train.txt").write_text("a\tb\tc\n")
    with pytest.raises(PdkgcError, match="checksum differs"):
        read("tiny")
    (mirror[0] / "train.txt").unlink()
    with pytest.raises(PdkgcError, match="cannot download .*404.*save it as"):
        read("tiny")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_blob_ids_are_git_s():
    assert downloads.git_blob_id(b"") == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
