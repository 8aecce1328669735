"""The one loop that reserves a device, takes laps, stores each, and tries again."""

import logging
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from itertools import chain

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from coldlap.core.errors import (
    AbsentError,
    DeviceError,
    KilledError,
    ProgramError,
    is_worth_another_try,
)
from coldlap.core.inputs import OutputCheck
from coldlap.core.job import Workload
from coldlap.core.lap import Lap, set_aside
from coldlap.core.lease import Claim
from coldlap.core.pool import Device, Pool
from coldlap.core.words import counted
from coldlap.inputs.outputs import check_outputs
from coldlap.judge import speed
from coldlap.measure.strategies import Batch, Strategy
from coldlap.pools.base import Reserved, TakesTurns
from coldlap.pools.kinds import driver_for
from coldlap.store import devices, jobs
from coldlap.store.home import Home
from coldlap.system.clock import pause

log = logging.getLogger(__name__)

_PROGRESS_S = 10


class Measurement:
    """The laps of some workloads on one device. Its attributes also hold after `run` has raised.

    Laps are stored as they end, under the claim's `job` if it has one. Whoever opened that job
    closes it, and so moves them into a result or an answer.
    """

    def __init__(self, home: Home, pool: Pool, claim: Claim, workloads: Sequence[Workload]) -> None:
        self._home, self._pool, self._claim = home, pool, claim
        self.driver = driver_for(pool, home)
        self.workloads = list(workloads)
        self.device: Device | None = None
        self.batches: list[list[Lap]] = []
        self.earlier_laps: list[Lap] = []
        """Those of tries that failed, each marked so."""
        self.outputs: dict[int, OutputCheck] = {}
        """By the index of the workload."""
        self.earlier_errors: list[str] = []
        self.waited_s: float | None = None
        self.held_s: float | None = None
        self.spent_s = 0.0
        """From the first lap on, so without importing a runtime or copying files."""
        # A busy device slows many threads more than few, so turns would not cancel that out.
        self.takes_turns = pool.abilities.turns and len(set(map(_threads_of, workloads))) < 2
        self._began_at: float | None = None
        self._always_killed = True

    @property
    def laps(self) -> list[Lap]:
        return list(chain(*self.batches))

    def run(self, strategy: Strategy, on_lap: Callable[[], object] = lambda: None) -> Device:
        """When the lab is at fault it starts afresh, on another device if there is one.

        `on_lap` is called as each lap is stored, and may raise. A `ProgramError` has the index of
        the workload that failed as its `slot`.
        """
        retrying = Retrying(
            retry=retry_if_exception(_is_worth_a_try_at_once),
            stop=stop_after_attempt(self.driver.attempts),
            before_sleep=self._start_afresh,
            reraise=True,
        )
        try:
            return retrying(self._try, strategy, on_lap)
        except KilledError as error:
            if self._always_killed:
                raise
            raise DeviceError(
                f"{error} Other tries were not killed, so the program may still fit in memory."
            ) from error

    def _try(self, strategy: Strategy, on_lap: Callable[[], object]) -> Device:
        asked_at = time.monotonic()
        with self.driver.reserve(self._claim) as reserved:
            held_at = told_at = time.monotonic()
            log.info("Measuring %s", self._claim.holder)
            try:
                while batch := strategy(self.batches, self.spent_s):
                    pause()
                    self._take(reserved, batch, on_lap)
                    if not self._pool.abilities.more_laps:
                        break
                    if time.monotonic() - told_at > _PROGRESS_S:
                        told_at = time.monotonic()
                        log.info("%s: %s", self._claim.holder, counted(len(self.laps), "lap"))
            finally:
                self.device = reserved.device
                self.waited_s, self.held_s = held_at - asked_at, time.monotonic() - held_at
        return reserved.device

    def _take(self, reserved: Reserved, batch: Batch, on_lap: Callable[[], object]) -> None:
        first = 1 + max((lap.round for lap in self.laps), default=-1)
        slots = [(at, side) for at, sides in enumerate(batch.rounds, first) for side in sides]
        self.batches.append(taken := [])
        try:
            with closing(self._laps(reserved, batch)) as laps:
                for lap in laps:
                    taken.append(lap := self._store(reserved, lap, *slots[lap.slot]))
                    on_lap()
                    self._check_outputs(lap)
        except ProgramError as error:
            slot = len({lap.slot for lap in taken}) if error.slot is None else error.slot
            error.slot = slots[min(slot, len(slots) - 1)][1]
            raise
        if not taken:
            raise DeviceError(f"The pool {self._pool.name} ran no lap. See `coldlap doctor`.")

    def _laps(self, reserved: Reserved, batch: Batch) -> Generator[Lap, None, None]:
        cores = max(map(_threads_of, self.workloads)) if self.workloads[1:] else 0
        each_side = [each.but(cluster_cores=cores) for each in self.workloads]
        workloads = [each_side[side] for sides in batch.rounds for side in sides]
        if batch.in_turns and self.takes_turns and isinstance(reserved, TakesTurns):
            if laps := reserved.turns(workloads):
                # With more threads, the wait of one of them does not say what the others lost.
                for slot, lap in enumerate(laps):
                    lap = lap.but(slot=slot, queued_ms=lap.queued_ms if cores == 1 else ())
                    yield self._checked(reserved.device, lap, workloads[slot], in_turns=True)
                return
            self.takes_turns = False
        alone = reserved.laps(workloads)
        with closing(alone) if isinstance(alone, Generator) else nullcontext():
            for lap in alone:
                yield self._checked(reserved.device, lap, workloads[lap.slot], in_turns=False)

    def _checked(self, device: Device, lap: Lap, workload: Workload, *, in_turns: bool) -> Lap:
        """Holds the lap against its device's usual speed. Only a lap on its own is marked."""
        if not lap.check_ms:
            return lap
        setting = f"{self._pool.clock_setting} clocks, {counted(_threads_of(workload), 'thread')}"
        rules = speed.Rules(self._pool.sampling.max_slowdown, setting, device)
        with self._home.db.write() as connection:
            past = devices.history(connection, device.id)
            if in_turns:
                return speed.noted(lap, past.speeds, rules)
            lap, speeds = speed.judged(lap, past.speeds, rules)
            devices.save_history(connection, past.but(speeds=speeds))
        return lap

    def _store(self, reserved: Reserved, lap: Lap, round_number: int, side: int) -> Lap:
        workload, self.device = self.workloads[side], reserved.device
        size = {"size_mb": workload.program.bytes / 1e6}
        lap = lap.but(round=round_number, side=side, values=lap.values | size)
        jobs.add_lap(self._home.db, self._claim.job, lap, reserved.lease)
        self._began_at = self._began_at or time.monotonic() - lap.duration_s
        self.spent_s = time.monotonic() - self._began_at
        if lap.marks and not any(each.marks for each in self.laps[-1:]):
            log.info("A lap of %s is marked: %s", self._claim.holder, "; ".join(lap.marks))
        return lap

    def _check_outputs(self, lap: Lap) -> None:
        """Those of each side's first lap on this device."""
        if lap.side not in self.outputs:
            try:
                self.outputs[lap.side] = check_outputs(
                    self.workloads[lap.side].expected, lap.outputs
                )
            except ProgramError as error:
                error.slot = lap.slot
                raise

    def _start_afresh(self, state: RetryCallState) -> None:
        error = state.outcome and state.outcome.exception()
        self._always_killed &= isinstance(error, KilledError)
        log.warning("%s is tried again: %s", self._claim.holder, error)
        device = self.device.id if self.device else None
        self.earlier_errors.append(str(error))
        self.earlier_laps += set_aside(self.laps, f"a try on {device} that failed")
        self._claim = self._claim.avoiding(device)
        self.batches, self.device, self.spent_s, self._began_at = [], None, 0, None
        self.outputs = {}


def _threads_of(workload: Workload) -> int:
    return int(workload.params.get("threads", 0))


def _is_worth_a_try_at_once(error: BaseException) -> bool:
    return is_worth_another_try(error) and not isinstance(error, AbsentError)
