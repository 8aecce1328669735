"""What `doctor --pool` can tell about a device without leasing it."""

from collections.abc import Iterator

from coldlap.core.errors import DeviceError
from coldlap.core.finding import Finding, assumption
from coldlap.core.lap import Conditions
from coldlap.core.lease import Lease
from coldlap.core.unit import UnitStatus
from coldlap.core.words import megabytes
from coldlap.leases.readiness import gauge_of
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.attached.staging import Staging
from coldlap.pools.shell.attached.transport import Shell
from coldlap.pools.shell.script import scripts_for
from coldlap.pools.shell.snapshot import Snapshot, read_snapshot
from coldlap.pools.shell.tags import Tags

TRIED = ("ready", "set_aside")
"""The states in which the doctor runs laps. A device that passes them is back in service."""


def check_device(
    pool: AttachedPool, shell: Shell, seen: UnitStatus, lease: Lease | None
) -> Iterator[Finding]:
    if lease:
        detail = f"It is held by {lease.holder}, so it was not checked. Check again later."
        yield Finding(subject=seen.id, status="warning", detail=detail)
    elif seen.state == "unavailable":
        yield Finding(subject=seen.id, status="problem", detail=f"Unusable: {seen.reason}.")
    else:
        try:
            yield from _check_usable(pool, shell, seen)
        except DeviceError as error:
            yield Finding(subject=seen.id, status="problem", detail=str(error))


def _check_usable(pool: AttachedPool, shell: Shell, seen: UnitStatus) -> Iterator[Finding]:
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
    raw = shell.run(scripts_for(pool.system).look)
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
    readings = {f"{each} {{:.1f}} °C": getattr(conditions, f"{each}_c") for each in sensors}
    if has_battery := "battery" in sensors:
        readings["thermal status {}"] = conditions.thermal_status
        readings["charge {:.0f} %"] = conditions.battery_percent
    detail = ", ".join(
        f"{text.partition(' {')[0]} unknown" if value is None else text.format(value)
        for text, value in readings.items()
    )
    detail = f"It reads: {detail}."
    if (gauge := gauge_of(conditions, sensors)) is None:
        rest_s = pool.cooldown.blind_rest_s
        detail += f" Rests will be timed ({rest_s:g} s). See that cooldown.blind_rest_s is enough."
    elif gauge.sensor != best:
        detail += " Cooling will go by the battery, which lags. Consider a lower cooldown.max_c."
    if frozen := has_battery and conditions.battery_percent is None:
        detail += " If `dumpsys battery` says UPDATES STOPPED, run `dumpsys battery reset`."
    held = gauge is not None and gauge.sensor == best and not frozen
    return assumption(subject, "Its sensors can be read without root.", held, detail, raw)


def _frequencies(subject: str, snapshot: Snapshot) -> Finding:
    clusters = snapshot.clusters.values()
    held = bool(clusters) and all(each.now_khz and each.max_khz for each in clusters)
    detail = "So throttling shows only as drift. Keep the device well below its limits."
    if held:
        detail = f"It shows {', '.join(snapshot.clusters)}."
    return assumption(subject, "Its clocks can be read without root.", held, detail)
