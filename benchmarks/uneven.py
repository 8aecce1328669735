"""Exports a program of which 3 iterations in 5 do more work, and its even twin: FOLDER"""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

CHANNELS, SIDE, STEPS = 32, 40, 3


def more_work(x):
    for _ in range(STEPS):
        x = x.erf()
    return x


class Uneven(torch.nn.Module):
    def __init__(self, slow_in_five):
        super().__init__()
        layers = (torch.nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1) for _ in range(10))
        self.always, self.slow = torch.nn.Sequential(*layers), slow_in_five
        self.register_buffer("calls", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        self.calls.copy_((self.calls + 1) % 5)
        x = self.always(x)
        return torch.cond(self.calls.sum() < self.slow, more_work, torch.clone, (x,))


if __name__ == "__main__":
    for name, slow_in_five in (("even", 0), ("uneven", 3)):
        torch.manual_seed(0)
        inputs = (torch.ones(1, CHANNELS, SIDE, SIDE),)
        exported = torch.export.export(Uneven(slow_in_five).eval(), inputs)
        lowered = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
        Path(sys.argv[1], f"{name}.pte").write_bytes(lowered.to_executorch().buffer)
