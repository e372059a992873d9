import shutil
import socket
import threading
from contextlib import ExitStack

import httpx
import pandas as pd
import pytest
import uvicorn
from serve.browser import browser, page  # noqa: F401

from pdkgc import Completer
from pdkgc.reviews import Reviews
from pdkgc.serve import create_app


@pytest.fixture(scope="session")
def served_model(model_folder, tmp_path_factory):
    model = Completer.load(shutil.copytree(model_folder, tmp_path_factory.mktemp("served") / "model"))
    formula = {"id": "=SUM(A1)", "name": "Formula", "description": "<img src=x onerror=alert(1)>"}
    model.add(entities=pd.DataFrame([formula]))
    return model


@pytest.fixture
def model(served_model, monkeypatch):
    """The served model, with no decisions."""
    monkeypatch.setattr("pdkgc.serve.queue.BATCH", 1)  # short searches, which also have to be repeated
    Reviews(served_model.folder).path.unlink(missing_ok=True)
    return served_model


@pytest.fixture
def reviews(model):
    return Reviews(model.folder)


@pytest.fixture
def start_server(model):
    """A function that starts a real server on a free loopback port, and returns its address."""
    with ExitStack() as stack:

        def start(token=None):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            app = create_app(model, host="127.0.0.1", token=token)
            server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{listener.getsockname()[1]}"

        yield start


@pytest.fixture
def address(start_server):
    return start_server()


@pytest.fixture
def client(address):
    with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
        yield client
