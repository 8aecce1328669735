"""Keeps the store and the log up to date about a device while its laps run.

A device under lease: stages files, runs the lap script, and leaves the device as it was.
"""

import logging
import math
import re
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

from coldlap.core.device import Reading, Sighting
from coldlap.core.errors import DeviceError, KilledError, ProgramError
from coldlap.core.job import Workload
from coldlap.core.lap import Conditions, Lap
from coldlap.core.lease import Lease
from coldlap.core.words import span
from coldlap.leases.curve import observe, wait_s
from coldlap.leases.readiness import Cooldown, gauge_of, next_preferred_c
from coldlap.pools.shell.batch import (
    Batch,
    DeviceFile,
    files_for,
    run_command,
    settings_text,
    stop_command,
)
from coldlap.pools.shell.readings import Identity
from coldlap.pools.shell.settings import AttachedPool
from coldlap.pools.shell.staging import Staging
from coldlap.pools.shell.transcript import GateReading, Transcript
from coldlap.pools.shell.transport import Shell
from coldlap.runners.base import runner_of
from coldlap.store import devices as units
from coldlap.store import leases
from coldlap.store.database import Database
from coldlap.system.clock import now

log = logging.getLogger(__name__)

_REMIND_S = 60


class Watch:
    def __init__(self, db: Database, cooldown: Cooldown, status: Sighting) -> None:
        self._db, self._cooldown, self._status = db, cooldown, status
        self._said_at = -math.inf

    def reading(self, seen: GateReading, limit_c: float) -> None:
        at, ready_in_s = seen.at.timestamp(), None
        with self._db.write() as connection:
            conditions = self._status.conditions
            if seen.gauge:
                reading = Reading(at, seen.gauge.celsius)
                unit, rest = observe(connection, self._status.id, reading, self._cooldown.settle_s)
                ready_in_s = wait_s(unit.curve, rest, limit_c, self._cooldown.poll_s)
                conditions = conditions.but(**{f"{seen.gauge.sensor}_c": reading.celsius})
            reason = _reason(seen, limit_c)
            self._note(at, conditions, reason, ready_in_s)
            units.save_statuses(connection, self._status.pool, [self._status])
        if reason and at - self._said_at > _REMIND_S:
            estimate = f", ready in about {span(ready_in_s)}" if ready_in_s else ""
            log.info("%s waits between laps: %s%s", self._status.id, reason, estimate)
            self._said_at = at

    def lap(self, lap: Lap) -> None:
        at = lap.started_at.timestamp() + lap.duration_s
        self._note(at, lap.after, None, None)
        with self._db.write() as connection:
            if gauge := gauge_of(lap.after, self._cooldown.sensors):
                reading = Reading(at, gauge.celsius, worked_s=max(lap.duration_s, 0.01))
                observe(connection, self._status.id, reading, self._cooldown.settle_s)
            units.save_statuses(connection, self._status.pool, [self._status])

    def _note(
        self, at: float, conditions: Conditions, reason: str | None, ready_in_s: float | None
    ) -> None:
        self._status = self._status.but(
            at=at,
            conditions=conditions,
            state="cooling" if reason else "ready",
            reason=reason,
            ready_in_s=ready_in_s,
        )


def _reason(seen: GateReading, limit_c: float) -> str | None:
    if seen.obstacle == "warm" and seen.gauge:
        sensor, celsius = seen.gauge
        return f"its {sensor} is at {celsius:.1f} °C, above {limit_c:.1f} °C"
    return {
        "battery": "its battery is low, and charging",
        "status": "its thermal status is raised",
        "resting": "it has no sensor, so it rests for a fixed time",
    }.get(seen.obstacle)


_MEMORY_PER_PROGRAM_BYTE, _MEMORY_PER_RUNNER = 2.5, 50e6
"""XNNPACK keeps a packed copy of the weights, and the tensors need room too."""
_FILE_LINE = re.compile(r"\d+\.(outputs|etdump) ")


class ReservedDevice:
    def __init__(
        self,
        pool: AttachedPool,
        db: Database,
        shell: Shell,
        identity: Identity,
        lease: Lease,
        status: Sighting,
    ) -> None:
        self.pool, self.lease = pool, lease
        self.device = identity.device.but(id=lease.device)
        self.output: deque[str] = deque(maxlen=20_000)
        """The script's latest lines, for a bug report."""
        self._db, self._shell = db, shell
        self._staging, self._watch = Staging(pool, shell), Watch(db, pool.cooldown, status)
        self._limit_c = self._preferred_c = status.limit_c or pool.cooldown.limit_c()
        self._available_bytes = identity.available_bytes or 0
        self._staged: set[DeviceFile] = set()
        self._batches = ExitStack()

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        self.close()
        return self._batches.enter_context(closing(self._laps(batch)))

    def turns(self, sides: Sequence[Workload]) -> Sequence[Lap] | None:
        sizes = (_MEMORY_PER_PROGRAM_BYTE * side.program.bytes for side in sides)
        fits = sum(size + _MEMORY_PER_RUNNER for size in sizes) < self._available_bytes
        if not fits or not all(runner_of(side).abilities.turns for side in sides):
            return None
        self.close()
        try:
            self._stage(sides)
            return list(self._run(Batch(self.pool, sides, in_turns=True)))
        except KilledError:
            log.warning("%s ran short of memory, so laps go one at a time.", self.device.id)
            self._available_bytes = 0
            return None

    def close(self) -> None:
        """Stops a batch that its reader has left unfinished."""
        self._batches.close()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Spans the lease. A crash or a wrong output counts only if the files prove intact."""
        try:
            with closing(self):
                yield
        except ProgramError:
            if damaged := self._staging.remove_damaged(self._staged):
                raise DeviceError(
                    f"{damaged[0].name} was damaged on the {self.pool.noun}, "
                    "and will be pushed again."
                ) from None
            raise

    def _laps(self, batch: Sequence[Workload]) -> Generator[Lap, None, None]:
        done = 0
        self._stage(batch)
        while done < len(batch):
            with closing(self._run(Batch(self.pool, batch[done:]))) as laps:
                preferred_c = self._preferred_c
                for lap in laps:
                    yield lap.but(slot=done)
                    done += 1
                    if self._preferred_c != preferred_c:
                        break  # The other laps start cooler, which takes new settings.

    def _stage(self, workloads: Sequence[Workload]) -> None:
        with self._db.read() as connection:
            leases.require_live(connection, self.lease)
        system = self.pool.system
        files = list(dict.fromkeys(file for each in workloads for file in files_for(system, each)))
        if not self._staged.issuperset(files):
            self._staging.stage(files)
            self._staged = set(files)

    def _run(self, batch: Batch) -> Generator[Lap, None, None]:
        pool, token = self.pool, self.lease.token
        name = f"settings-{token}"
        text = settings_text(batch, token, self._limit_c, self._preferred_c)
        write = f"cd {pool.home} && rm -f settings-* && cat >{name}"
        if failure := self._shell.run(write, text.encode()):
            raise DeviceError(f"The {pool.noun} is full or cannot be written: {failure.strip()}")
        silence_s = max(pool.lap_timeout_s, pool.cooldown.poll_s) + pool.call_timeout_s
        with closing(self._shell.lines(run_command(pool, name), silence_s)) as lines:
            try:
                yield from self._read(lines, Transcript(batch, now))
            except BaseException:
                # Hanging up would do it too, but this returns only once the device is restored.
                with suppress(DeviceError):
                    self._shell.run(stop_command(pool, token))
                raise

    def _read(self, lines: Iterator[str], transcript: Transcript) -> Iterator[Lap]:
        for line in lines:
            if not _FILE_LINE.match(line):
                self.output.append(line[:2000])
            event = transcript.feed(line)
            if isinstance(event, GateReading):
                self._watch.reading(event, self._preferred_c)
            elif event:
                self._learn_from(event[0])  # Laps that took turns share their conditions.
                yield from event
        transcript.close()

    def _learn_from(self, lap: Lap) -> None:
        self._watch.lap(lap)
        self._preferred_c = next_preferred_c(self._preferred_c, lap, self.pool.cooldown)
        if self.pool.clocks.mode == "locked" and not lap.marks:
            clocks = {f"{name}_khz": khz for name, khz in lap.before.clocks_khz.items()}
            facts = {name: str(each) for name, each in (clocks | lap.before.bus_clocks).items()}
            self.device = self.device.but(fingerprint=self.device.fingerprint | facts)
