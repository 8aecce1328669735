"""The module that each operator of a program came from, as its export recorded it."""

import json
import re
from collections.abc import Sequence
from itertools import groupby

from coldlap.core.program import MODULES, Program
from coldlap.runners.etdump import Place

# How XNNPACK names what a convolution or a linear layer becomes.
_LAYER = re.compile(r"Convolution|Deconvolution|Fully Connected")


def modules_of(program: Program, places: Sequence[Place]) -> dict[Place, str]:
    """`places` are in the order in which they ran.

    A delegate does not say where its operators came from. But it runs its convolutions and linear
    layers in the graph's order, so they are matched by that where their numbers agree.
    """
    if MODULES not in program.companions:
        return {}
    recorded = json.loads(program.path.with_name(MODULES).read_bytes())
    found: dict[Place, str] = {}
    for instruction, group in groupby(places, lambda place: place.instruction):
        if entry := recorded.get(str(instruction)):
            inside = list(group)
            found |= dict.fromkeys(inside, entry["module"])
            layers = [place for place in inside if _LAYER.match(place.name)]
            if len(layers) == len(entry["layers"]):
                found |= zip(layers, entry["layers"], strict=True)
    return {place: module for place, module in found.items() if module}
