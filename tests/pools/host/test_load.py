"""The real runners on a machine whose cores are busy."""

import os
import sys
from contextlib import ExitStack

import pytest

from coldlap.pools.host import lap
from coldlap.system.child import Child
from tests.support.cli import coldlap
from tests.support.labs import edit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of waits")


@pytest.fixture
def busy(lab, exported):
    exported("tiny")
    edit(lab / "devices/host.yaml", {", max_slowdown: 1000": "", "lap_s: 0.01": "lap_s: 0.03"})
    with ExitStack() as stack:
        for core in lap.cores_for(2, None) * 2:
            child = stack.enter_context(Child(["sh", "-c", "while :; do :; done"]))
            os.sched_setaffinity(child.process.pid, [core])
        yield


def test_under_load_a_figure_is_untrusted_a_pair_holds_and_a_choice_cannot_tell(busy):
    (result,) = coldlap("run", "tiny", "--laps", 2, "--json").json["results"]
    assert not result["trusted"]
    assert "Kept waiting" in " ".join(result["reasons"])

    compared = coldlap("compare", "tiny", "tiny", "--pairs", 6, "--json").json
    assert [pair["marks"] for pair in compared["pairs"]] == [[]] * 6

    for asked in (["--set", "threads=1,2"], ["--require", "latency_ms<1000"]):
        done = coldlap("choose", "tiny", "--config", "xnnpack_fp32", *asked, "--json")
        assert (done.status, done.json["best"]) == (1, None)
        assert "cannot tell" in done.json["answer"]


@pytest.mark.parametrize(
    "files", [{"cpu_core/cpus": "0-1"}, {"system/cpu/cpu1/cpu_capacity": "1024"}]
)
def test_a_lap_takes_a_fast_core_although_slow_ones_come_last(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(lap, "SYSTEM", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    assert lap.cores_for(1, None) == [1]
