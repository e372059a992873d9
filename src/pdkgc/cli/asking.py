"""Commands that start from a model."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pdkgc.cli import options as o
from pdkgc.cli.terminal import Progress, print_frame, print_json, print_metrics, say
from pdkgc.errors import PdkgcError

if TYPE_CHECKING:
    import pandas as pd

    from pdkgc import Completer

Entity = Annotated[str | None, Option(help="An entity, by id or name")]
_READABLE = {
    "head_name": "head",
    "relation_name": "relation",
    "tail_name": "tail",
    "probability": "probability",
    "doubt": "doubt",
    "evidence": "evidence",
}


def _load(folder: Path, device: str | None, output: Path | None = None) -> "Completer":
    """For a command that answers once and ends."""
    gc.set_threshold(100_000)  # or the collector searches torch's objects again and again while they load
    from pdkgc.writers import check_output

    if output:
        check_output(output)
    from pdkgc import Completer

    return Completer.load(folder, device or "auto")


def _deliver(rows: "pd.DataFrame", output: Path | None, as_json: bool, by_name: bool = False) -> None:
    from pdkgc.writers import write_table

    if output:
        write_table(rows, output)
        say(f"Wrote {len(rows):,} rows to {output}", aside=True)
    if as_json:
        print_frame(rows, as_json)
    elif not output:
        named = rows.filter(list(_READABLE)).rename(columns=_READABLE)
        print_frame(named if by_name else rows)


def evaluate(
    model: o.Model,
    split: Annotated[str, Option(help="test or valid")] = "test",
    graph: Annotated[str | None, Option(help="Another graph with the same relations, to evaluate on")] = None,
    entities: o.Entities = None,
    columns: o.Columns = None,
    encoding: o.Encoding = "utf-8",
    language: o.Language = None,
    device: o.Device = None,
    as_json: o.Json = False,
) -> None:
    """Filtered MRR and hits on held-out facts, from training facts alone."""
    from pdkgc import read

    other = graph and read(graph, entities=entities, columns=columns, encoding=encoding, language=language)
    result = _load(model, device).evaluate(split, graph=other)
    if as_json:
        print_json(result)
    else:
        print_metrics(result, split)


def predict(
    model: o.Model,
    head: Entity = None,
    relation: o.Relation = None,
    tail: Entity = None,
    text: Annotated[str | None, Option(help='"name: description" of a head that is not in the graph')] = None,
    top: o.Top = 10,
    include_known: Annotated[bool, Option("--include-known", help="List known facts too, first")] = False,
    device: o.Device = None,
    as_json: o.Json = False,
) -> None:
    """Give two of head, relation and tail; the third is ranked."""
    rows = _load(model, device).predict(head, relation, tail, text=text, top=top, include_known=include_known)
    print_frame(rows if include_known or as_json else rows.drop(columns="known"), as_json)


def discover(
    model: o.Model,
    relation: o.Relation = None,
    entity: Entity = None,
    top: o.Top = 100,
    output: o.Output = None,
    device: o.Device = None,
    as_json: o.Json = False,
) -> None:
    """The most likely missing facts of the whole graph."""
    rows = _load(model, device, output).discover(relation, entity, top, progress=Progress("Searching"))
    _deliver(rows, output, as_json, by_name=True)


def score(
    model: o.Model,
    facts: Annotated[Path, Argument(metavar="FACTS", help="A table of head, relation and tail")],
    output: o.Output = None,
    columns: o.Columns = None,
    encoding: o.Encoding = "utf-8",
    device: o.Device = None,
    as_json: o.Json = False,
) -> None:
    """Add a probability to each row of a table."""
    _deliver(_load(model, device, output).score(facts, columns=columns, encoding=encoding), output, as_json)


def audit(
    model: o.Model,
    relation: o.Relation = None,
    top: o.Top = 100,
    output: o.Output = None,
    device: o.Device = None,
    as_json: o.Json = False,
) -> None:
    """The known facts most likely to be wrong."""
    rows = _load(model, device, output).audit(relation, top, progress=Progress("Checking"))
    _deliver(rows, output, as_json, by_name=True)


def explain(
    model: o.Model, head: str, relation: str, tail: str, device: o.Device = None, as_json: o.Json = False
) -> None:
    """The evidence behind a fact's probability."""
    from pdkgc.inference.explanation import as_lines

    found = _load(model, device).explain(head, relation, tail)
    if as_json:
        print_json(found)
    else:
        for line in as_lines(found):
            say(line)


def add(
    model: o.Model,
    facts: Annotated[Path | None, Option(help="A table of head, relation and tail")] = None,
    entities: o.Entities = None,
    accepted: Annotated[bool, Option("--accepted", help="Add the facts accepted in review")] = False,
    columns: o.Columns = None,
    encoding: o.Encoding = "utf-8",
    device: o.Device = None,
) -> None:
    """Add facts and entities to a model, without training."""
    from pdkgc import storage
    from pdkgc.reviews import Reviews

    storage.check_present(model)
    with storage.writing(model):
        loaded = _load(model, device)
        added: list[dict[str, Any]] = []
        if facts or entities or not accepted:
            added.append(loaded.add(facts, entities, columns=columns, encoding=encoding))
        if accepted and len(rows := Reviews(model).accepted()):
            added.append(loaded.add(rows))
        loaded.save(model)
    new_facts, new_entities = (sum(counts[key] for counts in added) for key in ("facts", "entities"))
    say(f"Added {new_facts:,} facts and {new_entities:,} entities")


def export(
    model: o.Model,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .parquet or .npy file, or a table of facts")
    ] = None,
    accepted: Annotated[
        bool, Option("--accepted", help="Write the facts accepted in review instead")
    ] = False,
    device: o.Device = None,
) -> None:
    """Write the entities' vectors, or the accepted facts."""
    from pdkgc import storage
    from pdkgc.reviews import Reviews

    if accepted:
        storage.check_present(model)
        return _deliver(Reviews(model).accepted(), output, False)
    if output is None:
        output = Path("vectors.parquet")
        if output.exists():
            raise PdkgcError(f"{output} exists; name the file to write with -o")
    _load(model, device).export(output)
    return say(f"Wrote {output}", aside=True)


def report(
    model: o.Model,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write")] = Path("report.html"),
    split: Annotated[str | None, Option(help="test or valid")] = None,
    device: o.Device = None,
) -> None:
    """Write one self-contained page of curves, metrics and sample predictions."""
    _load(model, device).report(output, split)
    say(f"Wrote {output}", aside=True)


def serve(
    model: o.Model,
    host: Annotated[str, Option(help="Any address but loopback needs a token")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    token: Annotated[str | None, Option(envvar="PDKGC_TOKEN", help="What clients must present")] = None,
    device: o.Device = None,
) -> None:
    """Run the JSON API and the review page."""
    from pdkgc import Completer

    Completer.load(model, device or "auto").serve(host, port, token)


COMMANDS = (evaluate, predict, discover, score, audit, explain, add, export, report, serve)
