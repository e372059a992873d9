"""Fitting the calibrator to how often candidate facts turn out to be validation facts."""

import torch
from torch.nn import functional as F

from pdkgc.inference.calibrator import Calibrator
from pdkgc.inference.probability import Sample

_PRIOR = 2.0  # the weight of staying with the unfitted estimate, in facts


def fit_calibrator(calibrator: Calibrator, sample: Sample, visible_share: float) -> None:
    """Only `visible_share` of the held-out facts are in the sample's split; the rest look false."""
    views, relations, held_out, weights = map(torch.from_numpy, sample)
    if not held_out.any() or held_out.all():
        return
    inputs = calibrator.inputs(views)
    calibrator.mean.copy_(inputs.mean(0))
    calibrator.scale.copy_(1 / inputs.std(0).clamp_min(0.3))
    weights = (weights / weights[held_out].mean()).float()
    optimizer = torch.optim.LBFGS(calibrator.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        logits = calibrator(views, relations.long())
        hit = F.logsigmoid(logits)
        miss = torch.logaddexp(F.logsigmoid(-logits), hit + torch.tensor(1 - visible_share + 1e-6).log())
        penalty = sum(p.square().sum() for p in calibrator.parameters() if p is not calibrator.linear.bias)
        total = (_PRIOR * penalty - weights @ torch.where(held_out, hit, miss)) / held_out.sum()
        optimizer.zero_grad()
        total.backward()
        return total

    optimizer.step(loss)
