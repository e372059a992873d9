import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from toys import QUICK, toy_tables

from pdkgc import Config, PdkgcError, cli, example
from pdkgc.config import describe_settings, seconds
from pdkgc.presets import PRESETS
from pdkgc.reviews import Reviews

DOCS = Path(__file__).parents[1] / "docs"
SMALL = [word for key, value in QUICK.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture
def pdkgc(monkeypatch, capsys, tmp_path):
    """Runs a command in a folder that holds facts.csv and entities.csv. Gives its output, or its error."""
    monkeypatch.chdir(tmp_path)
    for table, name in zip(toy_tables(), ("facts.csv", "entities.csv"), strict=True):
        table.to_csv(name, index=False)

    def run(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["pdkgc", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        printed = capsys.readouterr()
        assert bool(exit.value.code) == fails, printed.err
        return printed.err if fails else printed.out

    return run


def test_help_imports_neither_torch_nor_pandas():
    code = "import sys, pdkgc.cli; print({'torch', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_train_evaluate_and_predict(pdkgc, bert):
    Path("settings.toml").write_text("K = 3\nlr = 0.5\nepochs = 9\n")
    options = ["--config", "settings.toml", "--set", "epochs=2", "--lr", "0.004", "--tensorboard", "board"]
    pdkgc("train", "facts.csv", "--entities", "entities.csv", "-o", "m", "--lm", bert, *options, *SMALL)
    config = json.loads(Path("m/model.json").read_text())["config"]
    assert (config["components"], config["epochs"], config["lr"]) == (3, 2, 0.004)
    assert b"network/mrr" in next(Path("board").iterdir()).read_bytes()

    result = json.loads(pdkgc("evaluate", "m", "--json"))
    assert {"queries", "mrr", "hits@1", "hits@3", "hits@10"} <= result.keys() & result["predictors"][
        "textual"
    ].keys()
    assert {"textual", "structural", "combined", "reranked"} <= result["predictors"].keys()
    rows = json.loads(
        pdkgc(
            "predict",
            "m",
            "--head",
            "Person 1",
            "--relation",
            "spouse",
            "--top",
            3,
            "--include-known",
            "--json",
        )
    )
    assert (len(rows), rows[0]["id"], rows[0]["name"]) == (3, "p0", "Person 0")
    pdkgc("train", "--from", "m", "-o", "more", "--epochs", 1)
    assert (
        json.loads(pdkgc("evaluate", "more", "--graph", "facts.csv", "--json"))["queries"]
        == result["queries"]
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train nowhere.tsv -o m", "nowhere.tsv"),
        ("train facts.csv -o m --preset papr", "unknown preset 'papr'"),
        ("train facts.csv -o m --set componnets=3", "did you mean components"),
        ("train facts.csv -o m --set K=0", "components must be a whole number from 1"),
        ("train facts.csv -o m --time soon", "time must look like"),
        ("train facts.csv -o m --device tpu", "device 'tpu' is not available"),
        ("train facts.csv -o m --lm ./no/such/folder", "./no/such/folder"),
        ("train facts.csv -o m --config entities.csv", "cannot read the settings in entities.csv"),
        ("train facts.csv -o m --speed 11", "--speed"),
        ("train facts.csv -o MODEL", "already holds a model"),
        ("train facts.csv -o facts.csv", "cannot write to facts.csv"),
        ("evaluate nowhere", "no such folder"),
        ("evaluate MODEL --split tset", "unknown split 'tset'"),
        ("predict MODEL --head Ashfrod --relation speaks", "did you mean 'ashford'"),
        ("predict MODEL --head p1", "exactly two of"),
        ("predict MODEL --head p1 --relation speaks --top 0", "top must be"),
        ("discover MODEL -o found.pdf", "suffix must be one of"),
        ("score MODEL facts.csv -o facts.csv/x.csv", "does not exist"),
        ("add MODEL", "nothing to add"),
        ("export MODEL -o vectors.csv", ".parquet or .npy"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(pdkgc, model_folder, command, cause):
    error = pdkgc(*(model_folder if word == "MODEL" else word for word in command.split()), fails=True)
    assert error.splitlines()[-1].startswith("error: ")
    assert cause in error.splitlines()[-1]
    assert not Path("m").exists()


def test_the_tutorial_takes_a_csv_to_accepted_facts(pdkgc, bert, monkeypatch):
    def review(model, *_):  # stands for the curator at the page, which has tests of its own
        for fact in pd.read_csv("found.csv")[["head", "relation", "tail"]].head(2).itertuples(index=False):
            Reviews(model.folder).accept(*fact)

    monkeypatch.setattr("pdkgc.Completer.serve", review)
    printed = {}
    for line in re.findall(r"^pdkgc .*", (DOCS / "tutorial.md").read_text(encoding="utf-8"), re.MULTILINE):
        words = shlex.split(line.replace("src/pdkgc/example", str(example.FOLDER)), comments=True)[1:]
        printed[words[0]] = pdkgc(
            *words, *(["--lm", bert, "--epochs", 2, *SMALL] if words[0] == "train" else [])
        )
    assert printed["add"] == "Added 2 facts and 0 entities\n"
    assert len(pd.read_csv("accepted.csv")) == 2
    assert "probability" in printed["explain"]


def test_the_demo_prints_metrics_and_readable_answers(pdkgc, bert, monkeypatch):
    monkeypatch.setattr("pdkgc.cli.training._DEMO", QUICK | {"epochs": 1})
    printed = pdkgc("demo", "--lm", bert)
    assert re.search(r"reranked +0\.\d{3}", printed)
    assert printed.count("→ ?") >= 4


def test_tune_writes_settings_that_train_takes_and_resumes(pdkgc, monkeypatch):
    command = [
        "tune",
        "facts.csv",
        "--preset",
        "disenkgat",
        "--set",
        "epochs=2",
        "--set",
        "dim=8",
        "--search",
        "K=2,4",
    ]
    pdkgc(*command)
    assert tomllib.loads(Path("tuned.toml").read_text())["components"] in (2, 4)
    pdkgc("train", "facts.csv", "-o", "m", "--config", "tuned.toml")
    monkeypatch.setattr("pdkgc.Completer.fit", lambda *_, **__: pytest.fail("a finished trial was run again"))
    pdkgc(*command)


def test_presets_are_listed_a_line_each_and_settings_are_documented(pdkgc):
    assert [line.split()[0] for line in pdkgc("presets").splitlines()[1:]] == list(PRESETS)
    manual = (DOCS / "training.md").read_text(encoding="utf-8")
    assert [name for name, _, _ in describe_settings() if f"`{name}`" not in manual] == []


def test_durations_and_conflicts():
    assert [seconds(text) for text in (90, "90s", "1.5m", "1h 30m", "2min")] == [90, 90, 90, 5400, 120]
    with pytest.raises(PdkgcError, match="needs prompts=true"):
        Config.of(preset="paper", prompts="false")
