"""Runs the manual's commands, page by page, and follows its links."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import jsonschema
import pytest
from ruamel.yaml import YAML

from coldlap.cli.main import module_of, parser_of
from coldlap.lab.schemas import SCHEMAS, schema_of
from tests.docs import reference, stage
from tests.orchestrate.serving import Machine
from tests.sim.farm.racks import Racks
from tests.sim.farm.service import Farm
from tests.sim.phone import Bench
from tests.sim.xcode.mac import Mac
from tests.support.cli import Outcome, coldlap

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
_COMMAND = re.compile(r"^\s*(?:(?:- )?run: )?(?:\w+=\S+ )*(?:\.venv/bin/)?(coldlap \w+.*)$", re.M)
_ONLY_PARSED = "machines.md"
"""Its commands open a server to the network. `tests/orchestrate/test_workers.py` stands in."""


def commands_in(page):
    blocks = re.findall(r"```(?:sh|yaml)\n(.*?)```", PAGES[page].read_text(), re.S)
    return [re.sub(r"\s+#.*", "", line) for block in blocks for line in _COMMAND.findall(block)]


def typed(line):
    """Runs a line through a shell if it has anything that a shell would act on."""
    if not re.search(r"[$`|<>;&*?~(){}]", re.sub(r"'[^']*'", "", line)):
        return coldlap(*shlex.split(line)[1:])
    done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=600)
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def staged(bench, lab, home, exported, tmp_path, monkeypatch):
    bench.add(stage.SERIAL, speed=2000)
    (mac := Mac(tmp_path / "desk")).plug("DESK")
    with (
        Bench(tmp_path / "racks") as racked,
        closing(Farm(tmp_path / "farm", Racks(tmp_path, racked).attach)) as farm,
    ):
        names = {"GIT_SHA": "abc1234"}
        path = f"{Path(sys.executable).parent}{os.pathsep}{mac.path}"
        for name, value in (farm.environment | names | {"PATH": path}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(lab)
        stage.set_up(lab, home, exported("tiny"))
        yield


def test_every_command_of_the_manual_runs(staged, tmp_path):
    every = [line for page in PAGES if page != _ONLY_PARSED for line in commands_in(page)]
    assert len(every) > 30
    lines = list(dict.fromkeys(every))

    def check(line):
        empty_store = {"COLDLAP_DATABASE_URL": f"sqlite:///{tmp_path}/restored.db"}
        # Six pairs are enough to show that it runs.
        fewer = " --pairs 6" * bool(re.match(r"coldlap (compare|bisect)", line))
        with patch.dict(os.environ, empty_store if "restore" in line else {}):
            done = typed(line + fewer)
        said = f"{line}\n{done.out}{done.err}"
        assert done.status in ((0, 3) if "--fail-if" in line else (0,)), said
        assert "Traceback" not in said, said

    # The others are much quicker with no server.
    served = [line for line in lines if re.match(r"coldlap (up|trigger)", line)]
    for line in (line for line in lines if line not in served):
        check(line)
    with Machine(tmp_path, {}).serving("up", "--port", "0"):
        for line in served:
            check(line)


def test_the_commands_for_other_machines_parse():
    lines = [shlex.split(line) for line in commands_in(_ONLY_PARSED)]
    assert [words[1] for words in lines] == ["up", "worker"]
    for _, name, *arguments in lines:
        assert parser_of(name, module_of(name)).parse_args(arguments).pool


def test_the_files_in_the_manual_fit_their_schemas():
    # The plugin's pool has a schema only where the plugin is installed.
    text = "".join(page.read_text() for name, page in PAGES.items() if name != "plugins.md")
    files = re.findall(r"```yaml\n *# (\w+)/\w+\.yaml\n(.*?)```", text, re.S)
    assert {folder for folder, _ in files} == set(SCHEMAS)
    for folder, content in files:
        jsonschema.validate(YAML(typ="safe").load(content), schema_of(folder))


def test_the_stock_runner_is_documented_with_the_options_that_executorch_requires_for_it():
    texts = (path.read_text() for path in PAGES.values())
    (text,) = (each for each in texts if "BUILD_EXECUTOR_RUNNER" in each)
    for option in ("EXTENSION_EVALUE_UTIL", "EXTENSION_RUNNER_UTIL", "ENABLE_WEIGHT_CACHE"):
        assert option in text


def test_the_readme_links_to_every_page():
    assert [name for name in PAGES if f"docs/{name}" not in PAGES["README.md"].read_text()] == [
        "README.md"
    ]


def test_each_page_that_a_message_or_comment_names_exists():
    folders = ("src", "devices", "deployments", "models", "runtimes", "benchmarks")
    files = (
        f
        for folder in folders
        for f in (ROOT / folder).rglob("*")
        if f.suffix in (".py", ".yaml", ".html")
    )
    named = {name for file in files for name in re.findall(r"docs/([\w-]+\.md)", file.read_text())}
    assert "runtimes.md" in named
    assert named <= set(PAGES)


@pytest.mark.parametrize("page", PAGES)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        file = PAGES[page].parent / target if target else PAGES[page]
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"


def test_the_generated_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run `python -m tests.docs.reference`."


def test_every_flag_key_and_function_is_described():
    assert [line for line in reference.page().splitlines() if line.endswith("|  |")] == []
