import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from pdkgc.errors import PdkgcError
from pdkgc.readers import read_facts
from pdkgc.serve import create_app, queue, serve

PARTS = ("head", "relation", "tail")


def ids(row):
    return {part: row[part] for part in PARTS}


def pending(client, **parameters):
    return [ids(row) for row in client.get("/api/queue", params=parameters).json()]


def decide(client, fact, verdict):
    return client.post("/api/decisions", json=fact | {"verdict": verdict}).raise_for_status().json()


@pytest.fixture
def known(model):
    head, relation, tail = model.graph.train[0]
    entities = model.graph.entities.ids
    return {"head": entities[head], "relation": model.graph.relations.ids[relation], "tail": entities[tail]}


def test_summary_and_search(client, model):
    summary = client.get("/api/model").json()
    assert [relation["id"] for relation in summary["relations"]] == model.graph.relations.ids
    assert client.get("/api/search", params={"text": "formu"}).json()[0]["id"] == "=SUM(A1)"
    assert client.get("/api/entity", params={"id": "=SUM(A1)"}).json()["name"] == "Formula"


@pytest.mark.parametrize("given", ["head relation", "relation tail", "head tail", "text relation"])
def test_predict_answers_as_the_model_does(client, model, known, given):
    question = {part: (known | {"text": "Zed: a newcomer"})[part] for part in given.split()}
    answers = client.get("/api/predict", params=question | {"top": 3}).json()
    expected = model.predict(**question, top=3)
    assert [answer["id"] for answer in answers] == list(expected["id"])
    assert [answer["probability"] for answer in answers] == pytest.approx(list(expected["probability"]))


def test_score_keeps_every_row_in_order(client, known):
    facts = [known | {"tail": "nobody at all"}, known]
    unscored, scored = client.post("/api/score", json={"facts": facts}).json()
    assert [ids(unscored), ids(scored)] == facts
    assert unscored["probability"] is None and "nobody at all" in unscored["reason"]
    assert scored["known"] and 0 <= scored["probability"] <= 1


def test_explain_and_audit_answer_as_the_model_does(client, model, known):
    assert client.get("/api/explain", params=known).json() == model.explain(**known)
    doubtful = client.get("/api/audit", params={"top": 3}).json()
    assert list(map(ids, doubtful)) == model.audit(top=3)[list(PARTS)].to_dict("records")


def test_decided_facts_leave_the_queue_and_undo_brings_them_back(client):
    first, second, third = pending(client, top=3)
    decide(client, first, "accepted")
    decide(client, second, "rejected")
    assert pending(client, top=1) == [third]
    assert [row["verdict"] for row in client.get("/api/decisions").json()] == ["accepted", "rejected"]
    assert ids(client.post("/api/undo", json=first).json()) == first
    assert ids(client.post("/api/undo").json()) == second
    assert client.post("/api/undo").status_code == 404
    assert pending(client, top=3) == [first, second, third]


def test_a_rejection_outlives_the_server_until_it_is_undone(client, start_server):
    (fact,) = pending(client, top=1)
    decide(client, fact, "rejected")
    with httpx.Client(base_url=start_server(), trust_env=False) as restarted:
        assert fact not in pending(restarted, top=5)
        restarted.post("/api/undo")
        assert pending(restarted, top=1) == [fact]


def test_the_queue_searches_again_only_when_it_runs_short(model, reviews):
    searches = []
    facts = queue.Queue(lambda top: searches.append(top) or model.discover(top=top), reviews)
    for _ in range(4):
        (fact,) = facts.pending(top=1).to_dict("records")
        reviews.accept(**ids(fact))
    assert len(reviews.accepted()) == 4
    assert len(searches) == 2


@pytest.mark.parametrize("format", ["csv", "tsv", "xlsx", "parquet"])
def test_accepted_facts_export_as_ids_that_read_back(client, known, tmp_path, format):
    decide(client, known | {"head": "Formula"}, "accepted")
    decide(client, known, "rejected")
    path = tmp_path / f"accepted.{format}"
    path.write_bytes(client.get("/api/export", params={"format": format}).content)
    assert read_facts(path)[1].to_dict("records") == [known | {"head": "=SUM(A1)"}]


def test_bad_input_gets_one_line_and_records_nothing(client, known, reviews):
    json = {"Content-Type": "application/json"}
    answers = {
        "nobody": client.post("/api/decisions", json=known | {"tail": "nobody", "verdict": "accepted"}),
        "verdict": client.post("/api/decisions", json=known | {"verdict": "maybe"}),
        "JSON": client.post("/api/decisions", content="{", headers=json),
        "head": client.post("/api/undo", content='{"head": "\\ud800"}', headers=json),
        "top": client.get("/api/queue", params={"top": 10**9}),
        "relatoin": client.get("/api/queue", params={"relatoin": "x"}),
        "relation": client.get("/api/predict", params={"head": known["head"]}),
        "facts": client.post("/api/score", json={"facts": [known] * 1001}),
        "format": client.get("/api/export", params={"format": "../x"}),
    }
    for cause, answer in answers.items():
        assert answer.status_code in (400, 422), cause
        assert cause in answer.json()["detail"] and "\n" not in answer.json()["detail"]
    assert not reviews.path.exists()


def test_the_docs_cover_every_route_and_load_nothing_from_elsewhere(client):
    docs = client.get("/docs").text
    paths = client.get("/openapi.json").json()["paths"]
    assert "/api/predict" in paths and all(path in docs for path in paths)
    assert not re.search("https?://", docs + client.get("/").text)


def test_sixteen_clients_at_once_each_get_their_own_answers(address, model, known, reviews):
    facts = [known | {"head": head} for head in model.graph.entities.ids[:16]]

    def ask(fact):
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
            question = {"head": fact["head"], "relation": fact["relation"], "top": 3}
            answers = [
                client.get("/api/predict", params=question),
                client.post("/api/score", json={"facts": [fact]}),
                client.get("/api/explain", params=fact),
            ]
            return [answer.raise_for_status().json() for answer in answers]

    def work(fact):
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
            assert len(pending(client, top=2)) == 2
            assert ids(decide(client, fact, "accepted")) == fact
        return ask(fact)

    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(work, facts))
    assert together == [ask(fact) for fact in facts]
    assert sorted(reviews.accepted()["head"]) == sorted(fact["head"] for fact in facts)


def test_a_taken_port_and_an_unsaved_model_are_named(model, address, monkeypatch):
    with pytest.raises(PdkgcError, match="cannot listen on 127.0.0.1"):
        serve(model, port=httpx.URL(address).port)
    monkeypatch.setattr(model, "folder", None)
    with pytest.raises(PdkgcError, match="save the model"):
        create_app(model, host="127.0.0.1")


def test_a_missing_library_names_the_extra():
    program = "import sys; sys.modules['uvicorn'] = None; import pdkgc.serve"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "PdkgcError" in result.stderr and "'serve' extra" in result.stderr.splitlines()[-1]
