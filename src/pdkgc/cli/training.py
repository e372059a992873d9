"""Commands that start from a graph."""

import os
import time as clock
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pdkgc.cli import options as o
from pdkgc.cli.terminal import Progress, print_metrics, print_rows, say
from pdkgc.errors import PdkgcError

_DEMO = {"lm": "all-MiniLM-L6-v2", "time": "75s"}


def demo(
    output: Annotated[Path | None, Option("--output", "-o", help="Keep the model in this folder")] = None,
    lm: o.Lm = None,
    force: o.Force = False,
) -> None:
    """Train on a small graph of countries, and show what it finds."""
    from pdkgc import Completer, example
    from pdkgc.cli.inspect import print_summary

    graph = example.graph()
    print_summary(graph, short=True)
    settings: dict[str, Any] = _DEMO | ({"lm": lm} if lm else {})
    model = Completer.fit(graph, output=output, overwrite=force, callback=Progress().training, **settings)
    say()
    print_metrics(model.evaluate(), "test")
    say()
    say("Facts that the model never saw, and its first answers:")
    print_rows(["query", "held-out answer", "first answers"], model.examples())
    if output:
        say()
        say(f"Next: pdkgc discover {output} --top 20")


def inspect(
    graph: o.GraphSource,
    entities: o.Entities = None,
    relations: o.Relations = None,
    columns: o.Columns = None,
    encoding: o.Encoding = "utf-8",
    language: o.Language = None,
    seed: o.Seed = None,
    as_json: o.Json = False,
) -> None:
    """Show what is understood of a graph, before any training."""
    from pdkgc.cli.inspect import print_summary

    read = _read(graph, entities, relations, columns, encoding, language, {"seed": seed})
    print_summary(read, short=False, as_json=as_json)


def _read(
    source: Any,
    entities: Path | None,
    relations: Path | None,
    columns: str | None,
    encoding: str,
    language: str | None,
    settings: dict[str, Any],
) -> Any:
    from pdkgc import Config, read

    seed = Config.of(**settings).seed  # also refuses a bad setting before a long read
    return read(
        source,
        entities=entities,
        relations=relations,
        columns=columns,
        encoding=encoding,
        language=language,
        seed=seed,
    )


def train(
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The folder to save the model in")
    ],
    graph: Annotated[
        str | None, Argument(metavar="GRAPH", help="A file, a folder, or a benchmark's name")
    ] = None,
    preset: o.Preset = None,
    lm: o.Lm = None,
    time: Annotated[str | None, Option(help="Limit on the whole command: 90s, 15m, 1h30m")] = None,
    epochs: Annotated[int | None, Option(help="Most passes over the training facts")] = None,
    lr: Annotated[float | None, Option(help="Learning rate")] = None,
    seed: o.Seed = None,
    device: o.Device = None,
    config: o.ConfigFile = None,
    overrides: o.Overrides = None,
    start_from: Annotated[
        Path | None, Option("--from", help="Go on from this model; its graph is the default")
    ] = None,
    entities: o.Entities = None,
    relations: o.Relations = None,
    columns: o.Columns = None,
    encoding: o.Encoding = "utf-8",
    language: o.Language = None,
    tensorboard: Annotated[Path | None, Option(help="Also log to TensorBoard, in this folder")] = None,
    force: o.Force = False,
) -> None:
    """Train a model. After a kill, the same command goes on where it stopped."""
    started = clock.monotonic()
    named = {
        "preset": preset,
        "lm": lm,
        "time": time,
        "epochs": epochs,
        "lr": lr,
        "seed": seed,
        "device": device,
    }
    settings = o.settings_from(config, overrides, **named)
    if graph is None and start_from is None:
        raise PdkgcError("give a GRAPH to train on")
    source: Any = graph and _read(graph, entities, relations, columns, encoding, language, settings)
    from pdkgc import Completer
    from pdkgc.cli.inspect import print_summary

    earlier = start_from and Completer.load(start_from, settings.get("device", "auto"))
    if earlier and not source:
        source = _read(earlier.graph, entities, relations, columns, encoding, language, {})
    leader = os.environ.get("RANK", "0") == "0"
    callbacks = [Progress().training]
    if leader:
        print_summary(source, short=True)
    if leader and tensorboard:
        from pdkgc.tracking import TensorBoard

        callbacks.append(TensorBoard(tensorboard))

    def callback(event: dict[str, Any]) -> None:
        for each in callbacks:
            each(event)

    model = Completer.fit(
        source,
        output=output,
        overwrite=force,
        start_from=earlier,
        callback=callback,
        started=started,
        **settings,
    )
    if leader:
        say(
            f"Saved the {'best model so far' if model.interrupted else 'model'} in {output}",
            aside=True,
        )
    if model.interrupted:
        raise typer.Exit(130)


def tune(
    graph: o.GraphSource,
    time: Annotated[str, Option(help="Limit on the whole search, over all restarts")] = "1h",
    output: Annotated[Path, Option("--output", "-o", help="The TOML file of the best settings")] = Path(
        "tuned.toml"
    ),
    search: Annotated[list[str] | None, Option(metavar="KEY=A,B,C", help="Try just these values")] = None,
    trial_time: Annotated[str | None, Option(help="Limit on each trial")] = None,
    preset: o.Preset = None,
    lm: o.Lm = None,
    seed: o.Seed = None,
    device: o.Device = None,
    config: o.ConfigFile = None,
    overrides: o.Overrides = None,
    entities: o.Entities = None,
    relations: o.Relations = None,
    columns: o.Columns = None,
    encoding: o.Encoding = "utf-8",
    language: o.Language = None,
) -> None:
    """Search for settings by validation MRR. The same command goes on with a search that was stopped."""
    from pdkgc import tuning

    settings = o.settings_from(config, overrides, preset=preset, lm=lm, seed=seed, device=device)
    choices = {key: values.split(",") for key, values in o.settings_from(None, search).items()}
    read = _read(graph, entities, relations, columns, encoding, language, settings)

    def show(tried: dict[str, Any], mrr: float) -> None:
        say(
            f"validation MRR {mrr:.4f} with {', '.join(f'{key}={value}' for key, value in tried.items())}",
            aside=True,
        )

    tuning.tune(read, output, time=time, trial_time=trial_time, search=choices, on_trial=show, **settings)
    say(f"Wrote the best settings; use them with: pdkgc train {graph} -o MODEL --config {output}")


def presets(
    settings: Annotated[bool, Option("--settings", help="List the settings instead")] = False,
) -> None:
    """List the presets, or every setting."""
    from pdkgc.config import describe_settings
    from pdkgc.presets import PRESETS

    if settings:
        print_rows(["setting", "default", "meaning"], describe_settings())
    else:
        print_rows(["preset", "what it is"], ((name, preset.summary) for name, preset in PRESETS.items()))


COMMANDS = (demo, inspect, train, tune, presets)
