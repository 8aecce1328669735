import signal

import psutil
import pytest

from coldlap.core.lease import Claim
from coldlap.orchestrate import runs
from coldlap.pools.host.driver import hold_host
from coldlap.store import jobs, leases
from coldlap.store.results import iter_results
from tests.support.cli import coldlap, eventually, is_gone, start
from tests.support.labs import edit


@pytest.mark.parametrize(
    ("share", "expected"),
    [(0, "is empty"), (0.001, "is "), (0.1, "truncated"), (0.99, "truncated")],
)
def test_a_truncated_or_empty_program_is_wrong_input(exported, tmp_path, share, expected):
    whole = exported("tiny").path.read_bytes()
    (tmp_path / "cut.pte").write_bytes(whole[: int(len(whole) * share)])
    answer = coldlap("run", tmp_path / "cut.pte")
    assert answer.status == 2
    assert "cut.pte" in answer.err
    assert expected in answer.err


@pytest.fixture
def under_way(lab, home, exported, tmp_path):
    """Starts a run of many laps, and gives it once it has stored one."""
    exported("tiny")
    edit(lab / "devices/host.yaml", {"lap_s: 0.01": "lap_s: 0.1\nlap_timeout_s: 60"})
    started = []

    def begin(laps=5000):
        started.append(run := start("run", "tiny", "--laps", laps, log=tmp_path / "log"))
        eventually(lambda: any(jobs.laps_of(home.db, job.id) for job in jobs.unfinished(home.db)))
        return run, psutil.Process(run.pid).children(recursive=True)

    yield begin
    for run in started:
        run.kill()
        run.wait()


def signal_a_lap(run, number):
    """A lap is the only grandchild of the command. Tries until one is hit in mid-work."""

    def hit():
        try:
            for child in psutil.Process(run.pid).children():
                for lap in child.children():
                    lap.send_signal(number)
        except psutil.NoSuchProcess:
            pass
        return run.poll() is not None

    eventually(hit)


def only_result(home, children):
    assert eventually(lambda: all(is_gone(child.pid) for child in children))
    assert (leases.active(home.db), jobs.unfinished(home.db)) == ({}, [])
    assert [*home.path.rglob("*.part"), *home.path.glob("scratch/*/*")] == []
    (result,) = iter_results(home.db)
    assert result.laps
    return result


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (signal.SIGSEGV, "The runner was killed by SIGSEGV"),
        (signal.SIGSTOP, "did not finish within 5 s"),
        (signal.SIGKILL, "is tried again: The runner was killed by SIGKILL"),
    ],
    ids=["segfault", "hang", "killed in every try"],
)
def test_a_runner_that_dies_or_hangs_is_a_failed_result(
    lab, home, under_way, tmp_path, number, expected
):
    if number == signal.SIGSTOP:
        edit(lab / "devices/host.yaml", {"lap_timeout_s: 60": "lap_timeout_s: 5"})
    run, children = under_way()
    signal_a_lap(run, number)
    assert run.returncode == 1
    assert expected in (tmp_path / "log").read_text()
    assert only_result(home, children).fault == "program"


@pytest.mark.parametrize(
    "how", ["SIGINT", "SIGTERM", "SIGINT with a server", "cancel with a server"]
)
def test_an_interrupt_ends_everything_keeps_the_laps_and_says_how_to_resume(
    home, under_way, tmp_path, how, request
):
    served = "server" in how and request.getfixturevalue("prefect_server")
    run, children = under_way()
    (job,) = jobs.unfinished(home.db)
    if "cancel" in how:
        runs.cancel(home, job.run)
    else:
        run.send_signal(signal.Signals[how.split()[0]])
    assert run.wait(120) == 130
    said = (tmp_path / "log").read_text()
    assert said.endswith("Interrupted.\n")
    assert "Traceback" not in said
    assert f"coldlap run --resume {job.run}" in said
    assert only_result(home, children).status == "skipped"
    assert not served or runs.state_of(home, job.run).state == "Cancelled"


def test_a_failure_of_the_lab_says_how_to_resume(lab, home, exported):
    exported("tiny")
    edit(lab / "devices/host.yaml", {"lap_s: 0.01": "wait_timeout_s: 0.1"})
    with hold_host(home, Claim(holder="a test"), 60):
        answer = coldlap("run", "tiny")
    (result,) = iter_results(home.db)
    assert (answer.status, result.fault) == (1, "lab")
    assert f"coldlap run --resume {result.run}" in answer.out


def test_a_killed_run_leaves_no_process_and_resumes(home, under_way):
    run, children = under_way(30)
    run.kill()
    run.wait()
    (job,) = jobs.unfinished(home.db)
    earlier = len(jobs.laps_of(home.db, job.id))
    assert coldlap("run", "--resume", job.run).status == 0
    result = only_result(home, children)
    assert [bool(lap.marks) for lap in result.laps] == [True] * earlier + [False] * 30
    assert coldlap("run", "--resume", job.run).status == 0
    assert only_result(home, children) == result


def test_an_interrupt_during_an_export_leaves_nothing_half_written(lab, home, tmp_path):
    (lab / "models/tiny.py").write_text("import time; open('half', 'w'); time.sleep(999)")
    with start("export", "tiny", log=tmp_path / "log") as run:
        eventually(lambda: any(home.path.glob("scratch/*/*/half")))
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(signal.SIGINT)
    assert run.returncode == 130
    assert eventually(lambda: all(is_gone(child.pid) for child in children))
    assert [*home.path.glob("programs/*"), *home.path.glob("scratch/*/*")] == []
    assert leases.active(home.db) == {}
