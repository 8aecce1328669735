"""What a pull request's summary says after comparisons of runner builds."""

import pytest

from coldlap import api
from coldlap.core.comparison import StoppingRule
from coldlap.core.errors import ProgramError
from coldlap.output.report import report
from tests.sim.phone import make_runtime


@pytest.fixture
def against_base(phone, lab, home, exported):
    exported("tiny")

    def against_base(rule, **build):
        for name, options in (("base", {}), ("head", build)):
            make_runtime(lab / name, **options)
            (lab / f"runtimes/{name}.yaml").write_text(f"folder: {name}")
        return api.compare("tiny@base", "tiny@head", pool="phones", **dict(rule))

    return against_base


def test_a_build_that_does_not_run_is_named_and_is_a_failure_in_the_report(against_base, home):
    with pytest.raises(ProgramError, match="Side B: executor_runner logged no timings"):
        against_base(StoppingRule(), logs_to="nowhere", commit="abc1234")
    [failure] = report(home, "abc1234").failures
    assert (failure.runtime, failure.fault) == ("head", "program")


def test_a_shorter_try_does_not_unsay_a_verdict(against_base, home):
    build = {"slowdown": 1.2, "commit": "abc1234"}
    assert against_base(StoppingRule(pairs=6), **build).verdict == "slower"
    assert against_base(StoppingRule(budget_s=0.01), **build).verdict == "unsure"
    assert report(home, "abc1234").slower == 1
    against_base(StoppingRule(budget_s=0.01), slowdown=1.01)
    assert report(home).slower == 0


def test_two_names_for_one_build_are_pointed_out(against_base):
    assert "one program on one build" in " ".join(against_base(StoppingRule(budget_s=0.01)).notes)
