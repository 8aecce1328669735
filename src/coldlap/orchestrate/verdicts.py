"""The tasks that compare and judge."""

from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from coldlap.core.change import Change
from coldlap.core.comparison import Comparison
from coldlap.core.result import Run
from coldlap.lab.lab import Lab
from coldlap.orchestrate.notify import notify
from coldlap.orchestrate.running import show_progress_on_page, this_flow_run
from coldlap.orchestrate.session import current_lab
from coldlap.publish.report import comparison_markdown
from coldlap.steps import compare as comparing
from coldlap.steps.judge import judge_run
from coldlap.store.home import Home


@task(task_run_name="compare", cache_policy=NO_CACHE, persist_result=False)
def compare(question: comparing.CompareRequest) -> Comparison:
    """Exports both sides, measures them in pairs, and puts the verdict on the run's page."""
    show_progress_on_page()
    comparison = comparing.compare(current_lab(), Home.open(), question, str(this_flow_run().id))
    create_markdown_artifact(comparison_markdown(comparison), key="comparison")
    return comparison


@task(task_run_name="judge", cache_policy=NO_CACHE, persist_result=False)
def judge(run: Run, lab: Lab) -> list[Change]:
    """Confirms what is suspected in the run's series, and returns the changes that it alerted."""
    return judge_run(lab, Home.open(), run, notify)
