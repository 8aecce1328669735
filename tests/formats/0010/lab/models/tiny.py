from torch import nn


def build(layers):
    return nn.Sequential(*(nn.Conv2d(8, 8, 3, padding=1) for _ in range(layers)))
