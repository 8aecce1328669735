"""The comparison of a program's outputs with the eager model's, on outputs that are made here."""

import pytest
import torch

from coldlap import api
from coldlap.core.program import Check
from coldlap.export.child.evaluation import Agreement
from coldlap.export.make import fault_in


def agreement_of(make, samples=8, noise=0.0, seed=0):
    """For a program that rounds the whole output to one 8-bit scale."""
    torch.manual_seed(seed)
    outputs, agreed = [make() for _ in range(samples)], Agreement()
    step = (max(map(torch.max, outputs)) - min(map(torch.min, outputs))) / 255
    for each in outputs:
        agreed.add([each], [((each + noise * torch.randn_like(each)) / step).round() * step])
    return agreed


def scaled(*scales):
    return torch.rand(len(scales)) * torch.tensor(scales)


@pytest.mark.parametrize(
    ("make", "samples", "axis", "spans"),
    [
        (
            lambda: torch.cat([torch.rand(1, 4, 50) * 900, torch.rand(1, 80, 50)], 1),
            1,
            1,
            [(4, 83)],
        ),
        (lambda: torch.rand(1, 30, 3) * torch.tensor([900, 1, 900]), 1, 2, [(1, 1)]),
        (lambda: scaled(*[900] * 136, 1)[None], 8, 1, [(136, 136)]),
        (lambda: scaled(*[900, 900, 1] * 2), 8, 0, [(2, 2), (5, 5)]),
        (lambda: torch.rand(40, 5) * torch.tensor([1, 6, 36, 216, 1296]), 1, 1, [(0, 0)]),
    ],
    ids=["rows", "column", "one value", "interleaved", "no gap"],
)
def test_a_small_part_that_rounding_wipes_out_is_named(make, samples, axis, spans):
    agreed = agreement_of(make, samples)
    part = agreed.weakest_part()
    assert (part["axis"], part["spans"]) == (axis, spans)
    assert part["sqnr_db"] < 6 < 30 < agreed.sqnr_db()


@pytest.mark.parametrize("classes", [2, 10, 1000])
@pytest.mark.parametrize("samples", [1, 8])
def test_scores_and_channels_that_are_near_zero_by_chance_are_no_part(classes, samples):
    for seed in range(25):
        torch.manual_seed(seed + 100)
        means = torch.randn(1, classes)
        for make in (
            lambda means=means: means.clone(),
            lambda means=means: means + 0.05 * torch.randn(1, classes),
            lambda means=means: (means[..., None] + torch.randn(1, classes, 49)).relu(),
        ):
            assert agreement_of(make, samples, 0.05, seed).weakest_part() is None


def test_every_sample_counts_in_the_sqnr():
    agreed = Agreement()
    for error in (0, 0, 0, 0.2):
        agreed.add([None, torch.ones(4)], [None, torch.ones(4) + error])
    assert agreed.sqnr_db() == pytest.approx(20)


def test_a_lost_part_fails_the_check_unless_the_model_expects_it_and_a_coarse_one_is_told(lab):
    (order,) = api.exports(api.request("tiny", configs="xnnpack_q8"))
    part = {"output": 1, "axis": 2, "spans": [(4, 8)], "sqnr_db": 2}
    lost = Check(delegated_share=1, sqnr_db=50, weakest_part=part)
    assert "output 1, the values at index 4 to 8 of axis 2" in fault_in(lost, order)
    assert fault_in(lost, order.but(model=order.model.but(min_sqnr_db=0))) is None
    coarse = lost.but(weakest_part=part | {"sqnr_db": 12})
    assert (fault_in(coarse, order), coarse.findings) == (None, [coarse.weakest_part.describe()])
    assert "dynamic size" in fault_in(coarse.but(bounds_sqnr_db=1), order)
