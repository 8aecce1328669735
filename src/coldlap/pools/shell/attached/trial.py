"""The laps of `doctor --pool`: a tiny one, then long ones until a frequency holds."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager

from coldlap.core.errors import ColdlapError
from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.words import figure, span
from coldlap.pools.shell.attached.checkup import save_raw
from coldlap.pools.shell.attached.reserved import ReservedDevice
from coldlap.store.home import Home

_LOAD_S = 30
_MOST_ITERATIONS = 5000
_STEP_PERCENT = 15


def try_device(
    reservation: AbstractContextManager[ReservedDevice], device: str, workload: Workload, home: Home
) -> list[Finding]:
    """A list, so that the lease is over before anything is printed."""
    findings, phone = [], None
    try:
        with reservation as phone:
            for finding in _trials(phone, workload):
                findings.append(finding)
    except ColdlapError as error:
        findings.append(Finding(subject=f"{device} lap", status="problem", detail=str(error)))
    if phone:
        raw = save_raw(home, device, "laps", "\n".join([*phone.output, ""]))
        detail = f"For a bug report, the laps' raw output is in {raw}."
        findings.append(Finding(subject=f"{device} output", status="ok", detail=detail))
    return findings


def _trials(phone: ReservedDevice, workload: Workload) -> Iterator[Finding]:
    device, pool = phone.device.id, phone.pool
    phone.pool = pool.but(iterations=3, warmup=1)
    [lap] = phone.laps([workload])
    latency_ms = lap.figures["latency_ms"]
    remarks = [*(f"It was marked: {mark}." for mark in lap.marks), *lap.notes]
    yield Finding(
        subject=f"{device} lap",
        status="warning" if remarks else "ok",
        detail=" ".join([f"A tiny lap ran at {figure(latency_ms)} ms an iteration.", *remarks]),
    )
    if pool.clocks.mode == "locked":
        iterations = min(math.ceil(1000 * _LOAD_S / latency_ms), _MOST_ITERATIONS)
        phone.pool = pool.but(iterations=iterations)
        yield _frequency(phone, workload)


def _frequency(phone: ReservedDevice, workload: Workload) -> Finding:
    subject, asked = f"{phone.device.id} clocks", phone.pool.clocks
    for percent in range(asked.percent, 0, -_STEP_PERCENT):
        phone.pool = phone.pool.but(clocks=asked.but(percent=percent))
        [lap] = phone.laps([workload])
        if not lap.marks and percent == asked.percent:
            return Finding(subject=subject, status="ok", detail=_held(lap))
        if not lap.marks:
            mend = f"The pool's {asked.percent} % does not: set clocks.percent to {percent}."
            return Finding(subject=subject, status="problem", detail=f"{_held(lap)} {mend}")
    detail = f"No frequency holds: {lap.marks[0]}. Cool the phone better, or use 'clocks: fixed'."
    return Finding(subject=subject, status="problem", detail=detail)


def _held(lap: Lap) -> str:
    clocks = " and ".join(str(khz // 1000) for khz in lap.after.clocks_khz.values())
    return f"The lock at {clocks} MHz held under {span(sum(lap.samples_ms) / 1000)} of load."
