"""The sampled CLUB bound on what an entity's components share (equation 13)."""

from itertools import combinations

from torch import Tensor, nn
from torch.func import functional_call


class GaussianEstimator(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.mean = nn.Sequential(nn.Linear(dim, dim // 2), nn.ReLU(), nn.Linear(dim // 2, dim))
        self.log_variance = nn.Sequential(
            nn.Linear(dim, dim // 2), nn.ReLU(), nn.Linear(dim // 2, dim), nn.Tanh()
        )

    def forward(self, given: Tensor, other: Tensor) -> Tensor:
        """log q(other | given), less a constant."""
        mean, log_variance = self.mean(given).float(), self.log_variance(given).float()
        return -((other - mean).square() / log_variance.exp() + log_variance).sum(-1) / 2


class IndependenceBound(nn.Module):
    def __init__(self, components: int, dim: int) -> None:
        super().__init__()
        self.pairs = list(combinations(range(components), 2))
        self.estimators = nn.ModuleList(GaussianEstimator(dim) for _ in self.pairs)

    def forward(self, components: Tensor) -> tuple[Tensor, Tensor]:
        """The bound, which moves only the components, and the loss that fits only the estimators."""
        bound = misfit = components.new_zeros(()).float()
        for (first, second), estimator in zip(self.pairs, self.estimators, strict=True):
            given, other = components[:, first], components[:, second].float()
            fixed = {name: value.detach() for name, value in estimator.named_parameters()}
            # Batches are shuffled, so the next row is a random other entity.
            matched, unmatched = (
                functional_call(estimator, fixed, (given, y)) for y in (other, other.roll(1, 0))
            )
            # Information is never negative: an estimate below zero only rewards fooling the estimator.
            bound = bound + (matched - unmatched).mean().clamp_min(0)
            misfit = misfit - estimator(given.detach(), other.detach()).mean()
        return bound, misfit
