"""The reserve, measure and store steps: a job ends in exactly one stored result."""

import logging

from coldlap.core.job import Job
from coldlap.core.lap import Lap, set_aside
from coldlap.core.lease import Claim
from coldlap.core.program import Program
from coldlap.core.requirement import Requirement
from coldlap.core.result import Result
from coldlap.measure.loop import Measurement
from coldlap.measure.strategies import UntilPrecise
from coldlap.steps.outputs import with_expected_outputs
from coldlap.steps.record import failure, laps_so_far, record
from coldlap.steps.workload import described, remarks_on, workload_of
from coldlap.store.home import Home
from coldlap.store.jobs import update_outline
from coldlap.system.clock import now
from coldlap.verdicts.figures import summed_up
from coldlap.verdicts.requirements import checks_of, least_iterations

log = logging.getLogger(__name__)


def measure(home: Home, job: Job, program: Program) -> Result:
    claim = Claim(holder=job.title, job=job.id, run=job.run, scheduled=job.scheduled)
    earlier = set_aside(home.db.patiently(lambda: laps_so_far(home, job.id)), "an earlier try")
    outline = Result.of(job, "failed", now()).but(program=program)
    measurement = Measurement(home, job.pool, claim, [])
    requirements = list(map(Requirement.parse, job.require))

    def so_far() -> Result:
        unit, held_s, waited_s = measurement.device, measurement.held_s, measurement.waited_s
        return outline.but(device=unit and unit.id, unit=unit, held_s=held_s, waited_s=waited_s)

    try:
        workload = with_expected_outputs(home, job, workload_of(home, job, program))
        outline = described(outline, workload)
        least = least_iterations(each.metric for each in requirements)
        measurement.workloads = [workload.but(least_iterations=least)]
        strategy = UntilPrecise(job.sampling, requirements)
        measurement.run(strategy, lambda _: update_outline(home.db, so_far()))
        result = summed_up(so_far().but(laps=measurement.laps), measurement.laps, job.sampling)
        result = result.but(
            requirements=checks_of(result, requirements), output=measurement.outputs[0]
        )
    except Exception as error:  # Not even a bug in a pool may stop the other jobs.
        log.debug("%s failed", job.title, exc_info=True)
        result = failure(so_far(), error)
    return record(home, _completed(home, result, measurement, earlier))


def _completed(home: Home, result: Result, measurement: Measurement, earlier: list[Lap]) -> Result:
    """With all its laps, what went wrong in earlier tries, and what it cost."""
    causes, reasons, notes = measurement.earlier_errors, result.reasons, list(result.notes)
    if result.status == "failed":
        reasons = tuple(dict.fromkeys([*causes, *reasons]))
    else:
        notes += [f"An earlier try failed: {cause}" for cause in causes]
    notes += remarks_on(result) if result.status == "measured" else ()
    if minutes := home.db.patiently(lambda: measurement.driver.device_minutes(result.id)):
        notes.append(f"It took {minutes:g} device minutes.")
    # A paid run that is attached to again yields its earlier laps a second time.
    again = {lap.samples_ms for lap in measurement.laps if measurement.driver.pool.abilities.paid}
    kept = [lap for lap in earlier if lap.samples_ms not in again]
    laps = (*kept, *measurement.earlier_laps, *measurement.laps)
    return result.but(
        laps=laps, reasons=reasons, notes=notes, ended_at=now(), device_minutes=minutes
    )
