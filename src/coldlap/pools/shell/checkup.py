"""What `doctor --pool` finds out about one device: first by asking it, and then by running laps."""

import math
from collections.abc import Iterator

from coldlap.core.device import DeviceState
from coldlap.core.errors import DeviceError
from coldlap.core.finding import Finding, assumption
from coldlap.core.lap import CONDITIONS, Conditions
from coldlap.core.words import figure, megabytes, span
from coldlap.leases.readiness import gauge_of
from coldlap.pools.base import Tried, TryLap
from coldlap.pools.shell.judge import Evidence, read_evidence
from coldlap.pools.shell.readings import Snapshot, Tags, read_snapshot
from coldlap.pools.shell.settings import AttachedPool
from coldlap.pools.shell.staging import Staging
from coldlap.pools.shell.transport import Shell

TRIED = ("ready", "set_aside")
"""The states in which the doctor runs laps. A device that passes them is back in service."""
_LOAD_S = 30
_MOST_ITERATIONS = 5000
_STEP_PERCENT = 15


def check_device(pool: AttachedPool, shell: Shell, seen: DeviceState) -> Iterator[Finding]:
    """Checks a device without leasing it."""
    if seen.state == "leased":
        detail = f"It is held by {seen.holder}, so it was not checked. Check again later."
        yield Finding(subject=seen.id, status="warning", detail=detail)
    elif seen.state == "unavailable":
        yield Finding(subject=seen.id, status="problem", detail=f"Unusable: {seen.reason}.")
    else:
        try:
            yield from _check_usable(pool, shell, seen)
        except DeviceError as error:
            yield Finding(subject=seen.id, status="problem", detail=str(error))


def _check_usable(pool: AttachedPool, shell: Shell, seen: DeviceState) -> Iterator[Finding]:
    identity = shell.identify(try_root=pool.root)
    device = identity.device
    about = f"{device.product}, {device.os}{', simulated' * device.simulated}."
    if seen.state == "ready":
        yield Finding(subject=seen.id, status="ok", detail=about)
    else:
        step = "A successful lap will clear that" if seen.state in TRIED else "Check again later"
        detail = f"{about} But {seen.reason}. {step}."
        yield Finding(subject=seen.id, status="warning", detail=detail)
    if identity.root:
        yield Finding(subject=f"{seen.id} root", status="ok", detail=f"By `{identity.root}`.")
    elif pool.root:
        detail = "It has no su, but its build allows `adb root`, which each lease will try."
        yield Finding(subject=f"{seen.id} root", status="ok", detail=detail)
    raw = shell.look()
    snapshot = read_snapshot(Tags(raw), "now")
    yield _sensors(f"{seen.id} sensors", snapshot.conditions, pool, raw)
    yield _frequencies(f"{seen.id} cpufreq", snapshot)
    yield from shell.assumptions(seen.id)
    free_bytes = Staging(pool, shell).storage().free_bytes
    enough = free_bytes > pool.keep_free_mb * 1e6
    yield Finding(
        subject=f"{seen.id} storage",
        status="ok" if enough else "warning",
        detail=f"{megabytes(free_bytes)} free.{'' if enough else ' Free some space on it.'}",
    )


def _sensors(subject: str, conditions: Conditions, pool: AttachedPool, raw: str) -> Finding:
    best, *_ = sensors = pool.cooldown.sensors
    fields = [f"{each}_c" for each in sensors]
    if has_battery := "battery" in sensors:
        fields += ["thermal_status", "battery_percent"]
    detail = f"It reads: {', '.join(_reading(conditions, field) for field in fields)}."
    if (gauge := gauge_of(conditions, sensors)) is None:
        rest_s = pool.cooldown.blind_rest_s
        detail += f" Rests will be timed ({rest_s:g} s). See that cooldown.blind_rest_s is enough."
    elif gauge.overrules_skin:
        detail += " The battery is far warmer than the skin, so the skin's sensor may be stuck."
    elif gauge.sensor != best:
        detail += " Cooling will go by the battery, which lags. Consider a lower cooldown.max_c."
    if frozen := has_battery and conditions.battery_percent is None:
        detail += " If `dumpsys battery` says UPDATES STOPPED, run `dumpsys battery reset`."
    held = gauge is not None and gauge.sensor == best and not frozen
    return assumption(subject, "Its sensors can be read without root.", held, detail, raw)


def _reading(conditions: Conditions, field: str) -> str:
    value, label, unit = getattr(conditions, field), CONDITIONS[field].label, CONDITIONS[field].unit
    if value is None:
        return f"{label} unknown"
    return f"{label} {value:.{1 if unit == '°C' else 0}f} {unit}".strip()


def _frequencies(subject: str, snapshot: Snapshot) -> Finding:
    clusters = snapshot.clusters.values()
    held = bool(clusters) and all(each.now_khz and each.max_khz for each in clusters)
    detail = "Throttling will show only as drift. Keep the device well below its limits."
    if held:
        detail = f"It shows {', '.join(snapshot.clusters)}."
    return assumption(subject, "Its clocks can be read without root.", held, detail)


def try_device(pool: AttachedPool, device: str, try_lap: TryLap) -> Iterator[Finding]:
    """Runs a few small laps, to test what coldlap assumes about the device."""
    brief = pool.but(iterations=3, warmup=1, lap_s=0, turns_s=0.1)
    first, claim = try_lap(device, brief), f"The runner runs from {pool.home}."
    if first.error:
        yield assumption(f"{device} lap", claim, False, first.error, first.raw, needed=True)
        return
    [lap], tags = first.laps, Tags(first.raw)
    latency_ms = lap.figures["latency_ms"]
    remarks = [*(f"It was marked: {mark}." for mark in lap.marks), *lap.notes]
    detail = " ".join([f"A tiny lap ran at {figure(latency_ms)} ms an iteration.", *remarks])
    finding = assumption(f"{device} lap", claim, True, detail, first.raw)
    yield finding.but(status="warning") if remarks else finding
    yield from _turns(device, try_lap(device, brief, in_turns=True))
    yield from _survival(device, tags)
    if pool.clocks.mode == "fixed":
        yield _fixed_mode(device, read_evidence(tags))
    if pool.clocks.mode == "locked":
        iterations = min(math.ceil(1000 * _LOAD_S / latency_ms), _MOST_ITERATIONS)
        yield _lock(pool.but(iterations=iterations, lap_s=0), device, try_lap)
        yield _memory_lock(device, read_evidence(tags))


def _turns(device: str, tried: Tried) -> Iterator[Finding]:
    if tried.laps or tried.error:
        claim = "Two laps can take turns through pipes."
        detail = tried.error or "That lets `compare` find small differences."
        yield assumption(f"{device} turns", claim, not tried.error, detail, tried.raw, needed=True)


def _survival(device: str, tags: Tags) -> Iterator[Finding]:
    """Judges by the script's cgroup, since restarting adbd would drop others' connections."""
    if groups := tags.text("cgroup"):
        claim, left = "With root, the lap script leaves adbd's cgroup.", "/pid_" not in groups
        detail = "So it outlives adbd." if left else "If adbd restarts mid-lap, run another job."
        yield assumption(f"{device} cgroup", claim, left, detail)


def _fixed_mode(device: str, evidence: Evidence) -> Finding:
    unpinned, held = evidence.unpinned_clusters(), None
    if not evidence.fixed or unpinned is not None:
        held = evidence.fixed and not unpinned
    detail = "Write 'clocks: free' in the pool's file, which begins new series."
    if held:
        detail = f"They stood at {_in_mhz(evidence.after.conditions)} MHz."
    claim = "The fixed performance mode pins the clocks."
    return assumption(f"{device} clocks", claim, held, detail)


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
            detail = f"The lock at {_in_mhz(lap.after)} MHz held under {load} of load."
            if not (held := percent == asked.percent):
                detail += f" The pool's does not: set clocks.percent to {percent}."
            return assumption(subject, claim, held, detail, tried.raw, needed=True)
    detail = f"No frequency holds: {lap.marks[0]}. Cool it better, or use 'clocks: free'."
    return assumption(subject, claim, False, detail, tried.raw, needed=True)


def _memory_lock(device: str, evidence: Evidence) -> Finding:
    subject, claim = f"{device} memory", "The memory clocks can be locked."
    before, after = evidence.before.conditions.bus_clocks, evidence.after.conditions.bus_clocks
    targets = evidence.bus_targets.items()
    loose = [name for name, target in targets if not before.get(name) == after.get(name) == target]
    if loose or not before:
        why = f"{', '.join(loose)} did not stay locked" if before else "It shows none that is known"
        held = False if before else None
        return assumption(subject, claim, held, f"{why}. Expect decoding to vary more.")
    stood = ", ".join(f"{name} stood at {frequency}" for name, frequency in before.items())
    return assumption(subject, claim, True, f"{stood}.")


def _in_mhz(conditions: Conditions) -> str:
    return " and ".join(str(khz // 1000) for khz in conditions.clocks_khz.values())
