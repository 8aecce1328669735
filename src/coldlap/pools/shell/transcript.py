"""Turns the lap script's output into laps, or into the fault of the lab or of the program."""

import base64
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from coldlap.core.errors import DeviceError, KilledError, ProgramError
from coldlap.core.lap import Lap
from coldlap.core.words import span
from coldlap.leases.readiness import Gauge, low_battery, raised_status, too_warm
from coldlap.pools.shell.batch import Batch
from coldlap.pools.shell.judge import marks_at_start, marks_of, notes_of, read_evidence
from coldlap.pools.shell.readings import Tags
from coldlap.pools.shell.settings import ShellPool
from coldlap.runners.base import Runner, runner_of
from coldlap.runners.log import Timings
from coldlap.system.clock import now

_PEAK_KB = re.compile(r"\((?:KiB|kbytes)\): ([1-9]\d{0,9})\b")
_STATUS = re.compile(r"timeout|\d{1,3}")
_LONGEST_UPTIME_S, _LONGEST_BATCH_S = 100 * 365 * 86_400, 30 * 86_400
_BELIEVABLE_C = (-100, 200)
# Linux's numbers on ARM and x86. This machine's can differ: on a Mac, 7 is SIGEMT.
_SIGNAL_NAMES = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT "
    "STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
_SIGNALS = {status: f"SIG{name}" for status, name in enumerate(_SIGNAL_NAMES.split(), start=129)}
_KILLED = 137


class NotReadyError(DeviceError):
    """The device is warm or flat. Its job can move, but the device is not broken."""


class GateReading(NamedTuple):
    """One look that the gate took before a lap."""

    at: datetime
    gauge: Gauge | None
    reason: str | None
    """Why the lap waits. None if it starts."""


def read_laps(text: str, batch: Batch, started_at: datetime | None = None) -> Iterator[Lap]:
    """Yields the finished laps, and only then raises whatever stopped the others."""
    transcript = Transcript(batch, lambda: started_at or now())
    for line in text.split("\n"):
        if isinstance(laps := transcript.feed(line), list):
            yield from laps
    transcript.close()


class Transcript:
    """Reads the output line by line. Times count from `clock`, as a device's date can be wrong."""

    def __init__(self, batch: Batch, clock: Callable[[], datetime]) -> None:
        self._batch, self._clock = batch, clock
        self._tags = Tags()
        self._began_at: datetime | None = None
        self._first_uptime = ""
        self._gauge: Gauge | None = None
        self._laps = 0
        self._last_line = ""

    def feed(self, line: str) -> list[Lap] | GateReading:
        """Returns the gate's reading in this line, or else the laps that end with it."""
        tag = self._tags.add(line)
        self._last_line = line.strip() or self._last_line
        try:
            return self._after(tag)
        except (ValueError, LookupError, ArithmeticError) as error:
            noun = self._batch.pool.noun
            raise DeviceError(f"The {noun}'s output is damaged near {line[:80]!r}.") from error

    def close(self) -> None:
        """Raises unless every lap has been read."""
        if self._laps < (count := len(self._batch.workloads)):
            last = f" Its last line was {self._last_line[:200]!r}." if self._last_line else ""
            raise DeviceError(f"The lap script stopped after {self._laps} of {count} laps.{last}")

    def _after(self, tag: str) -> list[Lap] | GateReading:
        pool = self._batch.pool
        if tag == "fault":
            raise _lab_fault(self._tags.words(tag), self._gauge, pool)
        if tag == "reading":
            uptime, sensor, tenths, *obstacle = self._tags.words(tag)
            known = [each for each in pool.cooldown.sensors if each == sensor.removesuffix("!")]
            celsius = _within(int(tenths) / 10, *_BELIEVABLE_C)
            gauge = Gauge(known[0], celsius, sensor.endswith("!")) if known else None
            self._gauge = gauge
            return GateReading(self._time(uptime), gauge, _gate_reason(obstacle, gauge, pool))
        if tag != "end":
            return []
        tags, self._tags = self._tags, Tags()
        laps = [self._lap(tags, int(slot)) for slot in tags.words("failed") or tags.words("lap")]
        self._laps += len(laps)
        return laps

    def _time(self, uptime: str) -> datetime:
        self._first_uptime = self._first_uptime or uptime
        elapsed = timedelta(seconds=_span_s(self._first_uptime, uptime))
        self._began_at = self._began_at or self._clock()
        return self._began_at + elapsed

    def _lap(self, tags: Tags, slot: int) -> Lap:
        pool, timings = self._batch.pool, self._timings(tags, slot)
        for ms in (*timings.samples_ms, *timings.warmup_ms, *timings.queued_ms):
            _within(ms / 1000, 0, _LONGEST_BATCH_S)
        for figure in timings.values.values():
            _within(figure, 0, 1000 * _LONGEST_BATCH_S)
        # In turns a drift touches both sides alike, so it spoils nothing.
        evidence = read_evidence(tags, () if self._batch.in_turns else timings.samples_ms)
        peak = _PEAK_KB.search(tags.text(f"{slot}.usage"))
        memory = {"peak_memory_mb": int(peak[1]) * 1024 / 1e6} if peak else {}
        readings = tags.rows("reading")
        return Lap(
            slot=slot,
            started_at=self._time(tags.text("began")),
            duration_s=_span_s(tags.text("began"), tags.text("ended")),
            waited_s=_span_s(readings[0][0], readings[-1][0]),
            samples_ms=timings.samples_ms,
            warmup_ms=timings.warmup_ms,
            queued_ms=timings.queued_ms,
            windows=timings.windows,
            check_ms=timings.check_ms,
            queued_share=timings.queued_share,
            # A runner that tells its CPU time tells its memory too, and without its libraries'.
            values=(memory if timings.cpu_s is None else {}) | timings.values,
            before=evidence.before.conditions,
            after=evidence.after.conditions,
            marks=marks_at_start(evidence) if timings.windows else marks_of(evidence, pool),
            notes=(*timings.notes, *notes_of(evidence, pool)),
            outputs=base64.b64decode(tags.text(f"{slot}.outputs")) or None,
            etdump=base64.b64decode(tags.text(f"{slot}.etdump")) or None,
        )

    def _timings(self, tags: Tags, slot: int) -> Timings:
        if not _STATUS.fullmatch(tags.text(f"{slot}.status")):
            raise ValueError("a runner has no exit status")
        runner = runner_of(self._batch.workloads[slot])
        log = f"{tags.text(f'{slot}.output')}\n{tags.text(f'{slot}.logcat')}"
        try:
            if tags.text(f"{slot}.status") != "0":
                raise _exit_fault(tags, slot, runner, runner.cause(log), self._batch.pool)
            return runner.read(log, self._batch.order(slot))
        except ProgramError as error:
            error.slot = slot if self._batch.in_turns else None
            raise


def _gate_reason(words: list[str], gauge: Gauge | None, pool: ShellPool) -> str | None:
    """Words an `obstacle` of `gate.sh`."""
    match words:
        case ["warm", _, limit_tenths] if gauge:
            return too_warm(gauge, int(limit_tenths) / 10)
        case ["status", status]:
            return raised_status(int(status))
        case ["battery", percent]:
            return low_battery(int(percent), pool.cooldown)
        case ["resting"]:
            return "it has no sensor, so it rests for a fixed time"
    return None


def _lab_fault(words: list[str], gauge: Gauge | None, pool: ShellPool) -> DeviceError:
    """Returns the error that a `fault` line of the script stands for."""
    subject, reason = f"The {pool.noun}", _gate_reason(words, gauge, pool)
    match words:
        case ["battery", _]:
            return NotReadyError(f"{subject} can start no lap: {reason}. Charge it.")
        case _ if reason:
            return NotReadyError(
                f"{subject} did not cool within {span(pool.cooldown.max_wait_s)}: {reason}. "
                "Give it more air, or change cooldown in the pool's file."
            )
        case ["root"]:
            return DeviceError(f"{subject} is refused: {pool.without_root}.")
        case ["full"]:
            return DeviceError(
                f"{subject}'s storage is full or cannot be written. Free some space."
            )
        case ["pipes"]:
            return DeviceError(
                f"{subject} lets no pipe be opened through /proc, which taking turns needs. "
                "Report this with the archive that `coldlap doctor --pool` writes."
            )
        case ["taken", token]:
            return DeviceError(
                f"{subject} is running the laps of a later lease ({token}). "
                f"All that share a {pool.noun} must share one store."
            )
    return DeviceError(f"The lap script failed: {' '.join(words)}.")


def _exit_fault(
    tags: Tags, slot: int, runner: Runner, cause: str | None, pool: ShellPool
) -> ProgramError:
    """Returns the error for a runner that did not exit with 0."""
    status, name = tags.text(f"{slot}.status"), runner.executable or runner.name
    if not status.isdecimal():
        return ProgramError(
            f"{name} did not end within {span(pool.lap_timeout_s)}. "
            "Raise lap_timeout_s or lower iterations in the pool's file."
        )
    if int(status) == _KILLED:
        seen = "Kill" in tags.text(f"{slot}.killer")
        why = "as the low-memory killer was at work" if seen else "most likely for want of memory"
        return KilledError(
            f"{name} was killed, {why}. Use a smaller program, or a {pool.noun} with more memory."
        )
    signal = _SIGNALS.get(int(status))
    ending = f"crashed with {signal}" if signal else f"exited with status {status}"
    cause = cause or tags.text(f"{slot}.output").strip().rpartition("\n")[2][:300]
    return ProgramError(f"{name} {ending}: {cause or 'it logged no cause'}")


def _span_s(first_uptime: str, last_uptime: str) -> float:
    first, last = (
        _within(float(each), 0, _LONGEST_UPTIME_S) for each in (first_uptime, last_uptime)
    )
    return round(_within(last - first, 0, _LONGEST_BATCH_S), 2)


def _within(number: float, least: float, most: float) -> float:
    if not least <= number <= most:
        raise ValueError(f"{number} is not between {least} and {most}")
    return number
