"""The laps of `doctor --pool` on one device, and the assumptions that they put to the test."""

import math
from collections.abc import Iterator

from coldlap.core.finding import Finding, assumption
from coldlap.core.lap import Lap
from coldlap.core.words import figure, span
from coldlap.pools.base import Tried, TryLap
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.judge import ABOUT_FIXED_MODE
from coldlap.pools.shell.tags import Tags

_LOAD_S = 30
_MOST_ITERATIONS = 5000
_STEP_PERCENT = 15


def try_device(pool: AttachedPool, device: str, try_lap: TryLap) -> Iterator[Finding]:
    brief = pool.but(iterations=3, warmup=1, lap_s=0, turns_s=0.1)
    first, claim = try_lap(device, brief), f"The runner runs from {pool.home}."
    if first.error:
        yield assumption(f"{device} lap", claim, False, first.error, first.raw, needed=True)
        return
    [lap] = first.laps
    latency_ms = lap.figures["latency_ms"]
    remarks = [*(f"It was marked: {mark}." for mark in lap.marks), *lap.notes]
    detail = " ".join([f"A tiny lap ran at {figure(latency_ms)} ms an iteration.", *remarks])
    finding = assumption(f"{device} lap", claim, True, detail, first.raw)
    yield finding.but(status="warning") if remarks else finding
    yield from _turns(device, try_lap(device, brief, in_turns=True))
    yield from _survival(device, Tags(first.raw))
    if pool.clocks.mode == "fixed":
        yield _fixed_mode(device, lap)
    if pool.clocks.mode == "locked":
        iterations = min(math.ceil(1000 * _LOAD_S / latency_ms), _MOST_ITERATIONS)
        yield _lock(pool.but(iterations=iterations), device, try_lap)
        yield _memory_lock(device, lap)


def _turns(device: str, tried: Tried) -> Iterator[Finding]:
    if tried.laps or tried.error:
        claim = "Two laps can take turns through pipes."
        detail = tried.error or "So `compare` can find small differences."
        yield assumption(f"{device} turns", claim, not tried.error, detail, tried.raw, needed=True)


def _survival(device: str, tags: Tags) -> Iterator[Finding]:
    """Restarting adbd to see would drop every connection to the phone, others' included."""
    if groups := tags.text("cgroup"):
        claim, left = "With root, the lap script leaves adbd's cgroup.", "/pid_" not in groups
        detail = "So it outlives adbd." if left else "If adbd restarts mid-lap, run another job."
        yield assumption(f"{device} cgroup", claim, left, detail)


def _fixed_mode(device: str, lap: Lap) -> Finding:
    doubts = [each for each in (*lap.marks, *lap.notes) if ABOUT_FIXED_MODE in each]
    held = None if any("unproven" in each for each in doubts) else not doubts
    detail = f"They stood at {_in_mhz(lap)} MHz."
    if doubts:
        detail = "Write 'clocks: free' in the pool's file, which begins new series."
    return assumption(
        f"{device} clocks", "The fixed performance mode pins the clocks.", held, detail
    )


def _lock(pool: AttachedPool, device: str, try_lap: TryLap) -> Finding:
    subject, asked = f"{device} clocks", pool.clocks
    claim = f"The clocks can be locked at {asked.percent} %."
    for percent in range(asked.percent, 0, -_STEP_PERCENT):
        tried = try_lap(device, pool.but(clocks=asked.but(percent=percent)))
        if tried.error:
            return assumption(subject, claim, None, tried.error, tried.raw, needed=True)
        [lap] = tried.laps
        if not lap.marks:
            load = span(sum(lap.samples_ms) / 1000)
            detail = f"The lock at {_in_mhz(lap)} MHz held under {load} of load."
            if not (held := percent == asked.percent):
                detail += f" The pool's does not: set clocks.percent to {percent}."
            return assumption(subject, claim, held, detail, tried.raw, needed=True)
    detail = f"No frequency holds: {lap.marks[0]}. Cool it better, or use 'clocks: free'."
    return assumption(subject, claim, False, detail, tried.raw, needed=True)


def _memory_lock(device: str, lap: Lap) -> Finding:
    subject, claim = f"{device} memory", "The memory clocks can be locked."
    if not (clocks := lap.before.bus_clocks):
        detail = "It shows none that coldlap knows. Expect decoding to vary more."
        return assumption(subject, claim, None, detail)
    doubts = [each for each in (*lap.marks, *lap.notes) if "memory clock" in each]
    stood = ", ".join(f"{name} stood at {frequency}" for name, frequency in clocks.items())
    return assumption(subject, claim, not doubts, " ".join(doubts) or f"{stood}.")


def _in_mhz(lap: Lap) -> str:
    return " and ".join(str(khz // 1000) for khz in lap.after.clocks_khz.values())
