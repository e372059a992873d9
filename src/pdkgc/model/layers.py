"""Small building blocks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Table(nn.Module):
    """One learned row for each entity, or for each directed relation and the self loop.

    Marking them lets a trained model move to another vocabulary.
    """

    def __init__(self, kind: str, initial: Tensor, sparse: bool = False) -> None:
        super().__init__()
        self.kind, self.sparse = kind, sparse
        self.weight = nn.Parameter(initial)

    def forward(self, rows: Tensor | None = None) -> Tensor:
        return self.weight if rows is None else F.embedding(rows, self.weight, sparse=self.sparse)


class BatchNorm(nn.BatchNorm1d):
    """Batch norm that also takes a batch of one, which has no variance of its own."""

    def forward(self, input: Tensor) -> Tensor:
        training = self.training and len(input) > 1
        return F.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, training)


class Dropout(nn.Dropout):
    """Dropout from 16 random bits a number: on a CPU, drawing torch's own mask costs more than the layers."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        bits = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        keep = torch.empty(input.shape, dtype=input.dtype)
        torch.ge(draws, round(self.p * 65536) - 32768, out=keep)
        return input * keep.mul_(1 / (1 - self.p))
