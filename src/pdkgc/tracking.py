"""TensorBoard, as a callback for `Completer.fit`."""

from pathlib import Path
from typing import Any

from pdkgc.errors import PdkgcError


class TensorBoard:
    def __init__(self, folder: str | Path) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise PdkgcError("TensorBoard logging needs the `research` extra of pdkgc") from error
        self.writer = SummaryWriter(str(folder))

    def __call__(self, event: dict[str, Any]) -> None:
        if event["event"] == "validation":
            values: dict[str, float] = {name: event[name] for name in ("loss", "mrr") if name in event}
            values |= {f"mrr of {name}": mrr for name, mrr in event.get("predictors", {}).items()}
            for name, value in values.items():
                self.writer.add_scalar(f"{event['stage']}/{name}", value, event.get("step", 0))
            self.writer.flush()
