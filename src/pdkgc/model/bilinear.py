"""ComplEx on free vectors: what dense graphs want beside the network."""

import torch
from torch import Tensor, nn

from pdkgc.model.layers import Table

_AXES = 96


def product(first: Tensor, second: Tensor, conjugate: bool = False) -> Tensor:
    """Of complex rows, each kept as its real parts followed by its imaginary parts."""
    (a, b), (c, d), sign = first.chunk(2, dim=1), second.chunk(2, dim=1), -1 if conjugate else 1
    return torch.cat([torch.addcmul(a * c, b, d, value=-sign), torch.addcmul(a * d, b, c, value=sign)], dim=1)


class Bilinear(nn.Module):
    """A fact scores `product(head, relation) @ tail`. An entity with no training fact has a zero row."""

    axes: Tensor  # the entities' principal axes, on which their likeness is measured

    def __init__(self, rank: int, entity_count: int, relation_count: int) -> None:
        super().__init__()
        self.entities = Table("entity", torch.randn(entity_count, 2 * rank) * 1e-3, sparse=True)
        self.relations = Table("relation", torch.randn(2 * relation_count + 1, 2 * rank) * 1e-3)
        self.register_buffer("axes", torch.eye(2 * rank, min(2 * rank, _AXES)))

    @torch.no_grad()
    def settle(self, trained: Tensor) -> None:
        """After training: blank the entities that had no fact, and find the axes."""
        vectors = self.entities().mul_(trained[:, None])
        self.axes.copy_(torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -self.axes.shape[1] :])

    def queries(self, entities: Tensor, relations: Tensor) -> Tensor:
        return product(self.entities(entities), self.relations(relations))
