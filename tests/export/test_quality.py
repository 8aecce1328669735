import numpy as np
import pytest
import torch
from scipy import stats

from coldlap import api
from coldlap.core.errors import ProgramError
from coldlap.core.program import NOISE_WARNING
from coldlap.judge.intervals import mean_interval
from coldlap.judge.quality import quality_of
from coldlap.runners.child.engine import Loaded
from coldlap.system.serving import RefusalError
from tests.judge.test_quality import scores
from tests.support.labs import edit

# Its positions are sums of integers that index a table, as those of a transformer are.
ENCODER = """
import torch
from torch import nn

class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.positions = nn.Embedding(50, 16), nn.Parameter(torch.randn(10, 16))
        self.body, self.head = nn.Linear(16, 16), nn.Linear(16, 4)
        self.norm = nn.LayerNorm(16)

    def forward(self, ids):
        positions = self.positions[torch.arange(ids.shape[1]) + 2]
        return self.head(self.body(self.norm(self.words(ids) + positions)).tanh())

def sentences(count=12):
    return [(torch.arange(n, 2 * n)[None] % 50, n % 2) for n in [2, 3, 5, 8] * (count // 4)]

def shorter():
    return sentences(4)[:2]

def long_if_odd(output, label, expected):
    assert output.dtype == expected.dtype
    return label * output.shape[1]
"""
ENCODER_FILE = """
source: {function: models/encoder.py:Encoder}
weights: seeded
dynamic: {tokens: {min: 2, max: 8}}
inputs: [{shape: [1, tokens], dtype: int64, high: 50}]
configs: [xnnpack_q8]
"""


def encoder(lab, config, more):
    (lab / "models/encoder.py").write_text(ENCODER)
    (lab / "models/encoder.yaml").write_text(ENCODER_FILE + more)
    return api.export(api.request("encoder", configs=config))[0]


def test_quality_is_what_running_the_program_on_the_data_gives(lab):
    data = "{calibration: models/encoder.py:shorter, evaluation: models/encoder.py:sentences}"
    program = encoder(lab, "xnnpack_q8", f"data: {data}\nquality: cosine")
    code = {}
    exec(ENCODER, code)
    torch.manual_seed(0)
    module, method = code["Encoder"](), Loaded(str(program.path)).method
    scores = [
        torch.cosine_similarity(module(ids).flatten(), method([ids])[0].flatten(), dim=0).item()
        for ids, _ in code["sentences"]()
    ]
    quality = program.quality
    assert (quality.metric, quality.samples, program.calibration) == ("cosine", 12, "data")
    assert quality.low < quality.value == pytest.approx(np.mean(scores), abs=1e-6)
    assert quality.value < min(quality.high, 0.99999)
    pairs = [(module(ids), method([ids])[0]) for ids, _ in code["sentences"]()]
    ratio = sum(a.square().sum() for a, _ in pairs) / sum((a - b).square().sum() for a, b in pairs)
    assert program.check.sqnr_db == pytest.approx(10 * ratio.log10().item(), abs=0.06)
    warning = program.warnings[0]
    assert "6 of its 12 evaluation samples are in its calibration data" in warning


@pytest.mark.parametrize("config", ["xnnpack_dq8", "xnnpack_fp16"])
def test_a_config_that_needs_no_calibration_is_scored_by_the_users_function(lab, config):
    more = "data: {evaluation: models/encoder.py:sentences}\nquality: models/encoder.py:long_if_odd"
    program = encoder(lab, config, more)
    assert (program.quality.metric, program.quality.value) == ("long_if_odd", (3 + 5) / 4)
    assert program.calibration is None
    tables = pytest.approx((50 + 10) / (50 + 10 + 16 + 4))
    assert program.check.float_share == (tables if config == "xnnpack_dq8" else None)
    assert 25 < program.check.sqnr_db < 90


def test_modules_that_are_kept_in_float_lose_nothing(lab):
    (lab / "configs/mixed.yaml").write_text(
        "recipe: xnnpack\nsettings: {quantize: true, dynamic: true, keep_float: [head, 'b*']}"
    )
    check = encoder(lab, "mixed", "").check
    assert (check.sqnr_db > 100, check.float_share) == (True, 1)


def test_a_module_that_is_kept_in_float_gets_float32_from_a_float16_model():
    # Imported here, since ExecuTorch's exporter would add seconds to every collection of tests.
    from coldlap.export.child.recipes import xnnpack

    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    mixed = xnnpack.in_float16(model, xnnpack.modules_named(model, [1]))
    assert [layer.weight.dtype for layer in mixed] == [torch.float16, torch.float32]
    torch.testing.assert_close(mixed(torch.ones(2)), model(torch.ones(2)), atol=0.01, rtol=0)
    with pytest.raises(RefusalError, match=r"no such module.* are: 0, 1"):
        xnnpack.modules_named(model, ["fc"])


def test_top1_is_refused_for_a_model_without_classes(lab):
    (lab / "models/one.py").write_text(
        "import torch\nbuild = lambda: torch.nn.Linear(2, 1)\ndata = lambda: torch.ones(3, 1, 2)"
    )
    (lab / "models/one.yaml").write_text(
        "source: {function: models/one.py:build}\nweights: seeded\nconfigs: [xnnpack_fp32]\n"
        "data: {evaluation: models/one.py:data}\nquality: top1"
    )
    with pytest.raises(ProgramError, match="top1 needs a score for each class"):
        api.export("one")


def test_a_program_that_was_calibrated_on_noise_says_so(exported):
    program = exported("tiny", "xnnpack_q8")
    assert program.warnings == [NOISE_WARNING]
    assert (program.quality, program.describe_quality()) == (None, "calibrated on noise")
    assert exported("tiny").warnings == []


@pytest.mark.parametrize("count", [2, 6, 7, 30, 500])
def test_the_intervals_are_students_and_wilsons(count):
    values = np.random.default_rng(0).normal(size=count)
    student = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(values.tolist()) == pytest.approx(tuple(student), rel=2e-3)
    for agreeing in (0, count // 2, count):
        wilson = stats.binomtest(agreeing, count).proportion_ci(method="wilson")
        found = mean_interval([1.0] * agreeing + [0.0] * (count - agreeing))
        assert found == pytest.approx(tuple(wilson), abs=1e-9)


def test_one_sample_gives_no_interval_and_none_leaves_the_metrics_range():
    assert quality_of(scores([1.0], "top1")).low is None
    assert quality_of(scores([0.5, 0.999], "cosine")).high == 1


JOINED = """
import torch
from torch import nn

class Joined(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.where, self.what = nn.Embedding(18, 8), nn.Linear(8, 4), nn.Linear(8, 2)

    def forward(self, *, ids):
        seen = self.words(ids)
        return torch.cat([self.where(seen) * 900, self.what(seen).sigmoid()], -1)

build = lambda: (Joined(), {"ids": torch.arange(18)[None]})
"""


def test_an_export_that_loses_a_part_fails_and_knows_its_float_weights(lab, home):
    (lab / "models/joined.py").write_text(JOINED)
    (lab / "models/joined.yaml").write_text(
        "source: {function: models/joined.py:build}\nweights: seeded\nconfigs: [xnnpack_q8]"
    )
    with pytest.raises(ProgramError, match=r"is lost\. In output 0, .* 4 to 5 of axis 2"):
        api.export("joined")
    edit(lab / "models/joined.yaml", {"weights:": "min_sqnr_db: -20\nweights:"})
    (program,) = api.export("joined")
    assert (program.check.float_share, program.check.input_names) == (0.75, ("ids",))
    assert any("75% of its weights stayed float" in each for each in program.warnings)
