import subprocess
import sys

import pandas as pd
import pytest

from pdkgc import Completer
from pdkgc.errors import PdkgcError
from pdkgc.report import tables, write_report


def test_the_page_stands_alone_and_shows_what_evaluate_gives(model, page, tmp_path):
    path = tmp_path / "report.html"
    write_report(model, path)
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in fetched if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 3

    results = model.evaluate("test")
    assert page.inner_text("#mrr") == f"{results['mrr']:.3f}"
    for name, figures in results["predictors"].items():
        assert f"{figures['mrr']:.3f}" in page.inner_text(f"#predictors tr:has(b:text-is('{name}'))")
    assert "frequency" in page.inner_text("#predictors")
    for section in ("relations", "degrees"):
        counts = page.locator(f"#{section} td:nth-child(2)").all_inner_texts()
        assert sum(map(int, counts)) == results["queries"]
    assert page.locator("#samples tr:has(td)").count() == 2 * tables.SAMPLES


def test_hostile_names_stay_text(model_folder, page, tmp_path):
    model = Completer.load(model_folder)
    hostile = "<script>alert(1)</script> $x_$ {{ 1 }}"
    for names in (model.graph.entities.names, model.graph.relations.names):
        names[:] = [f"{hostile} {name}" for name in names]
    write_report(model, tmp_path / "report.html", split="valid")
    page.goto((tmp_path / "report.html").as_uri())
    assert hostile in page.inner_text("#relations") and hostile in page.inner_text("#samples")
    assert page.locator("script").count() == 0


def test_each_degree_falls_in_its_band():
    ranks = pd.DataFrame({"degree": [0, 1, 2, 4, 5, 100, 9000], "rank": [1, 2, 1, 4, 5, 1, 1]})
    mrr = {band: rows["final"]["mrr"] for band, rows in tables.by_degree(ranks).items()}
    assert mrr == pytest.approx({"0": 1, "1": 0.5, "2–4": 0.625, "5–9": 0.2, "100+": 1})


def test_a_bad_split_or_path_is_named(model, tmp_path):
    with pytest.raises(PdkgcError, match="tset"):
        write_report(model, tmp_path / "report.html", split="tset")
    with pytest.raises(PdkgcError, match="nowhere"):
        write_report(model, tmp_path / "nowhere" / "report.html")
    assert not list(tmp_path.iterdir())


def test_a_missing_library_names_the_extra():
    program = "import sys; sys.modules['matplotlib'] = None; import pdkgc.report"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "PdkgcError" in result.stderr and "'report' extra" in result.stderr.splitlines()[-1]
