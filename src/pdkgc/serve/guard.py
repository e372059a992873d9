"""Who may ask, and how much: the checks that every request passes first."""

import ipaddress
import re
import secrets

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from pdkgc.errors import PdkgcError

MAX_BODY_BYTES = 1_000_000

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


class Guard:
    """HTTP middleware for a server that listens on `host`."""

    def __init__(self, host: str, token: str | None) -> None:
        self._on_loopback = is_loopback(host)
        if not token and not self._on_loopback:
            raise PdkgcError(f"{host!r} is not a loopback address, so serving on it needs a token")
        if token and not re.fullmatch(r"[!-~]+", token):
            raise PdkgcError("a token must be printable ASCII without spaces")
        self._authorization = f"Bearer {token}".encode() if token else None

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._objection(request) or await call_next(request)
        response.headers.update(_HEADERS)
        return response

    def _objection(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        # A foreign site can point its own name at 127.0.0.1. Elsewhere, the token keeps such a site out.
        if self._on_loopback and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            return refusal(403, "the Host header must name a loopback address")
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return refusal(403, "requests from other origins are not allowed")
        if request.scope["path"].startswith("/api/"):
            # An <img> on a foreign page sends no Origin. It reads nothing, but could start a long search.
            if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
                return refusal(403, "requests from other origins are not allowed")
            given = headers.get("authorization", "").encode()
            if self._authorization and not secrets.compare_digest(given, self._authorization):
                return refusal(401, "missing or wrong token: use the address that the server printed")
        if "transfer-encoding" in headers:
            return refusal(411, "a request body needs a Content-Length")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return refusal(413, f"a request body may hold at most {MAX_BODY_BYTES:,} bytes")
        return None
