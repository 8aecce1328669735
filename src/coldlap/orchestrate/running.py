"""The frame around a benchmark run, which leaves no job without a result, however it ends."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from coldlap.core.errors import InputError
from coldlap.core.job import Plan, Request
from coldlap.lab.plan import for_run, resolved
from coldlap.lab.preview import skip_without_weights
from coldlap.lab.runtimes import require_sources
from coldlap.lab.schedules import skip_unagreed
from coldlap.measure.record import begin, close_abandoned, give_up, without_skipped
from coldlap.orchestrate.context import (
    current_flow_run,
    is_scheduled,
    pays_for_language_models,
    this_run,
)
from coldlap.orchestrate.environment import PART, lasting_api, run_page
from coldlap.orchestrate.parts import handed_over
from coldlap.orchestrate.session import current_lab
from coldlap.orchestrate.turns import await_turn
from coldlap.steps.prepare import take_plan
from coldlap.store import jobs, runs
from coldlap.store.home import Home
from coldlap.system.machine import this_process

log = logging.getLogger(__name__)


class Work(NamedTuple):
    plan: Plan
    here: Plan
    """The jobs that are still missing and that this machine measures."""


@contextmanager
def running(request: Request, resume: str | None = None) -> Iterator[Work]:
    """Plans, hands the pools of other machines to their workers, and waits for those at the end.

    A flow run that is retried keeps its id, and so resumes.
    """
    home, lab, flow_run = Home.open(), current_lab(), current_flow_run()
    is_part = bool(flow_run and PART in flow_run.tags)
    with this_run(resume) as run:
        if flow_run and flow_run.deployment_id:
            await_turn(flow_run)
            home.await_db()
        if resume and not is_part:
            # Whatever else the form held, only what that run was asked may be filed under it.
            request = runs.request_of(home.db, resume)
        whole = for_run(take_plan(lab, home, request), run, scheduled=is_scheduled())
        if not pays_for_language_models():
            whole = skip_unagreed(lab, whole)
        require_sources(lab, home, whole)
        missing = home.db.patiently(lambda: _begin(home, whole, is_part))
        try:
            with handed_over(missing, is_part) as here:
                able = _with_weights(home, here, None if is_part else whole)
                # Only a runtime's build can tell that it lacks what a job needs.
                yield Work(whole, without_skipped(home, resolved(lab, home, able)))
        except BaseException as error:
            ours = jobs.unfinished(home.db, run=whole.run, process=this_process())
            if isinstance(error, Exception):
                give_up(home, ours, f"The run ended early: {error}")
            else:
                give_up(home, ours, "The run was stopped.", cancelled=True)
            if ours:
                log.warning("`coldlap run --resume %s` measures what is missing.", run)
            raise


def _with_weights(home: Home, here: Plan, whole: Plan | None) -> Plan:
    """Skips the jobs that lack weights. It is an error if the `whole` run has no others."""
    checked = skip_without_weights(home, here, ask_hub=True)
    able = without_skipped(home, checked)
    lacking = {job.id: job.skip for job in checked.jobs if job.skip}
    if whole and lacking and all(job.skip or job.id in lacking for job in whole.jobs):
        raise InputError("\n".join(dict.fromkeys(lacking.values())))
    return able


def _begin(home: Home, whole: Plan, is_part: bool) -> Plan:
    """In one transaction, so that no crash leaves a run with jobs that nobody knows of."""
    api, flow_run = lasting_api(home), current_flow_run()
    with home.db.write():
        close_abandoned(home)
        if not is_part:
            page = run_page(api, flow_run.id) if api and flow_run else None
            runs.save_run(home.db, whole.run, whole.request, page)
        return begin(home, whole)
