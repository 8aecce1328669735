"""What `doctor --pool` can tell about a phone without leasing it."""

from collections.abc import Iterator
from pathlib import Path

from coldlap.core.errors import DeviceError
from coldlap.core.finding import Finding
from coldlap.core.lap import Conditions
from coldlap.core.lease import Lease
from coldlap.core.unit import UnitStatus
from coldlap.core.words import mebibytes
from coldlap.leases.readiness import gauge_of
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.attached.staging import Staging
from coldlap.pools.shell.attached.transport import Shell
from coldlap.pools.shell.script import scripts_for
from coldlap.store.home import Home
from coldlap.system.files import replacing

TRIED = ("ready", "set_aside")
"""The states in which the doctor runs laps. A phone that passes them is back in service."""


def check_device(
    pool: AttachedPool, home: Home, shell: Shell, seen: UnitStatus, lease: Lease | None
) -> Iterator[Finding]:
    if lease:
        detail = f"It is held by {lease.holder}, so it was left in peace. Check again later."
        yield Finding(subject=seen.id, status="warning", detail=detail)
    elif seen.state == "unavailable":
        yield Finding(subject=seen.id, status="problem", detail=f"Unusable: {seen.reason}.")
    else:
        try:
            yield from _check_usable(pool, home, shell, seen)
        except DeviceError as error:
            yield Finding(subject=seen.id, status="problem", detail=str(error))


def save_raw(home: Home, device: str, what: str, text: str) -> Path:
    name = "".join(letter if letter.isalnum() else "_" for letter in device)
    path = home.path / "doctor" / f"{name}-{what}.txt"
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return path


def _check_usable(
    pool: AttachedPool, home: Home, shell: Shell, seen: UnitStatus
) -> Iterator[Finding]:
    identity = shell.identify(try_root=pool.root)
    device = identity.device
    about = f"{'Simulated ' * device.simulated}{device.product}, {device.os}, authorised."
    if seen.state == "ready":
        yield Finding(subject=seen.id, status="ok", detail=about)
    else:
        step = (
            "A sound lap will clear that" if seen.state in TRIED else "Check again when it is ready"
        )
        yield Finding(
            subject=seen.id, status="warning", detail=f"{about} But {seen.reason}. {step}."
        )
    if identity.root:
        yield Finding(subject=f"{seen.id} root", status="ok", detail=f"By `{identity.root}`.")
    elif pool.root:
        detail = "It has no su, but its build allows `adb root`, which each lease will try."
        yield Finding(subject=f"{seen.id} root", status="ok", detail=detail)
    raw = save_raw(home, seen.id, "sensors", shell.run(scripts_for(pool.system).look))
    yield _sensors(f"{seen.id} sensors", seen.conditions, pool, raw)
    free_bytes = Staging(pool, shell).storage().free_bytes
    enough = free_bytes > pool.keep_free_mb * 1e6
    yield Finding(
        subject=f"{seen.id} storage",
        status="ok" if enough else "warning",
        detail=f"{mebibytes(free_bytes)} free.{'' if enough else ' Free some space on it.'}",
    )


def _sensors(subject: str, conditions: Conditions, pool: AttachedPool, raw: Path) -> Finding:
    readings = {
        "skin {:.1f} °C": conditions.skin_c,
        "battery {:.1f} °C": conditions.battery_c,
        "thermal status {}": conditions.thermal_status,
        "charge {:.0f} %": conditions.battery_percent,
    }
    detail = ", ".join(
        f"{text.partition(' {')[0]} unknown" if value is None else text.format(value)
        for text, value in readings.items()
    )
    detail += f". Raw output: {raw}."
    if gauge_of(conditions) is None:
        rest_s = pool.cooldown.blind_rest_s
        detail += f" Rests will be timed ({rest_s:g} s). See that cooldown.blind_rest_s is enough."
    elif conditions.skin_c is None:
        detail += " The gate will use the battery, which lags. Consider a lower cooldown.max_c."
    if conditions.battery_percent is None:
        detail += " If `dumpsys battery` says UPDATES STOPPED, run `dumpsys battery reset`."
    complete = conditions.skin_c is not None and conditions.battery_percent is not None
    return Finding(subject=subject, status="ok" if complete else "warning", detail=detail)
