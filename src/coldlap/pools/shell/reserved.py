"""A device under lease: stages files, runs the lap script, and leaves the device as it was."""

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
from coldlap.leases.curve import observe, wait_s
from coldlap.leases.hold import with_estimate
from coldlap.leases.readiness import Gauge, gauge_of, next_preferred_c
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
from coldlap.store import devices, leases
from coldlap.store.database import Database
from coldlap.system.clock import now

log = logging.getLogger(__name__)

_MEMORY_PER_PROGRAM_BYTE, _MEMORY_PER_RUNNER = 2.5, 50e6
"""XNNPACK keeps a packed copy of the weights, and the tensors need room too."""
_FILE_LINE = re.compile(r"\d+\.(outputs|etdump) ")
_REMIND_S = 60


class ReservedDevice:
    def __init__(
        self,
        pool: AttachedPool,
        db: Database,
        shell: Shell,
        identity: Identity,
        lease: Lease,
        seen: Sighting,
    ) -> None:
        self.pool, self.lease = pool, lease
        self.device = identity.device.but(id=lease.device)
        self.output: deque[str] = deque(maxlen=20_000)
        """The script's latest lines, for a bug report."""
        self._db, self._shell, self._staging = db, shell, Staging(pool, shell)
        self._seen, self._logged_at = seen, -math.inf
        self._limit_c = self._preferred_c = seen.limit_c or pool.cooldown.limit_c()
        self._available_bytes = identity.available_bytes or 0
        self._architecture = identity.architecture
        self._iteration_ms: dict[str, float] = {}
        self._staged: set[DeviceFile] = set()
        self._batches = ExitStack()
        """Closing this stops a batch that its reader has left unfinished."""

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        self._batches.close()
        return self._batches.enter_context(closing(self._laps(batch)))

    def turns(self, sides: Sequence[Workload]) -> Sequence[Lap] | None:
        sizes = (_MEMORY_PER_PROGRAM_BYTE * side.program.bytes for side in sides)
        fits = sum(size + _MEMORY_PER_RUNNER for size in sizes) < self._available_bytes
        if not fits or not all(runner_of(side).abilities.turns for side in sides):
            return None
        self._batches.close()
        try:
            self._stage(sides)
            return list(self._run(Batch(self.pool, sides, in_turns=True)))
        except KilledError:
            log.warning("%s ran short of memory, so laps go one at a time.", self.device.id)
            self._available_bytes = 0
            return None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Spans the lease. A crash or a wrong output counts only if the files prove intact."""
        try:
            with self._batches:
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
            sized = [
                each.but(iteration_ms=self._iteration_ms.get(each.identity))
                for each in batch[done:]
            ]
            with closing(self._run(Batch(self.pool, sized))) as laps:
                preferred_c = self._preferred_c
                for lap in laps:
                    if self._was_too_short(lap, sized[lap.slot]):
                        break  # It is run again with counts that fill the time.
                    yield lap.but(slot=done)
                    done += 1
                    if self._preferred_c != preferred_c:
                        break  # The other laps start cooler, which takes new settings.

    def _was_too_short(self, lap: Lap, workload: Workload) -> bool:
        """A stock runner takes a count and no time, so its first lap serves to find the count."""
        count, fastest_ms = max(len(lap.samples_ms), self.pool.iterations), min(lap.samples_ms)
        if workload.iteration_ms or lap.check_ms or workload.program.tokenizer or not fastest_ms:
            return False
        if lap.windows or count * fastest_ms >= 500 * self.pool.lap_s:
            return False
        self._iteration_ms[workload.identity] = fastest_ms
        return True

    def _stage(self, workloads: Sequence[Workload]) -> None:
        for built_for in {each.build.architecture for each in workloads} - {None}:
            if self._architecture not in (None, built_for):
                raise DeviceError(
                    f"{self.device.id} is {self._architecture}, and the runtime was built for "
                    f"{built_for}. Give each kind of {self.pool.noun} its own pool."
                )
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
                self._note_reading(event)
            elif event:
                self._learn_from(event[0])  # Laps that took turns share their conditions.
                yield from event
        transcript.close()

    def _note_reading(self, reading: GateReading) -> None:
        (at, gauge, reason), conditions = reading, self._seen.conditions
        if gauge:
            conditions = conditions.but(**{f"{gauge.sensor}_c": gauge.celsius})
        self._store(at.timestamp(), conditions, gauge, reason)
        if reason and self._seen.at - self._logged_at > _REMIND_S:
            waits = with_estimate(reason, self._seen.ready_in_s)
            log.info("%s waits between laps: %s", self.device.id, waits)
            self._logged_at = self._seen.at

    def _store(
        self,
        at: float,
        conditions: Conditions,
        gauge: Gauge | None,
        reason: str | None = None,
        worked_s: float = 0,
    ) -> None:
        """Keeps the device's sighting and cooling curve up to date while nobody else may ask it."""
        cooldown, ready_in_s = self.pool.cooldown, None
        with self._db.write() as connection:
            if gauge:
                reading = Reading(at, gauge.celsius, worked_s)
                history, rest = observe(connection, self.device.id, reading, cooldown.settle_s)
                if not worked_s:
                    ready_in_s = wait_s(history.curve, rest, self._preferred_c, cooldown.poll_s)
            state = "cooling" if reason else "ready"
            self._seen = self._seen.but(
                at=at, conditions=conditions, state=state, reason=reason, ready_in_s=ready_in_s
            )
            devices.save_sightings(connection, self._seen.pool, [self._seen])

    def _learn_from(self, lap: Lap) -> None:
        ended_at = lap.started_at.timestamp() + lap.duration_s
        gauge = gauge_of(lap.after, self.pool.cooldown.sensors)
        self._store(ended_at, lap.after, gauge, worked_s=max(lap.duration_s, 0.01))
        self._preferred_c = next_preferred_c(self._preferred_c, lap, self.pool.cooldown)
        if self.pool.clocks.mode == "locked" and not lap.marks:
            clocks = {f"{name}_khz": khz for name, khz in lap.before.clocks_khz.items()}
            facts = {name: str(each) for name, each in (clocks | lap.before.bus_clocks).items()}
            self.device = self.device.but(fingerprint=self.device.fingerprint | facts)
