"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pdkgc.errors import PdkgcError

_GRAPH_HELP = "A file, a folder, or a benchmark's name"

GraphSource = Annotated[str, Argument(metavar="GRAPH", help=_GRAPH_HELP)]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model folder")]
Entities = Annotated[Path | None, Option(help="A table of id, name, description and type")]
Relations = Annotated[Path | None, Option(help="A table of id, name and description")]
Columns = Annotated[str | None, Option(help="The head, relation and tail columns, by name or number: a,b,c")]
Encoding = Annotated[str, Option(help="The files' encoding")]
Language = Annotated[str | None, Option(help="The language of the RDF labels to read, such as de")]
Preset = Annotated[str | None, Option(help="Named settings; `pdkgc presets` lists them")]
Lm = Annotated[str | None, Option(help="Language model: a Hugging Face name, a folder, or none")]
Seed = Annotated[int | None, Option(help="Seed of the split and of training")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N; CUDA is taken where present")]
ConfigFile = Annotated[Path | None, Option("--config", help="A TOML file of settings")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change any setting")]
Force = Annotated[bool, Option("--force", help="Replace what is already there")]
Json = Annotated[bool, Option("--json", help="Print JSON")]
Top = Annotated[int, Option(help="How many rows")]
Relation = Annotated[str | None, Option(help="A relation, by id or name")]
Output = Annotated[
    Path | None, Option("--output", "-o", help="A .csv, .tsv, .xlsx, .parquet, .jsonl or .nt file to write")
]


def settings_from(config: Path | None, overrides: list[str] | None, **options: Any) -> dict[str, Any]:
    """The file's settings, then `--set`, then the named options: later ones win."""
    from pdkgc.config import canonical, read_settings

    settings = canonical(read_settings(config)) if config else {}
    for override in overrides or []:
        key, equals, value = override.partition("=")
        if not equals:
            raise PdkgcError(f"--set takes key=value; got {override!r}")
        settings |= canonical({key.strip(): value.strip()})
    return settings | canonical(options)
