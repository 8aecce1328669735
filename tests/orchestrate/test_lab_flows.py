import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.experiments.base import experiment_named
from coldlap.lab.lab import Lab
from coldlap.orchestrate.deployments import check_deployments
from coldlap.orchestrate.flows import flow_of, is_labs_own, load_flow

RELEASED = sorted(Path(__file__).parents[1].glob("formats/*/lab/flows/*.py"))
assert RELEASED


@pytest.fixture
def flows(lab):
    (lab / "flows").mkdir(exist_ok=True)
    return lab / "flows"


@pytest.mark.parametrize("copy", RELEASED, ids=lambda file: file.stem)
def test_an_experiments_flow_has_the_parameters_of_its_released_flow(copy):
    (old,) = (n for n in ast.parse(copy.read_text()).body if isinstance(n, ast.FunctionDef))
    new = flow_of(experiment_named(copy.stem)).parameters.properties
    assert {each.arg for each in old.args.args} <= new.keys()


def test_a_file_named_like_a_shipped_flow_is_not_run_and_one_line_says_so(lab, flows, home, caplog):
    for name in ("benchmark", "compare"):
        (flows / f"{name}.py").write_text("raise SystemExit")
    checked = {each.spec.name: each for each in check_deployments(Lab(lab), home)}
    assert checked["compare"].entry_point == checked["dashboard-compare"].entry_point
    assert caplog.text.count("in place of benchmark.py, compare.py") == 1


def test_a_labs_file_wins_over_any_other_experiment_but_not_in_the_dashboard(lab, flows, home):
    shutil.copy(RELEASED[2], flows / "bisect.py")
    (lab / "deployments/mine.yaml").write_text("flow: bisect")
    checked = {each.spec.name: each.flow_name for each in check_deployments(Lab(lab), home)}
    assert (checked["mine"], checked["dashboard-bisect"]) == ("benchmark", "bisect")


def test_a_flow_that_is_absent_or_broken_is_named(lab, flows):
    (flows / "empty.py").write_text("")
    (flows / "broken.py").write_text("import absent")
    faults = {"compair": "mean 'compare'", "empty": "no flow named", "broken": "does not load"}
    for name, expected in faults.items():
        with pytest.raises(InputError, match=expected):
            load_flow(opened := Lab(lab), name, own=is_labs_own(opened, name))


def test_a_resume_from_the_form_measures_only_what_its_run_asked(exported):
    exported("tiny")
    first = api.run(api.request("tiny", laps=2))
    from_the_form = flow_of(experiment_named("benchmark")).fn
    assert from_the_form(models=["mv3"], resume=first.run).results == first.results
    with pytest.raises(InputError, match="No run has the id 'nonsense'"):
        from_the_form(models=["mv3"], resume="nonsense")
    assert len(api.results()) == 1


def test_a_cached_run_with_no_server_does_not_import_prefect(exported):
    exported("tiny")
    argv = [sys.executable, "-X", "importtime", "-m", "coldlap", "run", "tiny", "--laps", "1"]
    env = {key: value for key, value in os.environ.items() if key != "PREFECT_API_URL"}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0, done.stderr[-2000:]
    assert ("coldlap.orchestrate.tasks" in imported, "prefect" in imported) == (True, False)
