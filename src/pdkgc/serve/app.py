"""The application: the API, its docs and the review page, behind the guard."""

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader

from pdkgc.errors import PdkgcError
from pdkgc.serve.guard import Guard, refusal
from pdkgc.serve.routes import api_routes

if TYPE_CHECKING:
    from pdkgc.api import Completer


def create_app(model: "Completer", *, host: str, token: str | None = None) -> FastAPI:
    """The ASGI application for a saved model. `host` is the address that it will listen on."""
    # FastAPI's own docs pages load their scripts from a CDN.
    app = FastAPI(title="pdkgc", version=version("pdkgc"), docs_url=None, redoc_url=None)
    app.middleware("http")(Guard(host, token))
    app.include_router(api_routes(model))
    templates = Environment(loader=PackageLoader("pdkgc.serve"), autoescape=True)

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return HTMLResponse(templates.get_template("docs.html").render(api=app.openapi()))

    @app.exception_handler(PdkgcError)
    def bad_input(request: Request, error: PdkgcError) -> Response:
        return refusal(400, str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app
