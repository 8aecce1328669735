"""The model of `doctor --pool`: quick to export, and enough work to warm a phone."""

from typing import Any

from torch import nn


def build() -> Any:
    layers = [(nn.Conv2d(32, 32, 3, padding=1), nn.ReLU()) for _ in range(4)]
    return nn.Sequential(*(part for layer in layers for part in layer))
