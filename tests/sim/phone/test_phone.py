import subprocess
import sys
from pathlib import Path

import pytest

from tests.sim.phone import make_program, make_runtime
from tests.sim.phone.sysfs import Files
from tests.support.cli import coldlap


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        ("--model_path=whole.pte", 0, "Model executed successfully 1 time(s)"),
        ("--model_path=whole.pte --warmup", 1, "unknown command line flag 'warmup'"),
        ("--model_path=cut.pte", 1, "Failed to parse model file"),
        ("--model_path=absent.pte", 134, "assert failed"),
    ],
)
def test_the_runner_refuses_what_the_real_one_would(bench, tmp_path, flags, status, said):
    bench.add()
    whole = make_program(make_runtime(tmp_path / "kit") / "whole.pte")
    whole.with_name("cut.pte").write_bytes(whole.read_bytes()[:-1])
    assert bench.adb("push", *whole.parent.iterdir(), "/data/local/tmp").returncode == 0
    done = bench.adb("shell", f"cd /data/local/tmp && ./executor_runner {flags}")
    assert done.returncode == status
    assert said in done.stderr


@pytest.mark.usefixtures("bench")
def test_one_command_starts_phones_that_the_shipped_pool_finds(monkeypatch):
    command = [sys.executable, "-m", "tests.sim.phone", "3"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], text=True, **pipes) as phones:
        try:
            exports = next(line for line in phones.stdout if line.startswith("export"))
            for word in exports.split()[1:]:
                monkeypatch.setenv(*word.split("="))
            print("battery 2 5", file=phones.stdin, flush=True)
            found = coldlap("devices", "--pool", "google_pixel_3_private_rooted", "--json").json
        finally:
            phones.terminate()
    assert [each["state"] for each in found["devices"]] == ["ready", "cooling", "ready"]


def test_a_write_is_kept_though_it_comes_while_a_new_value_is_being_shown(tmp_path, monkeypatch):
    files, replace = Files(tmp_path), Path.replace
    files.show("tunable", 400)

    def write_first(source, target):
        if (source.name, target) == (".new", files.as_root / "tunable"):
            target.write_text("500\n")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", write_first)
    files.show("tunable", 1000)
    assert files.written("tunable") == "500"
