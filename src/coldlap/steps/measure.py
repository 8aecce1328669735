"""The reserve, measure and store steps: a job ends in exactly one stored result."""

import logging
import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from typing import Any

from coldlap.core.errors import DeviceError, is_worth_another_try
from coldlap.core.job import Job, Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim
from coldlap.core.program import Program
from coldlap.core.result import Result
from coldlap.pools.base import Driver, Reserved
from coldlap.pools.kinds import driver_for
from coldlap.steps.record import failure, laps_so_far, record, set_aside
from coldlap.store import jobs
from coldlap.store.home import Home
from coldlap.system.clock import now
from coldlap.verdicts.figures import RERUNS, summed_up, wants_more

log = logging.getLogger(__name__)


def measure(home: Home, job: Job, program: Program) -> Result:
    """A fault of the lab is tried again, on another device if there is one."""
    driver = driver_for(job.pool, home)
    claim = Claim(holder=job.title, job=job.id, run=job.run, scheduled=job.scheduled)
    earlier = set_aside(home.db.patiently(lambda: laps_so_far(home, job.id)), "an earlier try")
    causes: list[str] = []
    for tries_left in reversed(range(driver.attempts)):
        attempt = _Attempt(home, job, program)
        try:
            result = attempt.run(driver, claim)
        except Exception as error:  # Not even a bug in a pool may stop the other jobs.
            log.debug("%s failed", job.title, exc_info=True)
            result = failure(attempt.outline, error)
            if tries_left and is_worth_another_try(error):
                log.warning("%s is tried again: %s", job.title, error)
                causes.append(str(error))
                earlier += set_aside(attempt.laps, f"a try on {result.device} that failed")
                claim = claim.avoiding(result.device)
                continue
        break
    if result.status == "failed":
        result = result.but(reasons=tuple(dict.fromkeys([*causes, *result.reasons])))
    else:
        result = result.but(notes=(*result.notes, *(f"An earlier try failed: {c}" for c in causes)))
    # A paid run that is attached to again yields its earlier laps a second time.
    again = {lap.samples_ms for lap in attempt.laps if not driver.extendable}
    laps = (*(lap for lap in earlier if lap.samples_ms not in again), *attempt.laps)
    minutes = home.db.patiently(lambda: driver.device_minutes(job.id))
    if minutes:
        result = result.but(notes=(*result.notes, f"It took {minutes:g} device minutes."))
    return record(home, result.but(laps=laps, ended_at=now(), device_minutes=minutes))


def workload_of(job: Job, program: Program) -> Workload:
    assert job.build, "only a resolved plan can be measured"
    return Workload(program=program, build=job.build, params=job.params)


class _Attempt:
    """One reservation and its laps. `outline` is all that is known so far."""

    def __init__(self, home: Home, job: Job, program: Program) -> None:
        self._home, self._job = home, job
        self._workload = workload_of(job, program)
        self.outline = Result.of(job, "failed", now()).but(program=program)
        self.laps: list[Lap] = []
        self._began_at = 0.0

    def run(self, driver: Driver[Any], claim: Claim) -> Result:
        sampling, asked_at = self._job.sampling, time.monotonic()
        with driver.reserve(claim) as reserved:
            held_at = time.monotonic()
            log.info("Measuring %s", self._job.title)
            try:
                filled = self._fill(reserved, sampling.min_laps, RERUNS if driver.extendable else 0)
                while filled and driver.extendable:
                    more = wants_more(self.laps, sampling, time.monotonic() - self._began_at)
                    filled = more and self._fill(reserved, 1, RERUNS)
            finally:
                self._learn(
                    reserved, waited_s=held_at - asked_at, held_s=time.monotonic() - held_at
                )
        if not self.laps:
            raise DeviceError(f"The pool {self._job.pool.name} ran no lap. See `coldlap doctor`.")
        return summed_up(self.outline, self.laps, sampling)

    def _fill(self, reserved: Reserved, count: int, reruns: int) -> bool:
        """Whether that many unmarked laps were had."""
        for _ in range(1 + reruns):
            with ExitStack() as stack:
                laps = reserved.laps([self._workload] * count)
                if isinstance(laps, Generator):
                    stack.enter_context(closing(laps))
                for lap in laps:
                    self._keep(reserved, lap)
                    count -= not lap.marks
            if count <= 0:
                return True
        return False

    def _keep(self, reserved: Reserved, lap: Lap) -> None:
        self._learn(reserved)
        jobs.add_lap(self._home.db, self.outline, lap, reserved.lease)
        if not self.laps:
            # The budget is for laps, and not for importing the runtime or pushing files.
            self._began_at = time.monotonic() - lap.duration_s
        self.laps.append(lap)
        if lap.marks:
            log.info("A lap of %s is marked: %s", self._job.title, "; ".join(lap.marks))

    def _learn(self, reserved: Reserved, **known: float) -> None:
        self.outline = self.outline.but(device=reserved.device.id, unit=reserved.device, **known)
