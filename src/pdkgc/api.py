"""`Completer`: one object that trains, saves, loads and answers."""

import threading
import time as clock
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd
import torch

from pdkgc import storage
from pdkgc.config import Config
from pdkgc.errors import PdkgcError
from pdkgc.export import write_vectors
from pdkgc.graph import Graph
from pdkgc.hardware import Hardware
from pdkgc.inference import assessment, auditing, discovery, prediction, showcase, updates
from pdkgc.inference.discovery import OnProgress
from pdkgc.inference.explanation import Explainer
from pdkgc.inference.ranker import Ranker, sources_for
from pdkgc.inference.transfer import transferred
from pdkgc.parts import Parts
from pdkgc.readers import read, read_facts, read_texts
from pdkgc.reviews import Reviews
from pdkgc.training import checkpoint
from pdkgc.training.fit import Training
from pdkgc.training.run import Callback, Run
from pdkgc.training.start import continued_parts, new_parts
from pdkgc.training.world import World

P = ParamSpec("P")
T = TypeVar("T")
_MOST_ROWS = 10_000_000
_STRANGER = "\x00new"  # the id of an entity given by text; no reader gives it


def _one_at_a_time(
    method: Callable[Concatenate["Completer", P], T],
) -> Callable[Concatenate["Completer", P], T]:
    @wraps(method)
    def locked(self: "Completer", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._lock:
            return method(self, *args, **kwargs)

    return locked


def _check_top(top: int) -> None:
    if not isinstance(top, int | np.integer) or not 1 <= top <= _MOST_ROWS:
        raise PdkgcError(f"top must be a whole number from 1 to {_MOST_ROWS:,}; got {top!r}")


class Completer:
    """A trained model with its graph. Entities and relations are given by id or by name."""

    def __init__(self, parts: Parts, folder: Path | None = None) -> None:
        self._parts, self._lock = parts, threading.RLock()
        self.folder = folder  # where its review decisions are
        self._version: str | None = None  # of the saved model that this one may replace
        self._all_knowing: Ranker | None = None
        self.interrupted = False

    @property
    def graph(self) -> Graph:
        return self._parts.graph

    @property
    def config(self) -> Config:
        return self._parts.config

    @property
    def history(self) -> list[dict[str, Any]]:
        """One entry for each validation during training."""
        return self._parts.history

    def __repr__(self) -> str:
        return f"Completer({self.config.preset!r}, {self.graph})"

    @classmethod
    def fit(
        cls,
        graph: Any,
        *,
        output: str | Path | None = None,
        overwrite: bool = False,
        start_from: "Completer | str | Path | None" = None,
        callback: Callback | None = None,
        started: float | None = None,
        **settings: Any,
    ) -> "Completer":
        """Train on a Graph, or on anything that `read` takes. `settings` are those of `Config`.

        With `output`, the run is checkpointed there, goes on after a kill, and is saved there at the end.
        `started` is when the time limit began, on `time.monotonic`.
        """
        run = Run(started or clock.monotonic(), callback=callback, folder=Path(output) if output else None)
        config = Config.of(**settings)
        hardware = Hardware.choose(config.device, config.precision)
        run.world = World.join(hardware.device)
        folder = run.folder if run.world.rank == 0 else None
        if folder and not overwrite:
            storage.check_vacant(folder)
        graph = read(graph, seed=config.seed)
        earlier = cls.load(start_from, config.device) if isinstance(start_from, str | Path) else start_from
        if earlier:
            graph = updates.for_more_training(earlier.graph, graph)
        elif len(graph.added):
            graph = replace(graph, train=np.concatenate([graph.train, graph.added]), added=graph.added[:0])
        if not len(graph.train):
            raise PdkgcError("the graph has no training facts")
        with storage.writing(folder) if folder else nullcontext(), torch.random.fork_rng([]):
            if earlier:
                parts = continued_parts(earlier._parts, graph, earlier.config.continued(settings), run)
            else:
                parts = new_parts(graph, config, hardware, run)
            Training(parts, run, overwrite).complete()
            model = cls(parts, earlier.folder if earlier else None)
            model.interrupted = run.interrupted
            if folder:
                model.save(folder, overwrite=True)
                (folder / checkpoint.FILE).unlink(missing_ok=True)
        if run.failure and run.folder:
            raise PdkgcError(f"{run.failure}; the last good model is saved in {run.folder}")
        if run.failure:
            warnings.warn(f"{run.failure}; this is the last good model", stacklevel=2)
        return model

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> "Completer":
        folder = Path(folder).absolute()
        version = storage.version(folder)
        model = cls(storage.load(folder, device), folder)
        model._version = version
        return model

    @_one_at_a_time
    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a movable folder. A model other than this one's own is replaced only with `overwrite`."""
        folder = Path(folder).absolute()
        own = self.folder is not None and folder.resolve() == self.folder.resolve()
        with storage.writing(folder):
            if not overwrite and not (own and storage.version(folder) == self._version):
                storage.check_vacant(folder)
            if self.folder and not own:
                Reviews(self.folder).copy_to(folder)
            storage.save(self._parts, folder)
            self.folder, self._version = folder, storage.version(folder)

    @property
    @_one_at_a_time
    def _ranker(self) -> Ranker:
        """Knows every fact. Long searches hold it, not the lock, so other calls go on beside them."""
        if not self._all_knowing:
            self._all_knowing = Ranker(self._parts, sources_for(self._parts, self.graph.facts))
        return self._all_knowing

    def _held_out_ranker(self, graph: Any = None) -> Ranker:
        """Knows training facts only."""
        if graph is None:
            return Ranker(self._parts, sources_for(self._parts, self.graph.train))
        return transferred(self._parts.on(updates.with_relations_of(self.graph, read(graph))))

    def _rejected(self) -> np.ndarray:
        """Rejected facts, and their mirrors."""
        if not self.folder or (rows := Reviews(self.folder).rejected()).empty:
            return np.empty((0, 3), np.int64)
        facts = prediction.look_up(self.graph, rows)
        facts, mirrors = facts[(facts >= 0).all(1)], self._ranker.mirrors
        mirrored = [
            (tail, mirrors[relation], head) for head, relation, tail in facts.tolist() if relation in mirrors
        ]
        return np.concatenate([facts, np.array(mirrored, np.int64).reshape(-1, 3)])

    @_one_at_a_time
    def ranks(self, split: str = "test", *, graph: Any = None, baseline: bool = True) -> pd.DataFrame:
        """One row for each query of a split, with its filtered rank by each predictor."""
        cross_validated = split == "valid" and graph is None
        return assessment.rank_table(self._held_out_ranker(graph), split, cross_validated, baseline)

    def evaluate(self, split: str = "test", *, graph: Any = None) -> dict[str, Any]:
        """Filtered MRR and hits over both directions, from training facts alone; of `graph` if given."""
        return assessment.summarise(self.ranks(split, graph=graph, baseline=False))

    @_one_at_a_time
    def reliability(self, split: str = "test") -> pd.DataFrame:
        """Predicted against observed probability, by band. `attrs["error"]` is the calibration error."""
        return assessment.reliability(self._held_out_ranker(), split)

    @_one_at_a_time
    def examples(self, split: str = "test") -> list[tuple[str, str, str]]:
        """For one held-out fact of each relation: the query, its answer, and the model's first answers."""
        return showcase.held_out_examples(self._held_out_ranker(), assessment.held_out(self.graph, split))

    @_one_at_a_time
    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        *,
        text: str | None = None,
        top: int = 10,
        include_known: bool = False,
    ) -> pd.DataFrame:
        """Rank the one left out of head, relation and tail. `text`, "name: description", is a new head."""
        _check_top(top)
        if text is not None:
            if head is not None or not text.strip():
                raise PdkgcError('text must be "name: description", and takes the place of the head')
            return self._with_stranger(text).predict(_STRANGER, relation, tail, top=top)
        if [head, relation, tail].count(None) != 1:
            raise PdkgcError("give exactly two of head, relation and tail")
        find = self.graph.entities.find
        if relation is None:
            ends = find(str(head)), find(str(tail))
            return prediction.relations_between(self._ranker, *ends, top, include_known, self._rejected())
        entity = find(str(tail if head is None else head))
        directed = 2 * self.graph.relations.find(relation) + (head is None)
        return prediction.answers(self._ranker, entity, directed, top, include_known, self._rejected())

    def _with_stranger(self, text: str) -> "Completer":
        if not self._parts.lm:
            raise PdkgcError("this model was trained without text, so it cannot answer from text")
        name, _, description = text.partition(":")
        row = pd.DataFrame({"id": [_STRANGER], "name": [name.strip()], "description": [description.strip()]})
        model = Completer(self._parts)
        model._all_knowing = self._ranker
        model._extend(None, row)
        return model

    def _extend(self, triples: pd.DataFrame | None, texts: pd.DataFrame | None) -> None:
        parts = self._parts.on(updates.with_additions(self.graph, triples, texts))
        if self._all_knowing:
            self._all_knowing = Ranker(parts, sources_for(parts, parts.graph.facts), self._all_knowing.scorer)
        self._parts = parts

    @_one_at_a_time
    def score(self, facts: Any, **reading: Any) -> pd.DataFrame:
        """The rows of a table, with their probability. A known fact is judged with its own edge hidden."""
        return prediction.score_rows(self._ranker, *read_facts(facts, **reading))

    def discover(
        self,
        relation: str | None = None,
        entity: str | None = None,
        top: int = 100,
        *,
        progress: OnProgress | None = None,
    ) -> pd.DataFrame:
        """The likeliest missing facts, each with its evidence. Rejected facts are left out."""
        _check_top(top)
        which = None if relation is None else self.graph.relations.find(relation)
        whose = None if entity is None else self.graph.entities.find(entity)
        return discovery.discover(self._ranker, which, whose, top, self._rejected(), progress or _ignore)

    def audit(
        self, relation: str | None = None, top: int = 100, *, progress: OnProgress | None = None
    ) -> pd.DataFrame:
        """The known facts most likely to be wrong."""
        _check_top(top)
        which = None if relation is None else self.graph.relations.find(relation)
        return auditing.audit(self._ranker, which, top, progress or _ignore)

    @_one_at_a_time
    def explain(self, head: str, relation: str, tail: str) -> dict[str, Any]:
        """The paths, patterns, mentions, predictors and components behind a fact's probability."""
        graph = self.graph
        fact = np.array(
            [graph.entities.find(head), graph.relations.find(relation), graph.entities.find(tail)]
        )
        return Explainer(self._ranker, fact).everything()

    @_one_at_a_time
    def add(
        self, facts: Any = None, entities: Any = None, *, columns: Any = None, encoding: str = "utf-8"
    ) -> dict[str, int]:
        """Take in facts and entities without training, and count the new ones. `save` keeps them."""
        if facts is None and entities is None:
            raise PdkgcError("nothing to add: give facts, entities or both")
        triples = None if facts is None else read_facts(facts, columns=columns, encoding=encoding)[1]
        texts = None if entities is None else read_texts(entities, encoding=encoding)
        before = self.graph
        self._extend(triples, texts)
        return {
            "facts": len(self.graph.added) - len(before.added),
            "entities": len(self.graph.entities) - len(before.entities),
        }

    @_one_at_a_time
    def vectors(self) -> pd.DataFrame:
        """Each entity's id, name and vector: its components from the graph learner, end to end."""
        vectors = self._ranker.scorer.components.flatten(1).cpu().numpy().copy()
        return pd.DataFrame(
            {"id": self.graph.entities.ids, "name": self.graph.entities.names, "vector": list(vectors)}
        )

    def export(self, path: str | Path) -> None:
        """Write `vectors` as Parquet, or as `.npy` with the ids in a `.ids.tsv` file beside it."""
        write_vectors(self.vectors(), Path(path))

    def report(self, path: str | Path, split: str | None = None) -> None:
        """Write one self-contained HTML page about the model."""
        from pdkgc.report import write_report

        write_report(self, Path(path), split=split)

    def serve(self, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
        """Run the JSON API and the review page until interrupted."""
        from pdkgc.serve import serve

        serve(self, host=host, port=port, token=token)


def _ignore(done: float) -> None:
    pass
