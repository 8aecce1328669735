import pytest
import torch
from torch import nn

pytestmark = pytest.mark.slow

LAYERS = {
    "linear": (lambda: nn.Linear(32, 3), (2, 5, 32)),
    "conv1d": (lambda: nn.Conv1d(32, 3, 1, stride=2), (1, 32, 9)),
    "grouped conv2d": (lambda: nn.Conv2d(64, 4, 1, groups=2), (2, 64, 3, 3)),
}


@pytest.fixture
def shift(monkeypatch):
    """How far the recipe moves the mean output of a layer whose small weights round to 0."""
    # Imported here, since ExecuTorch's exporter would add seconds to every collection of tests.
    from coldlap.export.child import tools
    from coldlap.export.child.recipes import xnnpack
    from coldlap.export.child.tools import Calibration

    monkeypatch.setattr(tools, "lower_to", lambda exported, _: exported)

    def measure(kind, is_noise=False, **settings):
        torch.manual_seed(0)
        build, shape = LAYERS[kind]
        layer = build().requires_grad_(False)
        layer.weight.fill_(0.003)[:, 0] = 1
        samples = [(torch.rand(shape) + 1,) for _ in range(8)]
        wanted = torch.cat([layer(*sample) for sample in samples])
        exported = torch.export.export(layer, samples[0])
        calibration = Calibration(samples, is_noise)
        quantized = xnnpack.lower(exported, calibration, module=layer, quantize=True, **settings)
        assert torch.equal(torch.cat([layer(*sample) for sample in samples]), wanted)
        given = torch.cat([quantized.module()(*sample) for sample in samples])
        return (given - wanted).mean().item()

    return measure


LOST = -31 * 0.003 * 1.5


@pytest.mark.parametrize(("kind", "per_channel"), [*((k, True) for k in LAYERS), ("linear", False)])
def test_data_takes_the_shift_of_rounding_out_of_a_layer(shift, kind, per_channel):
    assert shift(kind, per_channel=per_channel) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("how", [{"is_noise": True}, {"correct_biases": False}])
def test_biases_stay_as_they_are_with_noise_or_on_request(shift, how):
    assert shift("linear", **how) == pytest.approx(LOST, abs=0.01)
