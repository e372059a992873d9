"""A JSON API and a review page over a saved model. Needs the `serve` extra."""

from __future__ import annotations

import secrets
import socket
from typing import TYPE_CHECKING
from urllib.parse import quote

from pdkgc.errors import PdkgcError

if TYPE_CHECKING:
    from pdkgc.api import Completer

try:
    import uvicorn

    from pdkgc.serve.app import create_app
    from pdkgc.serve.guard import is_loopback
except ModuleNotFoundError as error:
    raise PdkgcError(f"serving needs {error.name}: install pdkgc with the 'serve' extra") from error

__all__ = ["create_app", "serve"]


def serve(model: Completer, *, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
    """Serve until interrupted. Port 0 takes a free port. Off loopback, a missing token is generated."""
    if not token and not is_loopback(host):
        token = secrets.token_urlsafe(24)
    app = create_app(model, host=host, token=token)
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise PdkgcError(f"cannot listen on {name}:{port}: {error}") from error
    with listener:
        # Connections inherit this. Without it, each answer's body waits 40 ms for the ACK of its header.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{name}:{listener.getsockname()[1]}"
        # Browsers never send a fragment, so the token stays out of requests' addresses and logs.
        fragment = f"#token={quote(token, safe='')}" if token else ""
        print(f"Review page: {address}/{fragment}\nAPI docs:    {address}/docs", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
