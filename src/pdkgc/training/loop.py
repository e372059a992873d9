"""One stage of training: steps, validations, checkpoints, and the best weights at the end."""

import math
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from pdkgc.adjacency import Adjacency, both_ways
from pdkgc.errors import PdkgcError
from pdkgc.evaluation import metrics, ranks
from pdkgc.inference.scorer import Scorer
from pdkgc.parts import Parts
from pdkgc.training import sizing
from pdkgc.training.batches import Batch
from pdkgc.training.checkpoint import Checkpoint, Progress, moments_of, restore_moments
from pdkgc.training.objectives import Objective
from pdkgc.training.run import Run
from pdkgc.training.world import World

CHECKPOINT_SECONDS = 40.0
_MARKS = 8
_WARM_RATE = 0.2
_DECLINE = 0.99
_LONG_EPOCH = 1000  # steps; such epochs are each validated
_VALIDATION_QUERIES = 3000
_VALIDATION_SHARE = 0.012  # of a stage's time, for each validation


def accumulate(
    module: nn.Module, batch: Batch, step: int, progress: float, world: World, splits: int
) -> Tensor:
    """Add the batch's gradient, as this process's `splits` parts of it. Gives the loss of those parts."""
    losses = []
    for split in range(splits):
        index, count = world.rank * splits + split, world.size * splits
        # With more parts than rows, a process still takes a step, of no weight, to keep in time.
        part = batch.part(min(index, len(batch.entities) - 1), count)
        share = len(part.edges) / len(batch.edges) * (index < len(batch.entities))
        synchronise = world.size == 1 or split == splits - 1
        with nullcontext() if synchronise else module.no_sync():  # type: ignore[operator]
            loss = module(part, step, progress) * (share * world.size)
            loss.backward()
        losses.append(loss.detach())
    return torch.stack(losses).sum()


class Stage:
    def __init__(self, parts: Parts, objective: Objective, truth: Adjacency, run: Run, key: str) -> None:
        self.parts, self.objective, self.truth, self.run, self.key = parts, objective, truth, run, key
        self.config = parts.config
        self.module = run.world.parallel(objective)
        self.optimizers = objective.optimizers()
        # Fresh optimisers take their largest steps first, which would undo an earlier training.
        self.rates = [each.defaults["lr"] * (_WARM_RATE if run.warm else 1) for each in self.optimizers]
        self.epoch_steps = objective.batches.steps_per_epoch
        self.steps = sizing.most_steps(self.config, parts.graph, objective.name, self.epoch_steps)
        # A handful of facts has none to spare for validation.
        valid = parts.graph.valid if len(parts.graph.valid) else parts.graph.train
        self.asked = np.random.default_rng(self.config.seed).permutation(both_ways(valid))
        self.best: dict[str, Tensor] = {}
        self.losses: list[Tensor] = []

    def train(self, progress: Progress, resumed: Checkpoint | None = None) -> None:
        run, self.progress = self.run, progress
        if resumed:
            self.best = resumed.best
            restore_moments(self.optimizers, resumed.moments)
        saved = validated = run.now()
        while not progress.finished:
            done = self._done(run.world.agree(run.now()))
            self._step(done)
            now, interrupted = run.world.agree((run.now(), run.interrupted))
            done = self._done(now)
            run.report(
                "step", stage=progress.stage, step=progress.step, done=done, elapsed=now - progress.began
            )
            progress.finished = done >= 1 or interrupted
            long_epoch_ends = self.epoch_steps >= _LONG_EPOCH and progress.step % self.epoch_steps == 0
            # Against the clock, validation must not crowd out training.
            rested = not self.config.time or now - validated > 6 * progress.validation_seconds
            due = progress.finished or (rested and (long_epoch_ends or int(done * _MARKS) > progress.mark))
            if self._diverged(due or now - saved > CHECKPOINT_SECONDS):
                break
            if due:
                progress.mark = int(done * _MARKS)
                self._validate(done)
                validated = now + progress.validation_seconds
            if now - saved > CHECKPOINT_SECONDS and not progress.finished:
                self.save()
                saved = now
        self.objective.load_state_dict(self.best)
        self.objective.eval().zero_grad()

    def _done(self, now: float) -> float:
        progress = self.progress
        length = progress.deadline - progress.validation_seconds - progress.began
        return min(1.0, max(progress.step / self.steps, (now - progress.began) / max(length, 1e-6)))

    def _step(self, done: float) -> None:
        progress, world = self.progress, self.run.world
        self.parts.hardware.seed(
            int(np.random.default_rng([self.config.seed, 3, progress.step, world.rank]).integers(2**62))
        )
        for optimizer, rate in zip(self.optimizers, self.rates, strict=True):
            for group in optimizer.param_groups:
                group["lr"] = rate * max(1 - done, 0.01) if self.config.lr_decay else rate
        batch = self.objective.batches(progress.step)
        self.objective.train()
        while True:
            self.objective.zero_grad()
            try:
                self.losses.append(
                    accumulate(self.module, batch, progress.step, done, world, progress.splits)
                )
                break
            except torch.OutOfMemoryError as error:
                if progress.splits >= len(batch.entities) or world.size > 1:
                    raise PdkgcError("out of device memory; lower batch, candidates or neighbours") from error
                progress.splits *= 2
        with torch.sparse.check_sparse_tensor_invariants(False):  # said outright, or Adagrad warns
            for optimizer in self.optimizers:
                optimizer.step()
        progress.step += 1

    def _diverged(self, must_check: bool) -> bool:
        """Looks only now and then, since reading a loss makes a GPU wait."""
        if not must_check and self.progress.step % 20:
            return False
        if all(self.run.world.gather(bool(torch.stack(self.losses[-20:]).isfinite().all()))):
            return False
        self._fail("the loss")
        return True

    def _fail(self, what: str) -> None:
        progress = self.progress
        self.run.failure = (
            f"{what} stopped being a number by step {progress.step} of the {progress.stage} stage; "
            f"the learning rate ({self.config.lr:g}) is probably too high"
        )
        progress.finished = True
        if not self.best:
            raise PdkgcError(self.run.failure)

    def _validate(self, done: float) -> None:
        run, progress, began = self.run, self.progress, self.run.now()
        self.objective.eval().zero_grad()
        if not all(parameter.isfinite().all() for parameter in self.objective.parameters()):
            return self._fail("a weight")
        scorer = Scorer(self.parts, self.objective.graph, progress.stage)
        scorer.prompts = done >= self.config.prompt_warmup

        def measure(asked: np.ndarray) -> list[dict[str, np.ndarray]]:
            mine = asked[run.world.rank :: run.world.size]
            return run.world.gather(ranks(scorer.scores, mine, self.truth, scorer.batches))

        found = measure(self.asked[: progress.sample or 128])
        if not progress.sample:  # time a few queries to see how many the stage can afford
            began_rest = run.now()
            found += measure(self.asked[128:256])
            allowed = (
                (progress.deadline - progress.began)
                * _VALIDATION_SHARE
                / (run.now() - began_rest + 1e-6)
                * 128
            )
            allowed = min(allowed, sizing.spare_queries(self.config, self.parts.graph) / _MARKS)
            progress.sample = run.world.agree(int(np.clip(allowed, 256, _VALIDATION_QUERIES)))
            found += measure(self.asked[256 : progress.sample])
        found = [part for part in found if part]
        mrr = {name: metrics(np.concatenate([part[name] for part in found]))["mrr"] for name in found[0]}
        progress.validation_seconds = run.world.agree(run.now() - began)
        loss, self.losses = torch.stack(self.losses).mean().item(), []
        epoch = round(progress.step / self.epoch_steps, 2)
        run.record(
            progress.stage, step=progress.step, epoch=epoch, loss=loss, mrr=mrr["combined"], predictors=mrr
        )

        # A plateau goes on, since the falling learning rate still brings a gain.
        progress.stale = progress.stale + 1 if mrr["combined"] < _DECLINE * progress.best_mrr else 0
        if mrr["combined"] > progress.best_mrr:
            progress.best_mrr = mrr["combined"]
            self.best = {name: value.clone() for name, value in self.objective.state_dict().items()}
        progress.finished |= progress.stale >= (self.config.patience or math.inf)
        return None

    def save(self) -> None:
        run, ended = self.run, self.progress.finished
        if run.folder and run.world.rank == 0:
            best, moments = ({}, {}) if ended else (self.best, moments_of(self.optimizers))
            Checkpoint(self.progress, run.now(), run.history, self.parts.state_dict(), best, moments).save(
                run.folder, self.key
            )
