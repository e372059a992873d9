"""What the stages of one run share: the clock, the processes, the callback and the log."""

import json
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pdkgc.files import replacing
from pdkgc.training.world import World

Callback = Callable[[dict[str, Any]], None]
LOG = "log.jsonl"


@dataclass
class Run:
    started: float  # on the monotonic clock; a resumed run moves it back by the time already spent
    limit: float = math.inf
    world: World = field(default_factory=World)
    callback: Callback | None = None
    folder: Path | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    warm: bool = False  # it starts from a trained model
    interrupted: bool = False
    failure: str | None = None

    def now(self) -> float:
        return time.monotonic() - self.started

    def report(self, event: str, **values: Any) -> None:
        if self.callback and self.world.rank == 0:
            self.callback({"event": event, "seconds": round(self.now(), 1), **values})

    def record(self, stage: str, **values: Any) -> None:
        """Keep a validation, in the history and the log."""
        self.history.append({"stage": stage, "seconds": round(self.now(), 1), **values})
        if self.folder and self.world.rank == 0:
            lines = "".join(json.dumps(entry) + "\n" for entry in self.history)
            with replacing(self.folder / LOG) as temporary:
                temporary.write_text(lines, encoding="utf-8")
        self.report("validation", **self.history[-1])

    @contextmanager
    def catching_interrupt(self) -> Iterator[None]:
        """The first Ctrl-C ends training and keeps the model; a second one aborts."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def interrupt(*_: Any) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        previous = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
