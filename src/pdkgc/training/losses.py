"""Losses over scores of the form `queries @ candidates.T`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pdkgc.training.batches import Targets

_SIMILAR, _MARGIN = 8, 1.0


class _CrossEntropy(torch.autograd.Function):
    """Keeps one [rows, candidates] tensor, in the products' precision: the gradient of the scores."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, candidates: Tensor, targets: Targets, smoothing: float, dtype: torch.dtype
    ) -> Tensor:
        rows, columns, offsets, masked = targets
        with torch.autocast(queries.device.type, enabled=False):
            queries, candidates = queries.to(dtype), candidates.to(dtype)
            scores = queries @ candidates.T
            true = scores[rows, columns]
            counts = true.new_zeros(len(scores), dtype=torch.float32).index_add_(
                0, rows, torch.ones_like(true).float()
            )
            spread = smoothing / max(len(candidates) - 1, 1)
            own = 1 - smoothing - spread
            loss = -own * true.float().sum()
            if smoothing:
                loss -= spread * (counts @ scores.sum(1, dtype=torch.float32))
            if offsets is not None:  # a sampled candidate stands for those that were not drawn
                scores += offsets.to(dtype)
                scores[rows, columns] = true
            if masked is not None:
                scores.view(-1).index_fill_(0, masked, -torch.inf)
            shares = scores.softmax(1)
            loss += counts @ (scores.amax(1).float() - shares.amax(1).float().log())
            if smoothing:
                shares -= spread
            shares[rows, columns] -= (own / counts[rows]).to(dtype)
        ctx.save_for_backward(queries, candidates, shares, counts / len(rows))
        return loss / len(rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, candidates, shares, weights = ctx.saved_tensors
        weights = (gradient * weights)[:, None]
        of_candidates = shares.T @ (weights * queries).to(shares.dtype) if ctx.needs_input_grad[1] else None
        return weights * (shares @ candidates), of_candidates, None, None, None


def cross_entropy(
    queries: Tensor, candidates: Tensor, targets: Targets, smoothing: float, dtype: torch.dtype
) -> Tensor:
    """The mean over answers (equations 8 and 12), with `smoothing` spread over the other candidates."""
    return _CrossEntropy.apply(queries, candidates, targets, smoothing, dtype)


def similar_text_margin(
    queries: Tensor, candidates: Tensor, text: Tensor, known: Tensor, targets: Targets
) -> Tensor:
    """LAR: the answer should beat, by a margin, the wrong candidates whose text is closest to its own."""
    with torch.no_grad():
        text = F.normalize(text - text.mean(0))
        closeness = (text[targets.columns] @ text.T).masked_fill_(known[targets.rows], -torch.inf)
        closeness, similar = closeness.topk(min(_SIMILAR, len(text)))
    compared = F.embedding(torch.cat([targets.columns[:, None], similar], dim=1), candidates)
    scores = (compared * queries[targets.rows, None]).float().sum(2)
    return (F.relu(_MARGIN + scores[:, 1:] - scores[:, :1]) * closeness.isfinite()).mean()


class _CubedModuli(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        real, imaginary = rows.chunk(2, dim=1)
        squared = (real * real).addcmul_(imaginary, imaginary)
        moduli = squared.sqrt()
        ctx.save_for_backward(rows, moduli)
        return squared.mul_(moduli).sum(1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        rows, moduli = ctx.saved_tensors
        return (rows.unflatten(1, (2, -1)) * (moduli * (3 * gradient[:, None]))[:, None]).flatten(1)


def cubed_moduli(rows: Tensor) -> Tensor:
    """The N3 penalty of each complex row."""
    return _CubedModuli.apply(rows)
