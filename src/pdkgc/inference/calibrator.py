"""One probability for a fact, from what its two queries say of it."""

import torch
from torch import Tensor, nn

from pdkgc.evidence.paths import RULE_SCALE
from pdkgc.model.layers import Table

VIEW = ("share", "gap", "logit", "first", "best rule", "direct rule", "answers", "degree")  # from one query
_HIDDEN = 16
_MIRROR = 0.9  # the confidence from which a one-step rule counts as a mirror


class Calibrator(nn.Module):
    mean: Tensor
    scale: Tensor
    missing_share: Tensor  # held-out facts for each training fact

    def __init__(self, relation_count: int) -> None:
        super().__init__()
        width = 2 * len(VIEW) + 2
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.zeros(width))
        self.register_buffer("missing_share", torch.tensor(0.1))
        self.log_slopes = nn.Parameter(torch.zeros(2))
        self.bias = nn.Parameter(torch.zeros(()))
        self.curve = nn.Sequential(nn.Linear(width, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1, bias=False))
        self.by_relation = Table("relation", torch.zeros(2 * relation_count + 1, 1))
        nn.init.zeros_(self.get_parameter("curve.2.weight"))

    def expected(self, views: Tensor) -> Tensor:
        """[facts, 2]: the log of each query's missing answers, times the fact's share; the lower first."""
        return (views[..., 0] + views[..., 1] + self.missing_share.log()).sort(1).values

    def inputs(self, views: Tensor) -> Tensor:
        return torch.cat([views.flatten(1), self.expected(views)], dim=1)

    def forward(self, views: Tensor, relations: Tensor) -> Tensor:
        """Log-odds, from [facts, 2, VIEW]. Unfitted, they are the mean of the two queries' estimates.

        The slopes are positive and the correction is bounded, so a hopeless fact stays hopeless.
        """
        standard = (self.inputs(views) - self.mean) * self.scale
        correction = self.bias + self.curve(standard) + self.by_relation(2 * relations)
        return (self.expected(views) * self.log_slopes.exp()).mean(1) + correction[:, 0]

    def probability(self, views: Tensor, relations: Tensor) -> Tensor:
        """A split keeps a fact with its mirror, so held-out facts cannot teach what a mirror is worth.

        Its rule's own odds, times the share of facts that go missing, set a floor instead.
        """
        confidence = views[..., VIEW.index("direct rule")].amax(1).expm1() / RULE_SCALE
        floor = torch.where(
            confidence >= _MIRROR, confidence.logit(1e-6) + self.missing_share.log(), -torch.inf
        )
        return self(views, relations).maximum(floor).double().sigmoid()
