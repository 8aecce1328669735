import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.lab.lab import Lab
from coldlap.orchestrate.deployments import check_deployments
from tests.support.cli import coldlap_here
from tests.support.labs import TINY_FILE, edit

NAMED_BY = {
    "models": lambda lab: lab.model("bad"),
    "configs": lambda lab: lab.configs.named("bad"),
    "devices": lambda lab: lab.pool("bad"),
    "runtimes": lambda lab: lab.runtime("bad#main"),
    "deployments": lambda lab: lab.deployment("bad"),
}


@pytest.mark.parametrize("text", ["recipe: [", "recipe: nonsense"])
def test_a_broken_file_stops_only_whoever_names_it_and_is_listed(lab, home, text):
    for folder in NAMED_BY:
        (lab / folder / "bad.yaml").write_text(text)
    (lab / "deployments/a.yaml").write_text("schedule: {every: 1h}\nparameters: {models: [bad]}")
    (lab / "configs/training.yaml").write_text("epochs: 3")
    assert len(api.preview("tiny").jobs) == 1
    opened = Lab(lab)
    assert opened.deployment("host").name == "host"
    for folder, name_it in NAMED_BY.items():
        with pytest.raises(InputError, match=f"^{lab}/{folder}/bad.yaml:1: "):
            name_it(opened)
    with pytest.raises(InputError, match=r"models/bad\.yaml"):
        check_deployments(opened, home)
    found = [each.detail for each in api.doctor() if each.status == "problem"]
    assert found == opened.problems
    listing = coldlap_here("models", "--json").json
    assert "tiny" in [model["name"] for model in listing["models"]]
    files = {problem.partition(":")[0] for problem in listing["broken"]}
    assert files == {f"{lab}/{folder}/bad.yaml" for folder in NAMED_BY}


def test_a_broken_member_of_a_family_leaves_the_others_usable(lab):
    members = "models: [{name: a, aliases: [first], weights: none}, {name: b, files: [~nobody0/x]}]"
    (lab / "models/family.yaml").write_text(TINY_FILE + members)
    assert Lab(lab).model("b").name == "b"
    with pytest.raises(InputError, match="'none' is not allowed"):
        Lab(lab).model("first")


def test_a_model_in_a_file_that_cannot_be_read_gets_that_error(lab):
    (lab / "models/family.yaml").write_text("models: [{name: inner}")
    with pytest.raises(InputError, match=r"family\.yaml:1: this is not YAML"):
        Lab(lab).model("inner")


def test_a_broken_config_of_a_model_leaves_its_other_configs_usable(lab):
    (lab / "configs/mine.yaml").write_text("recipie: xnnpack")
    edit(lab / "models/tiny.yaml", {"[xnnpack_fp32,": "[mine, xnnpack_fp32,"})
    assert len(api.exports(api.request("tiny", configs=["xnnpack_q8", "xnnpack_dq8"]))) == 2
    for use in (lambda: api.exports("tiny"), Lab(lab).require_whole):
        with pytest.raises(InputError, match="recipie: unknown key"):
            use()


def test_a_name_that_a_broken_file_has_never_stands_for_something_else(lab):
    (lab / "models/copy.yaml").write_text("name: tiny")
    for name in ("installed", "1.6.0"):
        (lab / f"runtimes/{name}.yaml").write_text("folder: [")
        with pytest.raises(InputError, match="not YAML"):
            Lab(lab).runtime(name)
    with pytest.raises(InputError, match=r"copy\.yaml"):
        Lab(lab).model("tiny")
