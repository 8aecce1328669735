import os
from pathlib import Path
from unittest.mock import Mock

import pytest
from coldlap.orchestrate.calling import run_flow
from coldlap.steps import prepare

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.lab.lab import Lab
from tests.orchestrate.serving import DEAD_PROXIES
from tests.support.cli import coldlap
from tests.support.labs import edit

RELEASED = Path(__file__).parents[1] / "formats/0005/lab/flows"


@pytest.fixture
def edited(lab):
    (file := lab / "flows/benchmark.py").write_text((RELEASED / file.name).read_text())
    return file


def test_an_edited_flow_runs_on_a_server_of_its_own_even_behind_proxies(edited, exported):
    exported("tiny")
    mine = "    get_run_logger().info('mine')\n    laps = 3\n    request ="
    edit(edited, {"import flow": "import flow, get_run_logger", "    request =": mine})
    answer = coldlap("run", "tiny", "--json", env=os.environ | DEAD_PROXIES)
    assert [len(each["laps"]) for each in answer.json["results"]] == [3]


def test_an_option_that_an_edited_flow_lacks_is_refused_by_name(edited, prefect_server):
    edit(edited, {"    laps: p.Laps = None,\n": ""})
    answer = coldlap("run", "tiny", "--laps", "2")
    assert answer.status == 2
    assert f"{edited} has no parameter laps" in answer.err


def test_a_request_is_planned_once_and_a_resume_measures_only_what_its_run_asked(
    lab, home, exported, monkeypatch
):
    exported("tiny")
    monkeypatch.setattr(prepare, "plan", planning := Mock(wraps=prepare.plan))
    first = api.run(api.request("tiny", laps=2))
    assert planning.call_count == 1
    from_the_form = {"models": ["mv3"], "resume": first.run}
    assert run_flow(Lab(lab), home, "benchmark", from_the_form).results == first.results
    with pytest.raises(InputError, match="No run has the id 'nonsense'"):
        run_flow(Lab(lab), home, "benchmark", from_the_form | {"resume": "nonsense"})
    assert len(api.results()) == 1
