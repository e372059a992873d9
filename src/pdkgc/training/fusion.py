"""Fitting, on validation facts, how the predictors and the evidence combine."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pdkgc.adjacency import Adjacency, Queries, both_ways
from pdkgc.evaluation import metrics, ranks
from pdkgc.evaluation.ranks import distinct_queries
from pdkgc.evidence.features import FIRST_SCORE
from pdkgc.evidence.reranker import Member, Reranker, fold_of
from pdkgc.hardware import Hardware
from pdkgc.inference.ranker import Ranker
from pdkgc.inference.scorer import IMPOSSIBLE

MOST_QUERIES = 24_000
_ROUND = 4096  # queries that are sorted together; a deadline then cuts at random, not by relation
_BLIND_QUERIES, _BLIND_ENTITIES = 0.1, 0.3
_BATCH, _EPOCHS, _STEPS = 64, 22, (150, 3500)
_TRAINED_ON = 40  # places of a shortlist; those below teach nothing more
_LENIENCE = 0.3  # caps the loss of an answer that nothing could have found


class Examples(NamedTuple):
    features: Tensor  # [queries, shortlist, columns]
    relations: Tensor  # [queries]
    folds: Tensor  # [queries]
    right: Tensor  # [queries, shortlist]
    wrong: Tensor  # [queries, shortlist]
    answers: Tensor  # [queries] how many there are, on the shortlist or not; 0 for a blinded copy

    def leading(self) -> "Examples":
        """The places that the re-ranker trains on, of the queries with an answer there."""
        rows = self.right[:, :_TRAINED_ON].any(1)
        return Examples(*((x[:, :_TRAINED_ON] if x.ndim > 1 else x)[rows] for x in self))


def choose_bilinear_weight(ranker: Ranker, truth: Adjacency, count: int) -> None:
    parts, options = ranker.parts, np.linspace(0, 1, 6)
    parts.bilinear_weight.zero_()

    def mixtures(queries: Queries) -> dict[str, Tensor]:
        scores = ranker.scorer.scores(queries)
        return {str(weight): scores["combined"].lerp(scores["bilinear"], weight) for weight in options}

    asked = np.random.default_rng(parts.config.seed).permutation(both_ways(parts.graph.valid))[:count]
    found = ranks(mixtures, asked, truth, ranker.scorer.batches)
    parts.bilinear_weight.fill_(float(max(found, key=lambda weight: metrics(found[weight])["mrr"])))


def gather_examples(ranker: Ranker, most: int, go_on: Callable[[], bool]) -> Examples:
    """Shortlists of validation queries. Some come again, as if entities were new to ComplEx."""
    graph, rng = ranker.parts.graph, np.random.default_rng(ranker.parts.config.seed)
    held_out = Adjacency.of(graph.valid, len(graph.entities), len(graph.relations))
    queries, _ = distinct_queries(both_ways(graph.valid))
    order = rng.permutation(len(queries.entities))[:most]
    rounds = [(np.sort(order[start : start + _ROUND]), False) for start in range(0, len(order), _ROUND)]
    if ranker.scorer.bilinear:
        rounds.insert(1, (np.sort(order[: int(_BLIND_QUERIES * len(order)) + 1]), True))
    work = [(rows[batch], blind) for rows, blind in rounds for batch in ranker.scorer.batches(len(rows))]
    total, filled = sum(len(rows) for rows, _ in work), 0
    for rows, blind in work:
        asked = queries.take(rows)
        lacking = ranker.scorer.tensor(rng.random(len(graph.entities)) < _BLIND_ENTITIES) if blind else None
        ranking = ranker.rank(asked, without_vector=lacking)
        right = (
            held_out.find(
                *np.broadcast_arrays(asked.entities[:, None], asked.relations[:, None], ranking.shortlist)
            )
            >= 0
        )
        folds, answers = fold_of(asked.entities), held_out.answer_counts(*asked[:2]) * (not blind)
        found = (
            ranking.features,
            asked.relations,
            folds,
            right & ranking.possible,
            ~right & ranking.possible,
            answers,
        )
        tensors = [torch.from_numpy(np.asarray(column)) for column in found]
        if not filled:
            examples = Examples(*(column.new_empty(total, *column.shape[1:]) for column in tensors))
        for column, values in zip(examples, tensors, strict=True):
            column[filled : filled + len(rows)] = values
        filled += len(rows)
        if not go_on():
            break
    return Examples(*(column[:filled] for column in examples))


def _fit_member(
    member: Member,
    first: Tensor,
    examples: Examples,
    rows: Tensor,
    hardware: Hardware,
    spent: Callable[[], float],
) -> None:
    groups = [
        {
            "params": [p for p in member.parameters() if p is not member.by_relation.weight],
            "weight_decay": 0.5,
        },
        {"params": [member.by_relation.weight], "weight_decay": 4.0},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    steps = int(np.clip(_EPOCHS * len(rows) / _BATCH, *_STEPS))
    member.train()
    for step in range(steps):
        if (done := max(step / steps, spent())) >= 1:
            break
        for group in optimizer.param_groups:
            group["lr"] = 6e-3 * (1 - done)
        batch = rows[torch.randint(len(rows), (_BATCH,))]
        with hardware.autocast():
            logits = first[batch] + member(
                examples.features.index_select(0, batch), first[batch], examples.relations[batch]
            )
        # Each answer competes with the wrong candidates only, as in a filtered ranking.
        rivals = logits.masked_fill(~examples.wrong[batch], IMPOSSIBLE).logsumexp(1, keepdim=True)
        misses = -(_LENIENCE * F.logsigmoid(logits - rivals)).expm1() / _LENIENCE
        loss = (misses * examples.right[batch]).sum() / _BATCH
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    member.eval()


def shortlist_mrr(logits: Tensor, examples: Examples) -> float:
    """Answers that missed the shortlist count as zero."""
    rows, slots = (examples.right & (examples.answers[:, None] > 0)).nonzero().T
    beaten_by = ((logits[rows] >= logits[rows, slots, None]) & examples.wrong[rows]).sum(1)
    return float((1 / (1 + beaten_by)).sum() / examples.answers.sum())


def fit_reranker(
    reranker: Reranker,
    examples: Examples,
    rehearsed: list[Examples],
    hardware: Hardware,
    spent: Callable[[], float],
) -> dict[str, float]:
    """`spent` gives the share of the allowed time that is gone. The figures are cross-validated."""
    sample = examples.features[:: len(examples.features) // 2000 + 1].flatten(0, 1)
    spread = sample.std(0)
    reranker.mean.copy_(sample.mean(0))
    reranker.scale.copy_(torch.where(spread > 1e-4, 1 / spread.clamp_min(0.05), 0))
    taught = Examples(*map(torch.cat, zip(examples.leading(), *rehearsed, strict=True)))
    taught_first = taught.features[..., FIRST_SCORE].clone()
    standard = [reranker.standardise(part).to(hardware.dtype) for part in taught.features.split(1024)]
    taught = taught._replace(features=torch.cat(standard))
    first = examples.features[..., FIRST_SCORE]
    corrections, count = torch.zeros_like(first), len(reranker.members)
    for fold, member in enumerate(reranker.members):
        assert isinstance(member, Member)
        rows = (taught.folds != fold).nonzero()[:, 0]
        if len(rows):
            _fit_member(member, taught_first, taught, rows, hardware, lambda: spent() * count - fold)  # noqa: B023
        with torch.no_grad():
            for part in (examples.folds == fold).nonzero()[:, 0].split(1024):
                corrections[part] = member(
                    reranker.standardise(examples.features[part]), first[part], examples.relations[part]
                )
    # On few queries the members may learn noise: keep as much of their correction as held-out folds bear out.
    mrr = {trust: shortlist_mrr(first + trust * corrections, examples) for trust in (1.0, 0.5, 0.0)}
    trust = max(mrr, key=lambda trust: mrr[trust])
    reranker.trust.fill_(trust)
    recall = examples.right[examples.answers > 0].sum() / examples.answers.sum()
    return {
        "mrr": mrr[trust],
        "before": mrr[0.0],
        "recall": float(recall),
        "queries": int(examples.answers.sum()),
    }
