"""A device's outputs, held against the host's."""

import platform
from unittest.mock import patch

import numpy as np
import pytest

from coldlap.core.abilities import PoolAbilities
from coldlap.core.errors import ProgramError
from coldlap.inputs.arrays import numbers_of, tensor_of
from coldlap.inputs.outputs import agreement_db
from coldlap.measure import workloads as outputs
from coldlap.measure.benchmark import measure
from coldlap.pools.host import driver
from coldlap.pools.host.settings import Settings
from coldlap.runners.values import decode, encode


def floats(*numbers):
    return tensor_of(np.array(numbers), "float32")


@pytest.fixture
def on_a_device(ready, home, monkeypatch):
    """Measures on a stand-in for a device: the host, whose outputs then pass through `spoil`."""
    run_laps = driver.run_laps

    def result_of(method, spoil=lambda numbers: numbers, limit=6, loads=True):
        def spoilt(pool, workloads):
            (lap,) = run_laps(pool, workloads)
            if not lap.outputs:
                return [lap]
            (tensor,) = decode(lap.outputs)
            wrong = tensor_of(spoil(numbers_of(tensor)).reshape(tensor.shape), tensor.dtype)
            return [lap.but(outputs=encode([wrong]))]

        ((job, program),) = ready("methods.pte", method=method)
        monkeypatch.setattr(Settings, "abilities", PoolAbilities())
        monkeypatch.setattr(driver, "run_laps", spoilt)
        export = job.export.but(model=job.export.model.but(min_device_sqnr_db=limit))
        program = program.but(check=program.check.but(loads=loads))
        return measure(home, job.but(export=export), program)

    return result_of


def test_wrong_outputs_fail_the_job_with_the_output_and_the_figure(on_a_device):
    result = on_a_device("dynamic", np.negative)
    assert (result.status, result.fault, result.metrics) == ("failed", "program", {})
    assert "Output 0 agrees with the host's to -6.0 dB, under 6 dB" in result.reasons[0]


def test_close_outputs_pass_and_the_host_runs_only_for_the_first_job(on_a_device, monkeypatch):
    assert on_a_device("dynamic").output.sqnr_db == 200
    monkeypatch.setattr(outputs, "run_laps", None)
    assert on_a_device("dynamic", lambda numbers: numbers * 1.01).output.sqnr_db == 40


def test_damaged_expected_outputs_are_computed_again(on_a_device, home):
    on_a_device("dynamic")
    (path,) = home.path.glob("inputs/*.outputs")
    whole = path.read_bytes()
    path.write_bytes(whole[:40] + b"\x7f" * 40 + whole[80:])
    assert on_a_device("dynamic").output.sqnr_db == 200
    assert path.read_bytes() == whole


def test_a_models_file_sets_the_limit_or_switches_the_check_off(on_a_device):
    assert on_a_device("dynamic", lambda numbers: numbers * 1.01, limit=50).status == "failed"
    result = on_a_device("dynamic", np.negative, limit="off")
    assert (result.status, result.output.sqnr_db) == ("measured", None)


@pytest.mark.parametrize(
    ("method", "loads", "why"),
    [("noise", True, "differ between two runs"), ("dynamic", None, "the host cannot run")],
)
def test_a_result_says_why_it_is_unchecked(on_a_device, method, loads, why):
    result = on_a_device(method, np.negative, loads=loads)
    assert (result.status, result.output.sqnr_db) == ("measured", None)
    assert any("unchecked" in note and why in note for note in result.notes)


def test_nan_and_infinity_count_only_where_the_host_has_none():
    odd = floats(np.nan, -np.inf, 10, 0)
    assert agreement_db([odd, None, 3], [odd, None, 3], 6, "the host's") == 200
    assert agreement_db([odd], [floats(1, -np.inf, 10, 1)], 6, "the host's") == 20


@pytest.mark.parametrize(
    ("got", "message"),
    [
        ([floats(1, 2), floats(np.nan, 0)], "Output 1 has NaN in 1 of its 2 elements"),
        ([floats(1, np.inf), floats(0, 0)], "Output 0 agrees with the host's to -200.0 dB"),
        ([floats(1, 2), floats(0, 1)], "Output 1 agrees with the host's to -200.0 dB"),
        ([floats(1), floats(0, 0)], "Output 0 is float32 1, and the host's float32 2"),
        ([floats(1, 2)], "It gave 1 output, not the host's 2"),
    ],
)
def test_each_kind_of_wrong_output_is_named(got, message):
    with pytest.raises(ProgramError, match=message):
        agreement_db([floats(1, 2), floats(0, 0)], got, 6, "the host's")


def test_both_runners_give_a_language_model_the_same_tokens(exported, planned, home, native_build):
    program = exported("llama-bf16", "xnnpack_8da4w_basic")
    counts = {"prompt_tokens": [5], "new_tokens": [2]}
    (job,) = planned("llama-bf16", True, configs="xnnpack_8da4w_basic", params=counts, laps=1)
    job = job.but(runner="native", build=native_build(platform.machine()))
    with patch.object(Settings, "abilities", PoolAbilities()):
        result = measure(home, job, program)
    assert result.output.sqnr_db > 60, result.reasons
