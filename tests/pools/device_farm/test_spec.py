import pytest

from coldlap.pools.device_farm.package import Package, spec_text
from coldlap.pools.device_farm.transfers import UploadFile, read_spec_output
from tests.sim.farm.host import Host, read_spec


@pytest.fixture
def run_spec(tmp_path):
    """Runs a spec of these commands as laps. Gives its status, its laps and all it printed."""

    def run_spec(*commands, prepare=(), timeout_minutes=60):
        package = Package("android_test_host: default", laps=list(commands))
        package.prepare, package.clean_up = list(prepare), ["echo cleaned up"]
        tries = dict.fromkeys(range(len(commands)), 3)
        (spec := tmp_path / "spec.yml").write_text(spec_text(package, tries, timeout_minutes, 2))
        UploadFile("", ".zip", package.files).write(archive := tmp_path / "package.zip")
        host = Host(tmp_path / "host", read_spec(spec), archive, {})
        status, printed = host.finish(), b"".join(host.output).decode()
        assert printed.endswith("cleaned up\n")
        return status, read_spec_output(printed)

    return run_spec


def test_a_spoiled_lap_has_three_tries_and_a_failed_one_ends_the_run(run_spec):
    status, outputs = run_spec("sh -c 'exit 3'", "echo fine", "false", "echo never")
    assert [lap[:2] for lap in outputs.laps] == [(0, 1), (0, 2), (0, 3), (1, 1), (2, 1)]
    assert (status, outputs.laps[3].text) == (1, "fine\n")


def test_a_failed_preparation_fails_the_job(run_spec):
    assert run_spec("echo never", prepare=["echo no room && false"]) == (1, ([], "no room"))


def test_no_lap_starts_that_the_timeout_would_cut_off(run_spec):
    _, outputs = run_spec("sleep 1.1", "echo never", timeout_minutes=5)
    assert ([lap.slot for lap in outputs.laps], outputs.tail) == (
        [0],
        "No time is left for lap 1.",
    )
