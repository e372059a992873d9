"""A whole run: rules, the neural stages, the re-ranker and the calibrator, each within its time."""

import math
from itertools import islice
from typing import Any

import numpy as np
import torch

from pdkgc.adjacency import Adjacency, both_ways
from pdkgc.evaluation.ranks import distinct_queries
from pdkgc.evidence.rules import MOST_MINED_WALKS, mine
from pdkgc.graph import Graph
from pdkgc.hardware import Hardware
from pdkgc.inference.probability import sample_candidates
from pdkgc.inference.ranker import Ranker, sources_for
from pdkgc.parts import Parts
from pdkgc.training import fusion, sizing
from pdkgc.training.calibration import fit_calibrator
from pdkgc.training.checkpoint import Checkpoint, Progress, run_key
from pdkgc.training.loop import Stage
from pdkgc.training.objectives import BilinearObjective, NetworkObjective
from pdkgc.training.rehearsal import resplits
from pdkgc.training.run import Callback, Run

_CALIBRATION_FACTS = 2000
_SECONDS_AFTER_INTERRUPT = 15.0
_FITTING_SECONDS = 4e-3  # of the re-ranker, for each query


class Training:
    def __init__(self, parts: Parts, run: Run, overwrite: bool = False) -> None:
        self.parts, self.run, self.config, graph = parts, run, parts.config, parts.graph
        self.key = run_key(parts) if run.folder else ""
        self.resumed = run.world.agree(
            Checkpoint.find(run.folder, self.key, overwrite) if run.world.rank == 0 else None
        )
        if self.resumed:
            parts.load_state_dict(self.resumed.weights)
            run.started -= self.resumed.seconds
            run.history = self.resumed.history
            run.report("resume", stage=self.resumed.progress.stage, step=self.resumed.progress.step)
        self.sources = sources_for(parts, graph.train)
        # Validation filters by training and validation facts only, so test facts can change nothing.
        self.truth = Adjacency.of(
            np.concatenate([graph.train, graph.valid]), len(graph.entities), len(graph.relations)
        )

    def complete(self) -> None:
        parts, run = self.parts, self.run
        self._mine_rules()
        saving = 2.0 + 4e-9 * (parts.text.nbytes + sum(p.nbytes for p in parts.parameters()))
        end = 0.99 * run.limit - saving
        with run.catching_interrupt():
            stages_end = run.world.agree(end - self._fusion_seconds(end))
            self._train_stages(stages_end)
            if run.world.rank == 0 and len(parts.graph.valid):
                self._fuse(stages_end, end)
        parts.history = run.history

    def _mine_rules(self) -> None:
        if self.config.rerank and "paths" not in self.config.left_out:
            self.run.report("step", stage="rules", done=0.0, elapsed=0.0)
            budget = min(MOST_MINED_WALKS, 3e5 * (self.config.time or math.inf))
            self.parts.rules = mine(self.sources.graph, self.config.path_length, budget, self.config.seed)

    def _fusion_seconds(self, end: float) -> float:
        """The time to keep for fusion, from timing some queries, which also compiles the kernels."""
        if end == math.inf or not len(self.parts.graph.valid):
            return 0.0
        run, began = self.run, self.run.now()
        ranker = Ranker(self.parts, self.sources)
        encoding = run.now() - began
        queries, _ = distinct_queries(both_ways(self.parts.graph.valid))
        count = len(queries.entities)
        timed = np.linspace(0, count - 1, 8).astype(int)[:, None] + np.arange(
            2 if self.config.prompts else 24
        )
        ranker.rank(queries.take(timed[:, 0]))
        began = run.now()
        ranker.rank(queries.take(np.minimum(timed.ravel(), count - 1)))
        per_query = (run.now() - began) / timed.size
        calibration = 3 * _CALIBRATION_FACTS * per_query * 1.5 + 1
        left = max(end - run.now(), 0)
        if not self.config.rerank:
            return encoding + min(calibration, 0.03 * left) + 200 * per_query
        examples = min(count, fusion.MOST_QUERIES)
        return encoding + min(0.35 * left, calibration + examples * (1.4 * per_query + _FITTING_SECONDS) + 4)

    def _train_stages(self, end: float) -> None:
        parts, run, resumed = self.parts, self.run, self.resumed
        for kind in (BilinearObjective, NetworkObjective) if parts.bilinear else (NetworkObjective,):
            if resumed and (resumed.progress.stage != kind.name or resumed.progress.finished):
                resumed = resumed if resumed.progress.stage != kind.name else None
                continue
            now = run.world.agree(run.now())
            share = self.config.bilinear_share if kind is BilinearObjective else 1.0
            progress = resumed.progress if resumed else Progress(kind.name, now, now + share * (end - now))
            stage = Stage(parts, kind(parts, self.sources.graph), self.truth, run, self.key)
            stage.train(progress, resumed)
            if kind is BilinearObjective and parts.bilinear:
                parts.bilinear.settle(
                    torch.from_numpy(np.diff(self.sources.graph.offsets) > 0).to(parts.hardware.device)
                )
            stage.save()
            resumed = self.resumed = None

    def _rehearse(self, graph: Graph, end: float, most: int, on_step: Callback) -> fusion.Examples:
        """Train afresh on another split, and rank its held-out queries."""
        run = Run(self.run.started)

        def relay(event: dict[str, Any]) -> None:
            run.interrupted = self.run.interrupted
            on_step(event)

        run.callback = relay
        parts = Parts(self.config, graph, self.parts.lm, self.parts.text, self.parts.hardware)
        parts.bilinear_weight.copy_(self.parts.bilinear_weight)
        training = Training(parts, run)
        training._mine_rules()
        training._train_stages(end)
        ranker = Ranker(parts, training.sources)
        return fusion.gather_examples(ranker, most, lambda: run.now() < end and not run.interrupted).leading()

    def _rehearsals(self, end: float) -> list[fusion.Examples]:
        """As many as fit before `end`, with the time that the re-ranker will need for their queries."""
        run, graph, began, found = self.run, self.parts.graph, self.run.now(), []
        wanted = fusion.MOST_QUERIES - 2 * len(graph.valid)
        seconds = 1.3 * (run.history[-1]["seconds"] - run.history[0]["seconds"])

        def on_step(_: dict[str, Any]) -> None:
            elapsed = run.now() - began
            expected = min(self.config.rehearsals * seconds, end - began)
            run.report("step", stage="rehearsal", done=min(elapsed / expected, 0.99), elapsed=elapsed)

        for other in islice(resplits(graph, self.sources.graph, self.config.seed), self.config.rehearsals):
            now, most = run.now(), min(wanted, 2 * len(other.valid))
            end -= most * _FITTING_SECONDS
            if most < len(other.valid) or now + seconds > end or run.interrupted or run.failure:
                break
            examples = self._rehearse(other, end, most, on_step)
            if not run.interrupted:
                found.append(examples)
            wanted, seconds = wanted - len(examples.features), run.now() - now
        return found

    def _fuse(self, spare_until: float, end: float) -> None:
        parts, run, graph = self.parts, self.run, self.parts.graph
        parts.hardware.seed(self.config.seed)
        ranker = Ranker(parts, self.sources)
        if parts.bilinear:
            seconds = _SECONDS_AFTER_INTERRUPT if run.interrupted else end - run.now()
            fusion.choose_bilinear_weight(ranker, self.truth, int(np.clip(100 * seconds, 256, 4000)))
        rehearsed = self._rehearsals(spare_until) if self.config.rehearsals else []
        began = run.now()
        if run.interrupted:
            end = min(end, began + _SECONDS_AFTER_INTERRUPT)

        def used() -> float:
            share = (run.now() - began) / max(end - began, 1e-6)
            run.report("step", stage="fusion", done=min(share, 1.0), elapsed=run.now() - began)
            return share

        if parts.reranker:
            examples = fusion.gather_examples(ranker, fusion.MOST_QUERIES, lambda: used() < 0.5)
            gathered = min(used(), 0.6)
            cpu = Hardware.choose("cpu", self.config.precision)
            figures = fusion.fit_reranker(
                parts.reranker, examples, rehearsed, cpu, lambda: (used() - gathered) / (0.82 - gathered)
            )
            run.record("fusion", **figures, rehearsals=len(rehearsed))
            del examples, rehearsed
        held_out = len(graph.valid) + len(graph.test)
        parts.calibrator.missing_share.fill_(held_out / len(graph.train))
        facts = int(np.clip(sizing.spare_queries(self.config, graph) / 5, 256, _CALIBRATION_FACTS))
        sample = sample_candidates(ranker, graph.valid, facts, self.config.seed, True, lambda: used() < 0.9)
        fit_calibrator(parts.calibrator, sample, len(graph.valid) / held_out)
