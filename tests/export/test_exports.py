import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coldlap import api
from coldlap.core.errors import ColdlapError, ProgramError
from coldlap.core.program import Check
from coldlap.export.make import fault_in
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.measure.programs import export
from coldlap.measure.record import begin, fail
from coldlap.measure.workloads import workload_of
from coldlap.output.v3 import publish
from coldlap.store import leases
from coldlap.store.home import Home
from tests.support.cli import coldlap_here
from tests.support.labs import edit

MODULE = (
    "import os, time, torch\nclass Net(torch.nn.Module):\n    def forward(self, x):\n        {}\n"
)


def failure_of(lab, home, source):
    (lab / "models/tiny.py").write_text(source)
    with pytest.raises(ProgramError) as caught:
        api.export("tiny")
    assert [*home.path.glob("programs/*"), *home.path.glob("scratch/*/*")] == []
    assert leases.active(home.db) == {}
    return str(caught.value)


def test_a_quantized_program_is_checked_against_the_eager_model(exported):
    exact, quantized = exported("tiny"), exported("tiny", "xnnpack_q8")
    assert 20 < quantized.check.sqnr_db < 60 < exact.check.sqnr_db
    assert quantized.check.loads
    assert 0.5 < quantized.check.delegated_share <= 1


def test_two_runs_that_want_one_program_export_it_once(lab, home):
    with ThreadPoolExecutor() as threads:
        both = [program for (program,) in threads.map(api.export, ["tiny", "tiny"])]
    assert sorted(program.cached for program in both) == [False, True]
    assert both[0].sha256 == both[1].sha256
    assert sorted(path.name for path in both[0].path.parent.iterdir()) == [
        "inputs.clv",
        "model.pte",
        "modules.json",
        "program.json",
        "reads.json",
    ]


@pytest.mark.parametrize(
    ("forward", "expected"),
    [
        ("return x * 1e-9", "output is within"),
        ("return x.no_such_thing", "(tiny.py:4)"),
        ("raise SystemExit('no GPU')", "SystemExit: no GPU"),
    ],
    ids=["dead", "bug", "exit"],
)
def test_a_bad_model_fails_with_its_cause_and_leaves_nothing(lab, home, forward, expected):
    assert expected in failure_of(
        lab, home, MODULE.format(forward) + "build = lambda layers: Net()"
    )


def test_a_backend_that_took_nothing_fails_the_config_at_every_use(lab, home):
    (lab / "models/tiny.py").write_text(
        MODULE.format("return x.cumsum(1)") + "build = lambda layers: Net()"
    )
    for _ in range(2):
        with pytest.raises(ProgramError, match="XnnpackBackend took none of its operators"):
            api.export("tiny")


def test_a_model_with_state_is_checked_from_the_state_that_its_program_starts_in(lab):
    (lab / "models/tiny.py").write_text(
        MODULE.format("return self.calls.add_(1) * x.sigmoid()")
        + "def build(layers):\n    net = Net()\n"
        + "    net.register_buffer('calls', torch.zeros(1))\n    return net"
    )
    assert api.export("tiny")[0].check.sqnr_db > 100


def test_a_crash_fails_with_its_own_last_output(lab, home):
    failure_of(lab, home, "print('an earlier export', flush=True); 1 / 0")
    crashing = "print('last words', flush=True); import os; os.abort()"
    assert "killed by SIGABRT. Its last output:\nlast words" in failure_of(lab, home, crashing)


def test_an_export_is_ended_at_its_deadline(lab, home):
    edit(lab / "models/tiny.yaml", {"weights:": "export_timeout_s: 1\nweights:"})
    assert "did not finish within 1 s" in failure_of(lab, home, "import time; time.sleep(999)")


def test_an_export_that_cannot_fit_is_refused_before_it_starts(lab, home):
    edit(lab / "models/tiny.yaml", {"weights:": "needs: {export_memory_gb: 99999}\nweights:"})
    assert "needs 99999 GB" in failure_of(lab, home, "raise SystemExit")


def test_a_failed_export_names_a_log_with_its_traceback(lab, home):
    log = failure_of(lab, home, "def build(layers):\n    1 / 0").rpartition(" is in ")[2]
    assert re.search(r"Traceback.*1 / 0.*ZeroDivisionError", Path(log).read_text(), re.S)


@pytest.mark.parametrize(
    ("cause", "fault"),
    [
        ("raise OSError('no weights') from ConnectionRefusedError()", "lab"),
        ("import torch; torch.empty(2**60, dtype=torch.int8)", "lab"),
        ("import a_package_that_is_absent", "lab"),
        ("raise ValueError('a bug')", "program"),
    ],
    ids=["hub", "memory", "package", "bug"],
)
def test_only_the_programs_own_failure_is_uploaded_and_stands_on_resume(lab, home, cause, fault):
    (lab / "models/tiny.py").write_text(cause)
    planned = api.plan("tiny")
    (job,) = begin(home, planned).jobs
    with pytest.raises(ColdlapError) as caught:
        export(home, job.export)
    assert fail(home, job, caught.value).fault == fault
    assert len(publish(home, planned.run)) == (fault == "program")
    assert len(begin(home, planned).jobs) == (fault == "lab")


def test_a_program_that_was_cached_without_sample_inputs_is_fed_what_its_file_declares(
    exported, lab, home
):
    program = exported("tiny")
    program.sample_inputs.unlink()
    program.path.with_name("program.json").write_text(
        program.model_dump_json(exclude={"companions": True, "check": {"inputs_from"}})
    )
    (job,) = plan(Lab(lab), home, api.request("tiny")).jobs
    again = export(home, job.export)
    assert (again.cached, again.sha256) == (True, program.sha256)
    inputs = workload_of(home, job, again).inputs
    assert (inputs.origin, inputs.types[0].shape) == ("model", (1, 8, 48, 48))


def test_every_config_feeds_the_same_inputs(exported):
    assert exported("tiny").companions == exported("tiny", "xnnpack_q8").companions


def test_out_hands_over_the_cached_files(exported, tmp_path):
    program = exported("tiny")
    assert coldlap_here("export", "tiny", "--out", tmp_path / "to ship").status == 0
    (copy,) = (tmp_path / "to ship").iterdir()
    assert copy.name == "tiny-xnnpack_fp32-layers=2-seeded.pte"
    assert copy.read_bytes() == program.path.read_bytes()
    assert "Give --out another folder" in coldlap_here("export", "tiny", "--out", copy).err


def test_a_program_that_disagrees_or_talks_nonsense_fails_its_check():
    (order,) = api.exports("smollm2")
    sound = Check(delegated_share=0.5, sqnr_db=30, text=" Paris.")
    assert fault_in(sound, order) is None
    assert "min_sqnr_db" in fault_in(sound.but(sqnr_db=1), order)
    assert "lacks 'Paris'" in fault_in(sound.but(text="ris ris"), order)


def test_another_machine_reuses_a_shared_program_and_mends_a_damaged_copy(
    exported, home, s3, tmp_path
):
    made, url = exported("tiny"), f"s3://{s3.new_bucket()}/programs"
    (order,) = api.exports("tiny")
    export(Home(home.path, programs_url=url), order)
    other = Home(tmp_path / "other", programs_url=url)
    for _ in range(2):
        fetched = export(other, order)
        assert fetched.cached
        assert fetched.path.is_relative_to(other.path)
        assert fetched.path.read_bytes() == made.path.read_bytes()
        fetched.path.write_bytes(bytes(made.bytes))
