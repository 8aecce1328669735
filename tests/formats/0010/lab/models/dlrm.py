"""DLRM (Naumov et al., 2019) at the feature counts of the Criteo click logs."""

from itertools import pairwise

import torch
from torch import nn

DENSE, SPARSE, ROWS, WIDTH = 13, 26, 10_000, 16


def perceptron(*sizes: int) -> nn.Sequential:
    layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Dlrm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        features = SPARSE + 1
        rows, columns = torch.tril_indices(features, features, offset=-1)
        self.register_buffer("pairs", rows * features + columns)
        # The 26 tables lie end to end in one.
        self.register_buffer("starts", torch.arange(SPARSE) * ROWS)
        self.tables = nn.Embedding(SPARSE * ROWS, WIDTH)
        self.bottom = perceptron(DENSE, 512, 256, 64, WIDTH)
        self.top = perceptron(WIDTH + len(rows), 512, 256, 1)

    def forward(self, dense: torch.Tensor, sparse: torch.Tensor) -> torch.Tensor:
        summary = self.bottom(dense).relu()
        features = torch.cat([summary.unsqueeze(1), self.tables(sparse + self.starts)], dim=1)
        products = torch.bmm(features, features.transpose(1, 2)).flatten(1)
        return self.top(torch.cat([summary, products.index_select(1, self.pairs)], dim=1)).sigmoid()


def build() -> nn.Module:
    return Dlrm()
