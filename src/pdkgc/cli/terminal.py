"""Results and progress on a terminal. Users' text is never read as markup or as control codes."""

import json
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_STAGES = {
    "text": "Reading the text",
    "rules": "Mining rules",
    "bilinear": "Training ComplEx",
    "network": "Training the network",
    "rehearsal": "Rehearsing on other splits",
    "fusion": "Fitting the re-ranker and probabilities",
}
_BAR = 24


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal cannot act on them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def say(text: str = "", *, aside: bool = False) -> None:
    stream = sys.stderr if aside else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_rows(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.cells import cell_len

    def cell(value: Any) -> str:
        return (
            printable(str(value))
            if not isinstance(value, float)
            else f"{value:.3f}"
            if value == value
            else ""
        )

    lines = [[cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say(
            "  ".join(
                text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)
            ).rstrip()
        )


def print_frame(frame: "pd.DataFrame", as_json: bool = False) -> None:
    if as_json:
        print(frame.to_json(orient="records", indent=2, double_precision=15))
    else:
        print_rows(list(frame.columns), frame.itertuples(index=False))


def print_metrics(result: dict[str, Any], split: str) -> None:
    say(f"{result['queries']:,} {split} queries; {result['unseen']:,} hold an entity with no training fact")
    columns = ("mrr", "hits@1", "hits@3", "hits@10")
    rows = ([name, *(values[column] for column in columns)] for name, values in result["predictors"].items())
    print_rows(["predictor", "MRR", "Hits@1", "Hits@3", "Hits@10"], rows)


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{seconds:02}s"


class Progress:
    """A bar with an estimate on stderr: redrawn on a terminal, an occasional line elsewhere."""

    def __init__(self, label: str = "") -> None:
        self.label, self.live, self.drawn = label, sys.stderr.isatty(), False
        self.began = self.shown = time.monotonic()
        self.pause = 0.2 if self.live else 10.0

    def __call__(self, done: float, elapsed: float | None = None) -> None:
        now = time.monotonic()
        if done >= 1:
            self.clear()
        elif now - self.shown >= self.pause:
            elapsed = now - self.began if elapsed is None else elapsed
            estimate = f", about {_duration(elapsed / done - elapsed)} left" if done else ""
            line = f"{self.label} [{'#' * int(done * _BAR):{_BAR}}] {done:.0%}{estimate}"
            print(
                f"\r\x1b[K{line}" if self.live else line,
                end="" if self.live else "\n",
                file=sys.stderr,
                flush=True,
            )
            self.shown, self.drawn, self.pause = now, self.live, self.pause if self.live else 60.0

    def clear(self) -> None:
        if self.drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self.drawn = False

    def training(self, event: dict[str, Any]) -> None:
        """A callback for `Completer.fit`."""
        if event["event"] == "step":
            self.label = _STAGES[event["stage"]]
            return self(event["done"], event["elapsed"])
        self.clear()
        if event["event"] == "plan":
            config = event["config"]
            limit = (
                f"at most {_duration(config.time)}" if config.time else f"{config.epochs or 'as many'} epochs"
            )
            line = f"Preset {config.preset} on {event['device']}, {limit}; language model: {config.lm}"
        elif event["event"] == "resume":
            line = f"Going on from step {event['step']:,} of the {event['stage']} stage"
        elif event["event"] == "note":
            line = f"Note: {event['text']}"
        else:
            where = f"epoch {event['epoch']:g}, loss {event['loss']:.3f}" if "epoch" in event else "re-ranked"
            when = _duration(event["seconds"])
            line = f"{when:>7}  {event['stage']}: {where}, validation MRR {event['mrr']:.3f}"
        return say(line, aside=True)
