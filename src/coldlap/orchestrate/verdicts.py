"""The tasks that compare, profile and judge."""

from coldlap.core.change import Change
from coldlap.core.comparison import Comparison
from coldlap.core.result import Run
from coldlap.experiments.profile.answer import Profile
from coldlap.lab.lab import Lab
from coldlap.orchestrate.alerts import judge_run, notify
from coldlap.orchestrate.artifacts import show_markdown
from coldlap.orchestrate.context import this_run
from coldlap.orchestrate.session import current_lab
from coldlap.orchestrate.task import task
from coldlap.output.report import comparison_markdown
from coldlap.publish.profiles import profile_markdown
from coldlap.steps import compare as comparing
from coldlap.steps import profile as profiling
from coldlap.store.home import Home


@task("compare")
def compare(request: comparing.CompareRequest) -> Comparison:
    """Exports both sides, measures them in pairs, and puts the verdict on the run's page."""
    with this_run() as run:
        comparison = comparing.compare(current_lab(), Home.open(), request, run)
    show_markdown(comparison_markdown(comparison), "comparison")
    return comparison


@task("profile")
def profile(request: profiling.ProfileRequest) -> Profile:
    """Exports the sides, traces them, and puts their operators' times on the run's page."""
    with this_run() as run:
        found = profiling.profile(current_lab(), Home.open(), request, run)
    show_markdown(profile_markdown(found), "profile")
    return found


@task("judge")
def judge(run: Run, lab: Lab) -> list[Change]:
    """Confirms what is suspected in the run's series, and returns the changes that it alerted."""
    return judge_run(lab, Home.open(), run, notify)
