import pytest

from coldlap import api
from coldlap.core.base import as_identity, describe
from coldlap.core.errors import InputError
from coldlap.core.request import Sides
from coldlap.experiments.base import Planner
from coldlap.lab.lab import Lab
from coldlap.lab.request import request_of
from coldlap.lab.schedules import plan_of
from tests.support.cli import coldlap_here
from tests.support.labs import edit

WRITTEN = {
    "no": False,
    "Yes": True,
    "off": False,
    "true": True,
    "0.50": 0.5,
    "1e-3": 0.001,
    ".5": 0.5,
    "2.": 2.0,
    "+3": 3,
    "1_000": 1000,
    "0x10": 16,
    "y": "y",
    "007": "007",
    '"no"': "no",
    "'0.50'": "0.50",
    '"2"': "2",
}


def exact(values):
    return [(type(value), value) for value in values]


def with_params(lab, params):
    edit(lab / "models/tiny.yaml", {"{layers: 2}": params})


def test_params_and_settings_have_the_type_that_they_are_written_in(lab):
    written = "{" + ", ".join(f"k{at}: {text}" for at, text in enumerate(WRITTEN)) + "}"
    with_params(lab, written)
    with (lab / "models/tiny.yaml").open("a") as file:
        file.write("models: [{name: tiny}, {name: kin, params: {k0: on}}]")
    nested = f"recipe: xnnpack\nsettings: {{deep: [{written}]}}"
    (lab / "configs/mine.yaml").write_text(nested)
    tiny, kin = api.exports(api.request(["tiny", "kin"], configs="mine"))
    assert exact(tiny.params.values()) == exact(WRITTEN.values())
    assert exact(tiny.lowering.settings["deep"][0].values()) == exact(WRITTEN.values())
    assert kin.params["k0"] is True


def test_an_infinite_parameter_is_refused_with_its_line(lab):
    with_params(lab, "{limit: .inf}")
    with pytest.raises(InputError, match=r"tiny.yaml:4: .inf is not a finite number"):
        api.plan("tiny")


@pytest.mark.parametrize(
    ("default", "given", "expected"),
    [
        ("no", ["false", "True", "yes", 0, True], [False, True]),
        ("1", ["0.5", "1.0", 1, "1e3"], [0.5, 1, 1000]),
        ("0.50", ["0.50", 2, "1e-3"], [0.5, 2.0, 0.001]),
        ("auto", ["no", "0.50", 1, True], ["no", "0.50", "1", "true"]),
    ],
)
def test_a_value_that_is_set_takes_the_type_of_its_default(lab, default, given, expected):
    with_params(lab, f"{{it: {default}}}")
    request = request_of(**api.request("tiny", params={"it": given}).parameters)
    assert exact(job.params["it"] for job in api.plan(request).jobs) == exact(expected)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("big=huge", "true or false"), ("scale=true", "a number"), ("threads=1.5", "whole number")],
)
def test_a_value_of_another_type_is_refused(lab, setting, expected):
    with_params(lab, "{big: no, scale: 1}")
    refused = coldlap_here("run", "tiny", "--set", setting, "--dry-run")
    assert (refused.status, expected in refused.err) == (2, True)


def test_a_switch_is_set_from_a_command_a_deployment_and_a_side(lab, home):
    with_params(lab, "{big: no, tag: a}")
    planned = coldlap_here("run", "tiny", "--set", "big=false,true", "--dry-run", "--json").json
    assert exact(job["params"]["big"] for job in planned["jobs"]) == exact([False, True])
    deployment = "parameters: {models: [tiny], params: {big: [no, true], tag: [0.50]}}"
    (lab / "deployments/a.yaml").write_text(deployment)
    opened = Lab(lab)
    jobs = plan_of(opened, home, opened.deployment("a")).jobs
    assert [describe(job.export.params) for job in jobs] == [
        "big=false tag=0.50",
        "big=true tag=0.50",
    ]
    request = Sides(a="tiny", b="tiny", params_b={"big": True})
    sides = list(Planner(opened, home).sides(request).values())
    assert exact(job.export.params["big"] for job in sides) == exact([False, True])
    assert exact(as_identity(sides[1].export.params).values()) == exact([1, "a"])


def test_two_inputs_cannot_have_one_name(lab):
    twice = "[{name: x, shape: [1]}, {name: x, shape: [2]}]"
    edit(lab / "models/tiny.yaml", {"[{shape: [1, 8, 48, 48]}]": twice})
    with pytest.raises(InputError, match=r"tiny.yaml:5: inputs: two inputs have the name 'x'"):
        api.plan("tiny")
