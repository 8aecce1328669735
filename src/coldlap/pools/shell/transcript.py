"""Tells a fault of the lab from a fault of the program, and words each.

Turns the output of the lap script into laps, as it arrives or afterwards.
"""

import base64
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from coldlap.core.errors import DeviceError, KilledError, ProgramError
from coldlap.core.lap import Lap
from coldlap.core.words import span
from coldlap.leases.readiness import Gauge
from coldlap.pools.shell.batch import Batch
from coldlap.pools.shell.judge import Evidence, marks_of, notes_of
from coldlap.pools.shell.readings import Tags, read_snapshot
from coldlap.pools.shell.settings import ShellPool
from coldlap.runners.base import Runner, runner_of
from coldlap.runners.log import Timings
from coldlap.system.clock import now

# Linux's numbers on ARM and x86. This machine's can differ: on a Mac, 7 is SIGEMT.
_SIGNAL_NAMES = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT "
    "STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
_SIGNALS = {status: f"SIG{name}" for status, name in enumerate(_SIGNAL_NAMES.split(), start=129)}
_KILLED = 137


class NotReadyError(DeviceError):
    """The device is warm or flat. Its job can move, but the device is not broken."""


def no_root(pool: ShellPool) -> str:
    return f"it grants no root {pool.ways_to_root}, or use a pool without 'root: true'"


def lab_fault(words: list[str], pool: ShellPool) -> DeviceError:
    """What a `fault` line of the script means."""
    cooldown, noun = pool.cooldown, pool.noun
    within = f"within {span(cooldown.max_wait_s)}"
    mend = "Give it more air, or change cooldown in the pool's file."
    match words:
        case ["warm", tenths, limit]:
            return NotReadyError(
                f"The {noun} did not cool {within}: it is at {int(tenths) / 10:.1f} °C "
                f"and the limit is {int(limit) / 10:.1f} °C. {mend}"
            )
        case ["status", status]:
            return NotReadyError(
                f"The {noun} did not cool {within}: its thermal status is {status}. {mend}"
            )
        case ["battery", percent]:
            return NotReadyError(
                f"The {noun}'s battery is at {percent} %, below the pool's minimum of "
                f"{cooldown.min_battery_percent:g} %. Charge it."
            )
        case ["root"]:
            return DeviceError(f"The {noun} is refused: {no_root(pool)}.")
        case ["full"]:
            return DeviceError(
                f"The {noun}'s storage is full or cannot be written. Free some space."
            )
        case ["pipes"]:
            return DeviceError(
                f"The {noun} lets no pipe be opened through /proc, which taking turns needs. "
                "Report this with the archive that `coldlap doctor --pool` writes."
            )
        case ["taken", token]:
            return DeviceError(
                f"The {noun} is running the laps of a later lease ({token}). "
                f"All that share a {noun} must share one store."
            )
    return DeviceError(f"The lap script failed: {' '.join(words)}.")


def exit_fault(
    tags: Tags, slot: int, runner: Runner, cause: str | None, pool: ShellPool
) -> ProgramError:
    """What it means that a runner did not exit with 0."""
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


_PEAK_KB = re.compile(r"\((?:KiB|kbytes)\): ([1-9]\d{0,9})\b")
_STATUS = re.compile(r"timeout|\d{1,3}")
_LONGEST_UPTIME_S, _LONGEST_BATCH_S = 100 * 365 * 86_400, 30 * 86_400
_BELIEVABLE_C = (-100, 200)


class GateReading(NamedTuple):
    """One look that the gate took before a lap."""

    at: datetime
    gauge: Gauge | None
    obstacle: str
    """Why the lap waits: "warm", "status", "battery" or "resting". Empty if it starts."""


class Transcript:
    """Feed it each line. Times count from `clock`, since a device's own date can be wrong."""

    def __init__(self, batch: Batch, clock: Callable[[], datetime]) -> None:
        self._batch, self._clock = batch, clock
        self._tags = Tags()
        self._began_at: datetime | None = None
        self._first_uptime = ""
        self._laps = 0
        self._last_line = ""

    def feed(self, line: str) -> list[Lap] | GateReading:
        """The laps that end with this line, which are several if they took turns."""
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
        if tag == "fault":
            raise lab_fault(self._tags.words(tag), self._batch.pool)
        if tag == "reading":
            uptime, sensor, tenths, obstacle, *_ = (*self._tags.words(tag), "")
            known = [each for each in self._batch.pool.cooldown.sensors if each == sensor]
            gauge = Gauge(known[0], _within(int(tenths) / 10, *_BELIEVABLE_C)) if known else None
            return GateReading(self._time(uptime), gauge, obstacle)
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
        evidence = _evidence(tags, () if self._batch.in_turns else timings.samples_ms)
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
            # A runner that tells its CPU time tells its memory too, and without its libraries'.
            values=(memory if timings.cpu_s is None else {}) | timings.values,
            before=evidence.before.conditions,
            after=evidence.after.conditions,
            marks=marks_of(evidence, pool),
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
                raise exit_fault(tags, slot, runner, runner.cause(log), self._batch.pool)
            return runner.read(log, self._batch.order(slot))
        except ProgramError as error:
            error.slot = slot if self._batch.in_turns else None
            raise


def read_laps(text: str, batch: Batch, started_at: datetime | None = None) -> Iterator[Lap]:
    """Yields the finished laps, and only then raises whatever stopped the others."""
    transcript = Transcript(batch, lambda: started_at or now())
    for line in text.split("\n"):
        if isinstance(laps := transcript.feed(line), list):
            yield from laps
    transcript.close()


def _span_s(first_uptime: str, last_uptime: str) -> float:
    first, last = (
        _within(float(each), 0, _LONGEST_UPTIME_S) for each in (first_uptime, last_uptime)
    )
    return round(_within(last - first, 0, _LONGEST_BATCH_S), 2)


def _within(number: float, least: float, most: float) -> float:
    if not least <= number <= most:
        raise ValueError(f"{number} is not between {least} and {most}")
    return number


def _evidence(tags: Tags, samples_ms: tuple[float, ...]) -> Evidence:
    def targets(tag: str) -> dict[str, int]:
        pairs = (word.partition("=") for word in tags.words(tag))
        return {name: int(frequency) for name, _, frequency in pairs}

    mask = int(tags.text("mask") or "0", 16)
    return Evidence(
        before=read_snapshot(tags, "before"),
        after=read_snapshot(tags, "after"),
        samples_ms=samples_ms,
        targets_khz=targets("targets"),
        cores=frozenset(core for core in range(mask.bit_length()) if mask >> core & 1) or None,
        fixed=tags.text("fixed") == "granted",
        bus_targets=targets("buses"),
    )
