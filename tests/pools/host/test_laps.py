import os
import subprocess
import sys
import tempfile

import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.measure.benchmark import measure
from tests.support.labs import edit


def measured(lab, home, program, model, **options):
    (job,) = plan(Lab(lab), home, api.request(model, **{"laps": 2} | options)).jobs
    return measure(home, job, program)


@pytest.mark.parametrize("model", ["llama-spinquant", "llama-qlora"])
def test_a_language_lap_counts_tokens_as_executorch_does(lab, home, exported, model):
    result = measured(
        lab, home, exported(model), model, params={"prompt_tokens": [8], "new_tokens": [5]}
    )
    assert result.trusted, result.reasons
    for lap in result.laps:
        first_ms, (all_ms, *more) = lap.values["first_token_ms"], lap.samples_ms
        if not more:
            assert lap.values["decode_tokens_per_s"] == pytest.approx(4000 / (all_ms - first_ms))
        assert lap.values["prefill_tokens_per_s"] == pytest.approx(8000 / first_ms)
    assert {"load_ms", "peak_memory_mb", "decode_tokens_per_s"} <= result.metrics.keys()


def test_more_tokens_than_the_context_holds_are_refused_before_any_lap(lab, home):
    with pytest.raises(InputError, match=r"2,?048"):
        measured(lab, home, None, "llama-spinquant", params={"new_tokens": [5000]})


def test_laps_run_without_fork_in_a_named_environment(lab, home, exported):
    edit(lab / "devices/host.yaml", {"kind: host": "kind: host\nforks: false"})
    (lab / "runtimes/other.yaml").write_text(f"python: {sys.prefix}\ncommit: abc")
    result = measured(lab, home, exported("tiny"), "tiny", runtime="other", laps=1)
    assert (result.status, result.runtime, result.commit) == ("measured", "other", "abc")
    assert result.metrics["latency_ms"].low is None


def test_threads_and_cores_are_set_and_recorded(lab, home, exported):
    result = measured(lab, home, exported("tiny"), "tiny", params={"threads": [2]})
    last_two = ",".join(map(str, sorted(os.sched_getaffinity(0))[-2:]))
    assert {"threads": "2", "affinity": last_two}.items() <= result.unit.fingerprint.items()
    assert {"cpu", "os", "executorch", "torch"} <= result.unit.fingerprint.keys()


@pytest.fixture
def full_disk(tmp_path):
    (folder := tmp_path / "full").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4k", "full", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root.")
    (folder / "ballast").write_bytes(bytes(4096))
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_the_labs_fault(lab, home, exported, full_disk, monkeypatch):
    program = exported("tiny")
    assert measured(lab, home, program, "tiny").status == "measured"
    monkeypatch.setattr(tempfile, "tempdir", str(full_disk))
    result = measured(lab, home, program, "tiny")
    assert (result.status, result.fault, result.retryable) == ("failed", "lab", True)
    assert f"the disk of {full_disk} is full" in result.reasons[-1]
