"""A phone under lease: stages files, runs the lap script, and leaves the phone as it was."""

import logging
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Lease
from coldlap.core.pool import Device
from coldlap.core.unit import UnitStatus
from coldlap.leases.readiness import next_preferred_c
from coldlap.pools.adb.phone import Phone
from coldlap.pools.adb.settings import Settings
from coldlap.pools.adb.staging import remove_damaged, stage
from coldlap.pools.adb.watch import Watch
from coldlap.pools.shell.batch import run_command, settings_text, stop_command
from coldlap.pools.shell.files import HOME, PhoneFile, files_for
from coldlap.pools.shell.transcript import Transcript
from coldlap.store import leases
from coldlap.store.database import Database
from coldlap.system.clock import now

log = logging.getLogger(__name__)


class ReservedPhone:
    def __init__(
        self,
        pool: Settings,
        db: Database,
        phone: Phone,
        device: Device,
        lease: Lease,
        status: UnitStatus,
    ) -> None:
        self.pool, self.device, self.lease = pool, device, lease
        self.output: deque[str] = deque(maxlen=20_000)
        """The script's latest lines, for a bug report."""
        self._db, self._phone = db, phone
        self._watch = Watch(db, pool.cooldown, status)
        self._limit_c = self._preferred_c = status.limit_c or pool.cooldown.limit_c()
        self._staged: set[PhoneFile] = set()
        self._batches = ExitStack()

    def laps(self, batch: Sequence[Workload]) -> Iterator[Lap]:
        self.close()
        return self._batches.enter_context(closing(self._laps(batch)))

    def close(self) -> None:
        """Stops a batch that its reader has left unfinished."""
        self._batches.close()

    def _laps(self, batch: Sequence[Workload]) -> Generator[Lap, None, None]:
        with self._db.read() as connection:
            leases.require_live(connection, self.lease)
        files = list(dict.fromkeys(file for each in batch for file in files_for(each)))
        if not self._staged.issuperset(files):
            stage(self._phone, files, self.pool.keep_free_mb * 1e6)
            self._staged = set(files)
        done = 0
        try:
            while done < len(batch):
                with closing(self._run(batch[done:])) as laps:
                    preferred_c = self._preferred_c
                    for lap in laps:
                        yield lap.but(slot=done)
                        done += 1
                        if self._preferred_c != preferred_c:
                            break  # The other laps start cooler, which takes new settings.
        except ProgramError:
            if damaged := remove_damaged(self._phone, files):
                self._staged.clear()
                raise DeviceError(
                    f"{damaged[0].name} was damaged on the phone, and will be pushed again."
                ) from None
            raise

    def _run(self, batch: Sequence[Workload]) -> Generator[Lap, None, None]:
        pool, token = self.pool, self.lease.token
        path = f"{HOME}/settings-{token}"
        text = settings_text(pool, batch, token, self._limit_c, self._preferred_c)
        if failure := self._phone.run(f"rm -f {HOME}/settings-*; cat >{path}", text.encode()):
            raise DeviceError(f"The phone is full or cannot be written: {failure.strip()}")
        silence_s = max(pool.lap_timeout_s, pool.cooldown.poll_s) + pool.call_timeout_s
        transcript = Transcript(pool, batch, now)
        with closing(self._phone.lines(run_command(path), silence_s)) as lines:
            try:
                yield from self._read(lines, transcript)
            except BaseException:
                # Hanging up would do it too, but this returns only once the phone is restored.
                with suppress(DeviceError):
                    self._phone.run(stop_command(token))
                raise

    def _read(self, lines: Iterator[str], transcript: Transcript) -> Iterator[Lap]:
        for line in lines:
            self.output.append(line)
            event = transcript.feed(line)
            if isinstance(event, Lap):
                self._watch.lap(event)
                self._preferred_c = next_preferred_c(self._preferred_c, event, self.pool.cooldown)
                self._note_clocks(event)
                yield event
            elif event:
                self._watch.reading(event, self._preferred_c)
        transcript.close()

    def _note_clocks(self, lap: Lap) -> None:
        if self.pool.clocks.mode == "locked" and not lap.marks:
            clocks = {f"{name}_khz": str(khz) for name, khz in lap.before.clocks_khz.items()}
            self.device = self.device.but(fingerprint=self.device.fingerprint | clocks)
