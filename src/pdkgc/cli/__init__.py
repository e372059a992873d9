"""The command line: parse, call the API, render. Commands import what they need, so `--help` is quick."""

import atexit
import gc
import sys

import typer

from pdkgc.cli import asking, training
from pdkgc.cli.terminal import printable
from pdkgc.errors import PdkgcError

app = typer.Typer(
    help="Knowledge graph completion: the missing facts, ranked, with a probability and a reason.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (*training.COMMANDS, *asking.COMMANDS):
    app.command()(command)


def main() -> None:
    atexit.register(gc.freeze)  # spares half a second of collecting what the system is about to free
    try:
        sys.exit(app(prog_name="pdkgc", standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        message, status = error.format_message(), 2
        if len(sys.argv) == 1:
            sys.exit(message)
    except (PdkgcError, OSError) as error:
        message, status = str(error), 1
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
