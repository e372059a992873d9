"""A resumable search over settings, judged on validation facts only."""

import dataclasses
import hashlib
import itertools
import json
import math
import time as clock
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pdkgc.api import Completer
from pdkgc.config import Config, canonical, seconds
from pdkgc.errors import PdkgcError
from pdkgc.files import replacing
from pdkgc.graph import Graph
from pdkgc.graph.facts import no_facts

_TRIALS = 10  # that fit in the time, unless a trial's time is given


def _usual_space(config: Config) -> dict[str, list[Any]]:
    space: dict[str, list[Any]] = {
        "lr": [float(f"{config.lr * factor:.2g}") for factor in (0.3, 1, 3)],
        "dropout": [0.0, 0.1, 0.2, 0.3],
    }
    if config.graph_layers:
        space["components"] = [2, 4, 6]
    if config.bilinear_rank != 0:
        space |= {"bilinear_penalty": [0.01, 0.03, 0.05, 0.1], "bilinear_relations": [0.125, 0.5, 2.0]}
    return space


def _write(path: Path, settings: dict[str, Any], mrr: float) -> None:
    config = Config.of(**settings)
    # JSON's strings, numbers and booleans are TOML's too.
    lines = [
        f"{key} = {json.dumps(getattr(config, key), ensure_ascii=False)}\n"
        for key in settings
        if key != "device"
    ]
    with replacing(path) as temporary:
        temporary.write_text(f"# Validation MRR {mrr:.4f}\n" + "".join(lines), encoding="utf-8")


def tune(
    graph: Graph,
    output: str | Path,
    *,
    time: str | float = "1h",
    trial_time: str | float | None = None,
    search: dict[str, list[Any]] | None = None,
    on_trial: Callable[[dict[str, Any], float], None] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Write the best settings to `output`, and give them. Trials are kept beside it, in a `.trials` file."""
    try:
        import optuna
        from optuna.storages.journal import JournalFileBackend
    except ImportError as error:
        raise PdkgcError("tune needs the `research` extra of pdkgc") from error
    output, settings, search = Path(output), canonical(settings), canonical(search or {})
    space = search or {
        key: values for key, values in _usual_space(Config.of(**settings)).items() if key not in settings
    }
    for key, values in space.items():
        for value in values:
            Config.of(**settings | {key: value})
    grid = (
        [dict(zip(space, values, strict=True)) for values in itertools.product(*search.values())]
        if search
        else []
    )
    budget = seconds(time)
    each = seconds(trial_time) if trial_time else budget / (len(grid) or _TRIALS)

    store = output.with_name(output.name + ".trials")
    if output.exists() and not store.exists():
        raise PdkgcError(f"{output} exists and is not from a search; choose another file with -o")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    identity = (
        json.dumps([settings, space], default=str).encode() + graph.train.tobytes() + graph.valid.tobytes()
    )
    name = hashlib.sha256(identity).hexdigest()
    journal = optuna.storages.JournalStorage(JournalFileBackend(str(store)))
    if set(optuna.get_all_study_names(journal)) - {name}:
        raise PdkgcError(f"{store} holds a search with other data or settings; choose another file with -o")
    study = optuna.create_study(storage=journal, study_name=name, direction="maximize", load_if_exists=True)
    study.sampler = optuna.samplers.TPESampler(seed=len(study.trials), n_startup_trials=4)
    blind = dataclasses.replace(graph, test=no_facts())

    while True:
        finished = [trial for trial in study.trials if trial.value is not None]
        left = budget - sum(trial.user_attrs["seconds"] for trial in finished)
        untried = [point for point in grid if point not in [trial.params for trial in finished]]
        if (grid and not untried) or (finished and left < 0.9 * each):
            break
        if untried:
            study.enqueue_trial(untried[0])
        began = clock.monotonic()
        trial = study.ask(
            {key: optuna.distributions.CategoricalDistribution(values) for key, values in space.items()}
        )
        tried: dict[str, Any] = settings | trial.params | {"time": each}
        try:
            mrr = Completer.fit(blind, **tried).evaluate("valid")["mrr"]
        except PdkgcError:
            if not finished:
                raise
            mrr = -math.inf  # such as a learning rate that diverges
        trial.set_user_attr("seconds", clock.monotonic() - began)
        study.tell(trial, mrr)
        _write(output, settings | study.best_params, study.best_value)
        if on_trial:
            on_trial(trial.params, mrr)
    _write(output, settings | study.best_params, study.best_value)
    return settings | study.best_params
