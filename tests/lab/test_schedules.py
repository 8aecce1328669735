from pathlib import Path

import pytest

from coldlap.core.errors import InputError
from coldlap.core.words import DAY_S
from coldlap.lab.lab import Lab
from coldlap.lab.schedules import missing_consent, plan_of, rhythm_of


def rhythm(lab, cron):
    (lab / "deployments/a.yaml").write_text(f"schedule: {{cron: '{cron}'}}")
    opened = Lab(lab)
    return rhythm_of(opened, opened.deployments["a"])


@pytest.mark.parametrize(
    ("cron", "shortest_s", "runs_a_day"),
    [
        ("0 3 * * 1", 7 * DAY_S, 1 / 7),
        ("* * * * *", 60, 1440),
        ("0 0 3 * * *", 1, 60),
        ("0 3 */2 * 1", DAY_S, 1),
    ],
)
def test_a_cron_text_is_priced_as_prefect_will_run_it(lab, cron, shortest_s, runs_a_day):
    found = rhythm(lab, cron)
    assert (found.shortest_s, found.runs_a_day) == (shortest_s, pytest.approx(runs_a_day))


@pytest.mark.parametrize("cron", ["0 3 * * 5L", "0 3 31 2 *", "H 3 * * *"])
def test_a_cron_text_that_prefect_would_not_run_is_refused(lab, cron):
    with pytest.raises(InputError, match=r"a\.yaml:1: schedule\.cron: Prefect finds no times"):
        rhythm(lab, cron)


@pytest.mark.parametrize(
    ("runtime", "line", "waits"),
    [("installed", "", 1), ("installed", "paused: false", 0), ("android", "", 0)],
)
def test_an_earlier_labs_paid_schedule_does_not_start_for_needing_no_build(
    lab, home, runtime, line, waits
):
    released = Path(__file__).parents[1] / "formats/0005/lab/deployments/farm_android_public.yaml"
    (lab / "deployments/a.yaml").write_text(released.read_text() + line)
    deployment = (opened := Lab(lab)).deployments["a"]
    planned = plan_of(opened, home, deployment)
    planned = planned.but(jobs=[job.but(runtime=runtime) for job in planned.jobs])
    assert len(missing_consent(deployment, planned)) == waits
