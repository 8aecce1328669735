"""The frame that every experiment runs in: refusals, the quote, resuming and the stored answer."""

import logging
from collections.abc import Sequence
from typing import Any

from coldlap.core.answer import Answer, Measured
from coldlap.core.errors import InputError
from coldlap.core.job import Job, Preview
from coldlap.core.lap import Lap
from coldlap.core.request import BaseRequest
from coldlap.experiments.base import Experiment, Group, Planner, experiment_named, jobs_in
from coldlap.lab.entries import from_parameters
from coldlap.lab.preview import missing_setup, preview
from coldlap.lab.runtimes import require_sources
from coldlap.measure import record
from coldlap.measure.work import Work
from coldlap.store import answers, runs
from coldlap.store.home import Home

log = logging.getLogger(__name__)

AnyExperiment = Experiment[Any, Any]


def checked_plan(experiment: AnyExperiment, planner: Planner, request: BaseRequest) -> list[Group]:
    """Plans a run. All that is wrong with the request is found here, before any work."""
    groups = experiment.plan(planner, request)
    require_sources(planner.lab, planner.home, jobs_in(groups))
    return groups


def preview_of(planner: Planner, groups: Sequence[Group]) -> Preview:
    """What the groups would measure, how long that takes and what it costs."""
    jobs = [job for group in groups for job in _with_laps(group)]
    return preview(planner.lab, planner.home, jobs, bookings_of(groups))


def bookings_of(groups: Sequence[Group]) -> list[Job]:
    """For each lease, a job that has all its laps. A paid pool quotes these."""
    found = []
    for group in groups:
        if jobs := [job for job in _with_laps(group) if not job.skip]:
            laps = sum(job.sampling.min_laps for job in jobs)
            round_laps = len(first.rounds[0]) if (first := group.strategy([], 0)) else 1
            found.append(jobs[0].but(sampling=jobs[0].sampling.exactly(laps), sides=round_laps))
    return found


def _with_laps(group: Group) -> list[Job]:
    """The group's jobs, each with its share of the laps that the strategy asks for."""
    laps = group.usual_laps
    if group.pool.abilities.needs_one_batch and (batch := group.strategy([], 0)):
        laps = sum(map(len, batch.rounds))
    if not laps:
        return list(group.jobs.values())
    share = max(laps // max(sum(not job.skip for job in group.jobs.values()), 1), 1)
    return [job.but(sampling=job.sampling.exactly(share)) for job in group.jobs.values()]


def require_setup(planner: Planner, groups: Sequence[Group]) -> None:
    if missing := missing_setup(planner.lab, planner.home, jobs_in(groups)):
        raise InputError(" ".join(missing))


def carry_out(
    experiment: AnyExperiment, work: Work, request: BaseRequest, groups: Sequence[Group]
) -> Answer:
    """Measures what the run still lacks, and stores the answer. No lap is lost, however it ends."""
    db = work.home.db
    close_abandoned(work.home)
    stored: Answer | None = answers.find_answer(db, experiment.answer, work.run)
    if stored and not answers.measured_in(db, work.run):
        return stored
    with work.going():
        try:
            answer: Answer = experiment.run(work, request, groups).but(id=work.run)
        except BaseException as error:
            if answers.measured_in(db, work.run) and not isinstance(error, InputError):
                if not isinstance(error, Exception):
                    _conclude_early(work.home, work.run)
                log.warning("`coldlap %s --resume %s` goes on with it.", experiment.name, work.run)
            raise
        db.patiently(lambda: _close(work, answer))
    return answer


def close_abandoned(home: Home) -> None:
    """Ends the runs of this machine's dead processes, each with what its laps can give."""
    record.close_abandoned(home)
    for run in runs.abandoned_work(home.db):
        _conclude_early(home, run)
        runs.end_work(home.db, run)


def request_of_run(home: Home, run: str, experiment: AnyExperiment) -> BaseRequest:
    _, parameters = runs.asked_in(home.db, run, experiment.name)
    request: BaseRequest = from_parameters(experiment.request, parameters)
    return request


def _close(work: Work, answer: Answer) -> None:
    db = work.home.db
    with db.write():
        answers.save_answer(db, answer, _laps_of(answers.measured_in(db, work.run)))
        answers.forget_measured(db, work.run)


def _conclude_early(home: Home, run: str) -> None:
    """The laps stay as they are, so that the run can be resumed."""
    try:
        experiment = experiment_named(runs.asked_in(home.db, run)[0])
        request = request_of_run(home, run, experiment)
        measured = answers.measured_in(home.db, run)
        if measured and (answer := experiment.conclude_early(request, measured)):
            answers.save_answer(home.db, answer.but(id=run), _laps_of(measured))
    except Exception as error:  # One run's leftovers must never stop the runs that follow.
        log.debug("The run %s has no answer: %s", run, error)


def _laps_of(measured: Sequence[Measured]) -> list[Lap]:
    return [lap for each in measured for lap in each.all_laps]
