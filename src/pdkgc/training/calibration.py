"""Fitting the calibrator to how often candidate facts turn out to be validation facts."""

import math

import torch
from torch.nn import functional as F

from pdkgc.inference.calibrator import Calibrator
from pdkgc.inference.probability import Sample

_PRIOR = 2.0  # the weight of staying with the unfitted estimate, in facts


def fit_calibrator(calibrator: Calibrator, sample: Sample, visible_share: float) -> None:
    """Only `visible_share` of the held-out facts are in the sample's split; the rest look false.

    The sampling enters as an offset to the odds. As weights, a few unlikely candidates would decide the fit.
    """
    views, relations, held_out, _, favour = map(torch.from_numpy, sample)
    if not held_out.any() or held_out.all():
        return
    inputs = calibrator.inputs(views)
    calibrator.mean.copy_(inputs.mean(0))
    calibrator.scale.copy_(1 / inputs.std(0).clamp_min(0.3))
    optimizer = torch.optim.LBFGS(calibrator.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        logits = calibrator(views, relations.long())
        hit = F.logsigmoid(logits)
        miss = torch.logaddexp(F.logsigmoid(-logits), hit + math.log(1 - visible_share + 1e-6))
        odds = hit + math.log(visible_share) - miss + favour
        misfit = F.binary_cross_entropy_with_logits(odds, held_out.double(), reduction="sum")
        penalty = sum(p.square().sum() for p in calibrator.parameters() if p is not calibrator.bias)
        total = (misfit + _PRIOR * penalty) / held_out.sum()
        optimizer.zero_grad()
        total.backward()
        return total

    optimizer.step(loss)
