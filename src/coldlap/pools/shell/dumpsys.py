"""Reads `dumpsys thermalservice`, `battery` and `power`, alone or one after another."""

import re
from typing import NamedTuple

from coldlap.core.lap import Conditions

CPU, BATTERY, SKIN = 0, 2, 3
"""Android's sensor types. Names differ by maker, and some types are not temperatures at all."""
BELIEVABLE_C = {CPU: (1, 130), BATTERY: (1, 80), SKIN: (1, 80)}
"""An absent sensor reads 0. `sensors.sh` holds the same bounds."""

_THERMAL = "IsStatusOverride:"
_LIVE = "Current temperatures from HAL:"
_CPU_COOLING = 2
_TEMPERATURE = re.compile(r"Temperature\{mValue=([^,]*), mType=(-?\d{1,9}), mName=(.*?), mStatus=")
_COOLING = re.compile(r"CoolingDevice\{mValue=(\d{1,20}), mType=(-?\d{1,9}), mName=(.*?)\}")
_SIGNS = re.compile(r"Thermal Status:|HAL Ready:|Current Battery Service state|mWakefulness=")


class Sensor(NamedTuple):
    name: str
    type: int
    value: float


class Battery(NamedTuple):
    temperature_c: float | None = None
    percent: float | None = None
    plugged: bool | None = None
    status: int | None = None
    voltage_mv: int | None = None


def recognises(text: str) -> bool:
    return bool(_SIGNS.search(text))


def read_dumpsys(text: str) -> Conditions:
    sensors, battery = current_sensors(text), read_battery(text)
    thermal = _last(_THERMAL, text)
    status = re.search(r"^\s*Thermal Status: ([0-6])\s*$", thermal, re.M)
    # A forced status says nothing about the phone, and without a HAL it is always 0.
    status_is_live = not re.search(r"IsStatusOverride: true|HAL Ready: false", thermal)
    wakefulness = re.search(r"mWakefulness=(\w+)", text)
    return Conditions(
        skin_c=hottest(sensors, SKIN),
        battery_c=hottest(sensors, BATTERY) or battery.temperature_c,
        cpu_c=hottest(sensors, CPU),
        thermal_status=int(status[1]) if status and status_is_live else None,
        battery_percent=battery.percent,
        charging=battery.plugged,
        screen_on=wakefulness[1] in ("Awake", "Dreaming") if wakefulness else None,
    )


def current_sensors(text: str) -> list[Sensor]:
    """The live readings. The cached ones that come first can be hours old."""
    rows = _TEMPERATURE.findall(_last(_THERMAL, text).partition(_LIVE)[2])
    return [Sensor(name, int(kind), _number(value)) for value, kind, name in rows]


def hottest(sensors: list[Sensor], kind: int) -> float | None:
    low_c, high_c = BELIEVABLE_C[kind]
    values = [each.value for each in sensors if each.type == kind and low_c <= each.value < high_c]
    return max(values, default=None)


def cpu_limiters(text: str) -> list[str]:
    """The cooling devices that cap a CPU's frequency at this moment."""
    rows = _COOLING.findall(text)
    return [name for value, kind, name in rows if int(kind) == _CPU_COOLING and int(value)]


def read_battery(text: str) -> Battery:
    state = _last("Current Battery Service state:", text)
    # After `dumpsys battery set` or `unplug`, every value is frozen until `reset`.
    if "UPDATES STOPPED" in state or re.search(r"^\s*present: false", state, re.M):
        return Battery()

    def whole(key: str) -> int | None:
        found = re.search(rf"^\s*{key}: (-?\d{{1,20}})\s*$", state, re.M)
        return int(found[1]) if found else None

    level, scale, tenths = whole("level"), whole("scale"), whole("temperature")
    powered = re.findall(r"^\s*\w+ powered: (true|false)", state, re.M)
    return Battery(
        temperature_c=hottest([Sensor("battery", BATTERY, (tenths or 0) / 10)], BATTERY),
        percent=100 * level / scale
        if level is not None and scale and 0 <= level <= scale
        else None,
        plugged="true" in powered if powered else None,
        status=whole("status"),
        voltage_mv=whole("voltage"),
    )


def _last(heading: str, text: str) -> str:
    """One service's latest dump, out of several or out of a whole bug report."""
    start = text.rfind(heading)
    return text if start < 0 else text[start:].partition("DUMP OF SERVICE")[0]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float("nan")
