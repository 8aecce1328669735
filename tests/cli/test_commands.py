import subprocess
import sys

import pytest

from coldlap import __version__, api
from coldlap.cli.main import COMMANDS, main
from coldlap.cli.programs import size_bytes
from coldlap.core.result import Result
from coldlap.store.results import save_results
from coldlap.system.clock import now
from tests.support.cli import coldlap
from tests.support.labs import edit
from tests.support.results import a_result


def test_help_imports_nothing_slow():
    argv = [sys.executable, "-X", "importtime", "-m", "coldlap", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "run " in done.stdout
    assert not [
        name for name in ("torch", "prefect", "pydantic", "rich") if f" {name}" in done.stderr
    ]
    assert coldlap("--version").out == f"coldlap {__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_json_and_lab(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert {"--json", "--lab"} <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "mv33"], "Did you mean 'mv3'?"),
        (["rnu"], "Did you mean 'run'?"),
        (["run"], "MODEL is missing"),
        (["run", "mv3", "--config", ""], "is empty"),
        (["run", "mv3", "--set", "threads"], "Write KEY=A,B"),
        (["run", "mv3", "--laps", "0"], "--laps: Input should be greater than 0"),
        (["run", "absent.pte"], "absent.pte: No such file"),
        (["run", "--resume", "x"], "No run has the id"),
        (["results", "--since", "yesterday"], "like 7d"),
        (["cache", "prune", "--max-size", "1,5GB"], "is not a size"),
        (["cache", "prune", "--max-size", "5 parsecs"], "is not a size"),
        (["trigger", "host"], "coldlap up"),
        (["worker"], "PREFECT_API_URL"),
        (["up", "--host", "0.0.0.0"], "PREFECT_SERVER_API_AUTH_STRING"),
    ],
)
def test_wrong_input_exits_2_with_the_next_step(arguments, expected):
    answer = coldlap(*arguments)
    assert (answer.status, answer.out) == (2, "")
    assert expected in answer.err


def test_a_size_is_read_in_either_kind_of_unit():
    assert list(map(size_bytes, ("0", "1.5 GB", "20g", "2MiB"))) == [0, 1.5e9, 20e9, 2**21]


@pytest.mark.parametrize(
    ("gate", "status"), [([], 0), (["--fail-if-slower"], 1), (["--require", "latency_ms<9"], 1)]
)
def test_no_gate_of_a_report_passes_a_failed_job(home, gate, status):
    failed = a_result(model="vit", status="failed", trusted=False, metrics={}, ended_at=now())
    save_results(home.db, [a_result(ended_at=now()), failed])
    for scope in ([], ["--run", failed.run]):
        report = coldlap("report", *scope, *gate)
        assert (report.status, "1 failed" in report.out) == (status, True)


def test_a_dry_run_prints_the_plan_and_does_nothing(lab, home):
    answer = coldlap("run", "dlrm,mv3", "--set", "batch=1,128", "--dry-run", "--json").json
    assert [(job["model"], job["cached"]) for job in answer["jobs"]] == [("dlrm", False)] * 2 + [
        ("mv3", False)
    ]
    assert (answer["results"], api.results(), list(home.path.glob("programs/*"))) == ([], [], [])


def test_doctor_and_a_dry_run_say_whether_a_schedule_fits(lab, home):
    (job,) = api.plan("mv3").jobs
    save_results(home.db, [Result.of(job, "measured", now()).but(held_s=400, waited_s=320)])
    assert "10% of the time of 1 device. They fit." in coldlap("run", "mv3", "--dry-run").out
    edit(lab / "deployments/host.yaml", {"every: 2h": "cron: '*/10 * * * *'"})
    answer = coldlap("doctor", "--json")
    problems = [each["detail"] for each in answer.json["findings"] if each["status"] == "problem"]
    assert answer.status == 1
    assert ["120%" in each and "do not fit" in each for each in problems] == [True]


def test_models_lists_what_is_cached(exported):
    exported("tiny")
    listed = {each["name"]: each["cached"] for each in coldlap("models", "--json").json["models"]}
    assert (listed["tiny"], listed["mv3"]) == ({"xnnpack_fp32": ["seeded"]}, {})


def test_doctor_reads_saved_dumpsys_output(tmp_path):
    saved = "Current Battery Service state:\r\n  level: 40\r\n  scale: 50\r\n  temperature: 312\r\n"
    (tmp_path / "dump.txt").write_text(saved, "utf-16")
    expected = {"skin_c": None, "battery_c": 31.2, "battery_percent": 80, "thermal_status": None}
    assert (
        expected.items()
        <= coldlap("doctor", "--dumpsys", tmp_path / "dump.txt", "--json").json.items()
    )
