import pytest

from coldlap.core.errors import InputError
from coldlap.core.words import DAY_S
from coldlap.lab.lab import Lab
from coldlap.lab.schedules import rhythm_of


def rhythm(lab, cron):
    (lab / "deployments/a.yaml").write_text(f"schedule: {{cron: '{cron}'}}")
    opened = Lab(lab)
    return rhythm_of(opened, opened.deployments["a"])


@pytest.mark.parametrize(
    ("cron", "shortest_s"), [("0 3 * * *", DAY_S), ("0 0 3 * * *", 1), ("0 3 */2 * 1", DAY_S)]
)
def test_a_cron_text_is_priced_as_prefect_will_run_it(lab, cron, shortest_s):
    assert rhythm(lab, cron).shortest_s == shortest_s


@pytest.mark.parametrize("cron", ["0 3 * * 5L", "0 3 31 2 *", "H 3 * * *"])
def test_a_cron_text_that_prefect_would_not_run_is_refused(lab, cron):
    with pytest.raises(InputError, match=r"a\.yaml:1: schedule\.cron: Prefect finds no times"):
        rhythm(lab, cron)
