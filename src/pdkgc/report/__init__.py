"""One self-contained HTML page on how well a model works. Needs the `report` extra."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from pdkgc.errors import PdkgcError
from pdkgc.files import replacing

if TYPE_CHECKING:
    from pdkgc.api import Completer

try:
    from pdkgc.report import charts, tables
except ModuleNotFoundError as error:
    raise PdkgcError("the report needs matplotlib: install pdkgc with the 'report' extra") from error


def write_report(model: Completer, path: str | Path, *, split: str | None = None) -> None:
    """Evaluate on `split` (by default test, or valid if there is no test) and write the page to `path`."""
    split = split or ("test" if len(model.graph.test) else "valid")
    ranks, reliability = model.ranks(split), model.reliability(split)
    by_degree = tables.by_degree(ranks)
    templates = Environment(loader=PackageLoader("pdkgc.report"), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html").render(
        name=model.folder.resolve().name if model.folder else "Unsaved model",
        preset=model.config.preset,
        graph=model.graph,
        split=split,
        by_predictor=tables.by_predictor(ranks),
        by_relation=tables.by_relation(ranks, model.graph.relations),
        by_degree=by_degree,
        calibration_error=reliability.attrs["error"],
        held_out=tables.held_out_samples(ranks, model.graph).to_dict("records"),
        proposals=model.discover(top=tables.SAMPLES).to_dict("records"),
        degree_chart=charts.degree_bars(by_degree),
        reliability_chart=charts.reliability_diagram(reliability),
        learning_chart=charts.learning_curves(model.history) if model.history else None,
    )
    try:
        with replacing(Path(path)) as temporary:
            temporary.write_text(page, encoding="utf-8")
    except OSError as error:
        raise PdkgcError(f"cannot write {path}: {error.strerror}") from error
