"""Exports stacks of equal convolutions, whose work is known exactly: FOLDER DEPTH..."""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

CHANNELS, SIDE = 32, 20


def stack(depth: int) -> bytes:
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1) for _ in range(depth)]
    exported = torch.export.export(
        torch.nn.Sequential(*layers).eval(), (torch.ones(1, CHANNELS, SIDE, SIDE),)
    )
    lowered = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    return lowered.to_executorch().buffer


if __name__ == "__main__":
    for each in sys.argv[2:]:
        Path(sys.argv[1], f"stack{each}.pte").write_bytes(stack(int(each)))
