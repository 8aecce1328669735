"""Runs the manual's commands through a shell, page by page, and follows its links."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

from coldlap.cli.main import COMMANDS, parser_of
from tests.docs import stage
from tests.orchestrate.serving import Machine
from tests.sim.farm.racks import Racks
from tests.sim.farm.service import Farm
from tests.sim.phone import Bench
from tests.sim.xcode.mac import Mac
from tests.support.cli import eventually

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
_COMMAND = re.compile(r"^\s*(?:(?:- )?run: )?(?:\w+=\S+ )*(?:\.venv/bin/)?(coldlap \w+.*)$", re.M)
_ONLY_PARSED = "machines.md"
"""Its commands open a server to the network. `tests/orchestrate/test_workers.py` stands in."""


def commands_in(page):
    blocks = re.findall(r"```(?:sh|yaml)\n(.*?)```", PAGES[page].read_text(), re.S)
    return [re.sub(r"\s+#.*", "", line) for block in blocks for line in _COMMAND.findall(block)]


@pytest.fixture
def staged(bench, lab, home, exported, tmp_path, monkeypatch):
    bench.add(stage.SERIAL, speed=2000)
    (mac := Mac(tmp_path / "desk")).plug("DESK")
    with (
        Bench(tmp_path / "racks") as racked,
        closing(Farm(tmp_path / "farm", Racks(tmp_path, racked).attach)) as farm,
    ):
        names = {"GIT_SHA": "abc1234", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
        path = f"{Path(sys.executable).parent}{os.pathsep}{mac.path}"
        for name, value in (farm.environment | names | {"PATH": path}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(lab)
        stage.set_up(lab, home, exported("tiny"), exported("llama-spinquant"), sys.executable)
        yield


def test_every_command_of_the_manual_runs(staged, tmp_path, postgres_url):
    every = [line for page in PAGES if page != _ONLY_PARSED for line in commands_in(page)]
    assert len(every) > 50
    lines = [*dict.fromkeys(every), "coldlap store restore lab.db "]
    restored_into = iter([f"sqlite:///{tmp_path}/restored.db", postgres_url])

    def check(line):
        elsewhere = {"COLDLAP_DATABASE_URL": next(restored_into)} if "restore" in line else {}
        # Six pairs are enough to show that it runs.
        fewer = " --pairs 6" * bool(re.match(r"coldlap (compare|bisect)", line))
        status, said = _run(line + fewer, os.environ | elsewhere, tmp_path / "said")
        allowed = (0, 3) if "--fail-if" in line else (130,) if "--watch" in line else (0,)
        assert status in allowed, f"{line}\n{said}"
        assert "Traceback" not in said, f"{line}\n{said}"

    # The others are much quicker with no server.
    served = [line for line in lines if re.match(r"coldlap (up|trigger)", line)]
    for line in (line for line in lines if line not in served):
        check(line)
    with Machine(tmp_path, {}).serving("up", "--port", "0"):
        for line in served:
            check(line)


def _run(line, env, log):
    watches = "--watch" in line
    with log.open("w") as file:
        argv = ["bash", "-c", "exec " * watches + line]
        process = subprocess.Popen(argv, env=env, stdout=file, stderr=file)
    try:
        if watches:
            eventually(lambda: stage.SERIAL in log.read_text(), explain=log.read_text)
            process.send_signal(signal.SIGTERM)
        return process.wait(600), log.read_text()
    finally:
        process.kill()


def test_the_commands_for_other_machines_parse():
    lines = [shlex.split(line) for line in commands_in(_ONLY_PARSED)]
    assert [words[1] for words in lines] == ["up", "worker"]
    for _, name, *arguments in lines:
        assert parser_of(name, import_module(f"coldlap.cli.{name}")).parse_args(arguments).pool


def test_the_reference_names_every_command():
    assert [name for name in COMMANDS if f"`{name}`" not in PAGES["reference.md"].read_text()] == []


@pytest.mark.parametrize("page", PAGES)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        file = PAGES[page].parent / target if target else PAGES[page]
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"
