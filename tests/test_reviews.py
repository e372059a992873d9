import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pdkgc.errors import PdkgcError
from pdkgc.reviews import Reviews

FACT, OTHER = ("a", "likes", "b"), ("b", "likes", "c")


def rows(table):
    return list(table.itertuples(index=False, name=None))


@pytest.fixture
def reviews(tmp_path):
    folder = tmp_path / "a model? 100% #1"
    folder.mkdir()
    return Reviews(folder)


def test_reading_creates_nothing(reviews, tmp_path):
    assert list(reviews.accepted().columns) == ["head", "relation", "tail"]
    assert reviews.rejected().empty
    assert reviews.undo() is None
    reviews.copy_to(tmp_path)
    assert not list(tmp_path.rglob("*.sqlite"))


def test_the_latest_verdict_holds_and_undo_restores_the_one_before(reviews):
    reviews.accept(*FACT)
    reviews.reject(*FACT)
    assert (rows(reviews.accepted()), rows(reviews.rejected())) == ([], [FACT])
    assert reviews.undo().verdict == "rejected"
    assert (rows(reviews.accepted()), rows(reviews.rejected())) == ([FACT], [])


def test_undo_of_one_fact_leaves_later_decisions(reviews):
    reviews.accept(*FACT)
    reviews.accept(*OTHER)
    assert reviews.undo(FACT).fact == FACT
    assert reviews.undo(FACT) is None
    assert rows(reviews.accepted()) == [OTHER]


def test_ids_stay_the_strings_they_were(reviews):
    ids = ["nan", "NA", "null", "007", "7", "7.0", "1e5", "'); DROP TABLE decisions; --", "東京"]
    for name in ids:
        reviews.accept(name, name, name)
    assert rows(reviews.accepted()) == [(name, name, name) for name in ids]


def test_concurrent_writers_lose_nothing(reviews):
    facts = [(str(number), "likes", "b") for number in range(32)]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda fact: reviews.accept(*fact), facts))
    assert sorted(rows(reviews.accepted())) == sorted(facts)


def test_a_writer_killed_in_mid_transaction_loses_no_decision(reviews):
    reviews.accept(*FACT)
    # The tiny cache makes SQLite write uncommitted pages into the file itself.
    writer = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
database.execute("DELETE FROM decisions")
database.executemany("INSERT INTO decisions VALUES (NULL, ?, '', '', 'accepted', '')", [["x" * 9000]] * 50)
os._exit(9)
"""
    subprocess.run([sys.executable, "-c", writer, reviews.path])
    assert reviews.path.with_name("reviews.sqlite-journal").exists()
    assert rows(reviews.accepted()) == [FACT]


def test_a_file_that_cannot_grow_refuses_the_decision_and_keeps_the_rest(reviews):
    resource = pytest.importorskip("resource")
    reviews.accept(*FACT)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4 * reviews.path.stat().st_size, limits[1]))
    try:
        with pytest.raises(PdkgcError, match="cannot write"):
            reviews.accept("x" * 100_000, "likes", "b")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    reviews.accept(*OTHER)
    assert rows(reviews.accepted()) == [FACT, OTHER]


def test_a_read_only_folder_can_be_read(reviews):
    reviews.reject(*FACT)
    reviews.path.chmod(0o444)
    reviews.path.parent.chmod(0o555)
    try:
        if os.access(reviews.path, os.W_OK):
            pytest.skip("this user may write read-only files")
        assert rows(reviews.rejected()) == [FACT]
        with pytest.raises(PdkgcError, match="cannot write"):
            reviews.accept(*OTHER)
    finally:
        reviews.path.parent.chmod(0o755)


def test_a_copy_is_independent(reviews, tmp_path):
    reviews.accept(*FACT)
    reviews.copy_to(tmp_path)
    reviews.copy_to(reviews.path.parent)
    reviews.accept(*OTHER)
    assert rows(Reviews(tmp_path).accepted()) == [FACT]
    assert rows(reviews.accepted()) == [FACT, OTHER]


def test_an_empty_file_holds_no_decisions(reviews):
    reviews.path.touch()
    assert (reviews.decisions(), reviews.undo()) == ([], None)
    reviews.accept(*FACT)
    assert rows(reviews.accepted()) == [FACT]


def test_a_damaged_file_is_named_and_left_alone(reviews):
    reviews.path.write_text("not a database" * 100)
    for call in (reviews.rejected, reviews.undo, lambda: reviews.accept(*FACT)):
        with pytest.raises(PdkgcError, match="reviews.sqlite"):
            call()
    assert reviews.path.read_text() == "not a database" * 100


def test_a_newer_format_is_refused(reviews):
    reviews.accept(*FACT)
    with closing(sqlite3.connect(reviews.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(PdkgcError, match="format version 2"):
        reviews.accepted()
