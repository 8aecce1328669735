from pathlib import Path

import pytest

from coldlap import api
from coldlap.core.inputs import shape_text
from coldlap.lab.models import model_of_file
from coldlap.lab.sweep import shape_combinations


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ("1x1x32,1x32x32 1,32", "1x1x32 1, 1x32x32 32"),
        ("1x1x32,1x32x32 32,1", "1x1x32 1, 1x32x32 32"),
        ("8x8,8x16,16x16 8x8,8x16,16x16", "8x8 8x8, 8x16 8x16, 16x16 16x16"),
        ("1x8,1x16,2x8,2x16 8,16", "1x8 8, 1x16 16, 2x8 8, 2x16 16"),
        ("1x4,1x8 1x1x4x4,1x1x8x8 3", "1x4 1x1x4x4 3, 1x8 1x1x8x8 3"),
        ("1,2 8,9 1x8,2x9", "1 8 1x8, 2 9 2x9"),
        ("1x8,1x16 1x4,1x32", "1x8 1x4, 1x8 1x32, 1x16 1x4, 1x16 1x32"),
    ],
)
def test_inputs_that_share_a_size_move_together_and_others_multiply(lists, expected):
    shapes = {index: each.split(",") for index, each in enumerate(lists.split())}
    model = model_of_file("net", Path("net.pte"))
    found = shape_combinations(model, api.request("net.pte", shapes=shapes))
    assert ", ".join(" ".join(map(shape_text, each.values())) for each in found) == expected
