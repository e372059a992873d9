import pytest
from fastapi.testclient import TestClient

from pdkgc.errors import PdkgcError
from pdkgc.serve import create_app
from pdkgc.serve.guard import MAX_BODY_BYTES


def client_of(model, host="127.0.0.1", token=None):
    """In process: whatever `host` is, no socket is opened."""
    return TestClient(create_app(model, host=host, token=token), base_url="http://localhost:8000")


def test_host_and_origin_must_be_the_servers_own(model):
    client = client_of(model)
    own = [{}, {"Host": "[::1]:8000"}, {"Host": "127.0.0.1"}, {"Origin": "http://localhost:8000"}]
    foreign = [
        {"Host": "other.example:8000"},
        {"Host": "localhost.other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:8001"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ]
    assert {client.get("/api/model", headers=headers).status_code for headers in own} == {200}
    assert {client.get("/api/model", headers=headers).status_code for headers in foreign} == {403}
    assert {client.post("/api/undo", headers=headers).status_code for headers in foreign} == {403}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "review.example"])
def test_any_other_address_needs_a_token(model, host):
    with pytest.raises(PdkgcError, match="needs a token"):
        create_app(model, host=host, token="")


def test_the_token_guards_every_route_of_the_api(model):
    client = client_of(model, "0.0.0.0", "sesame")
    routes = [(method, path) for path, methods in client.app.openapi()["paths"].items() for method in methods]
    for headers in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": "Bearer é".encode()}):
        assert {client.request(*route, headers=headers).status_code for route in routes} == {401}
    right = {"Authorization": "Bearer sesame", "Host": "review.example"}
    assert client.get("/api/model", headers=right).status_code == 200
    assert client.get("/api/model", headers=right | {"Origin": "http://other.example"}).status_code == 403


def test_a_token_that_a_header_cannot_carry_is_refused(model):
    with pytest.raises(PdkgcError, match="ASCII"):
        create_app(model, host="127.0.0.1", token="open\nsesame")


def test_bodies_are_bounded(model):
    client = client_of(model)
    assert client.post("/api/score", content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    assert client.post("/api/score", content=iter([b"{}"])).status_code == 411
