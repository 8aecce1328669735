import pytest

from coldlap.core.errors import InputError
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.orchestrate.deployments import check_deployments
from coldlap.steps.preview import missing_setup


def test_the_shipped_pixel_deployment_measures_the_three_models_and_says_what_it_lacks(home):
    lab = Lab(BUILT_IN)
    checked = {each.spec.name: each for each in check_deployments(lab, home)}
    jobs = checked["pixel_3"].plan.jobs
    assert [job.export.config for job in jobs] == ["xnnpack_q8", "llama3_spinquant", "llama3_qlora"]
    missing = " ".join(missing_setup(lab, home, checked["pixel_3"].plan))
    assert "adb server" in missing
    assert "runtime" not in missing
    assert [(job.runtime, job.runner) for job in jobs] == [("installed", "native")] * 3
    assert [bool(job.skip and "llama_main" in job.skip) for job in jobs] == [False, True, True]
    assert (
        missing_setup(lab, home, checked["pixel_3"].plan, ["google_pixel_3_private_rooted"]) == []
    )
    assert missing_setup(lab, home, checked["host"].plan) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("flow: benchmak", ":1: flow: Unknown flow"),
        (
            "parameters:\n  model: [mv3]",
            ":2: parameters.model: the flow has no such parameter. Did",
        ),
        ("parameters:\n  models: [mv4]", ":2: parameters.models: 'mv4' is not one of its choices"),
        ("parameters:\n  models: mv3", ":2: parameters.models: give a list"),
        ("parameters:\n  models: []", "the list is empty"),
        (
            "parameters:\n  models: [mv3]\n  laps: many",
            ":3: parameters.laps: 'many' is not of type",
        ),
        ("parameters:\n  models: [mv3]\n  params: {batch: [1]}", "Unknown parameter 'batch'"),
        ("schedule: {every: 2h}", "a schedule needs a value for 'models'"),
        ("schedule: {every: often}", ":1: schedule.every: 'often' is not a span"),
        ("parameters: {models: [mv3]}\nschedule: {cron: '0 25 * * *'}", ":2: schedule.cron: "),
        ("parameters: {models: [mv3]}\nschedule: {every: 2h, timezone: Mars}", "schedule.timezone"),
    ],
)
def test_a_bad_deployment_is_refused_with_its_line(lab, home, text, expected):
    (lab / "deployments/a.yaml").write_text(text)
    with pytest.raises(InputError, match=r"a\.yaml") as caught:
        check_deployments(Lab(lab), home)
    assert expected in str(caught.value)
