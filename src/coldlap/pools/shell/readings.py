"""Reads what a device's shell says about it: who it is, its sensors and its clocks."""

import re
from collections import defaultdict
from typing import NamedTuple, Self

from coldlap.core.base import Record
from coldlap.core.lap import Conditions
from coldlap.core.pool import Device

_FINGERPRINT = {
    "build": "ro.build.fingerprint",
    "sdk": "ro.build.version.sdk",
    "abi": "ro.product.cpu.abi",
    "board": "ro.board.platform",
    "soc": "ro.soc.model",
}
_ABIS = {"arm64-v8a": "aarch64", "x86_64": "x86_64"}
_SIMULATED = ("ro.coldlap.simulated", "ro.kernel.qemu", "ro.boot.qemu")
PROPERTIES = (
    "ro.serialno",
    "ro.product.manufacturer",
    "ro.product.model",
    "ro.build.version.release",
    *_FINGERPRINT.values(),
    *_SIMULATED,
)
"""All that a lap's output tells of the phone. Other properties can be private."""

SKIN_DOUBT_C = 5
"""A battery lies under the skin, so one that is this much warmer shows a wrong skin sensor."""

_CPU, _BATTERY, _SKIN = 0, 2, 3
"""Android's sensor types. Names differ by maker, and some types are not temperatures at all."""
_BELIEVABLE_C = {_CPU: (1, 130), _BATTERY: (1, 80), _SKIN: (1, 80)}
"""An absent sensor reads 0. `sensors.sh` holds the same bounds."""
_ZONE_TYPES = {"battery|bms|maxfg": _BATTERY, "cpu.*|tsens_tz.*": _CPU}
_THERMAL = "IsStatusOverride:"
_LIVE = "Current temperatures from HAL:"
_CPU_COOLING = 2
_TEMPERATURE = re.compile(r"Temperature\{mValue=([^,]*), mType=(-?\d{1,9}), mName=(.*?), mStatus=")
_COOLING = re.compile(r"CoolingDevice\{mValue=(\d{1,20}), mType=(-?\d{1,9}), mName=(.*?)\}")
_SIGNS = re.compile(r"Thermal Status:|HAL Ready:|Current Battery Service state|mWakefulness=")


class Tags:
    """The script's output, in which each line is a tag and its text."""

    def __init__(self, text: str = "") -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        for line in text.split("\n"):
            self.add(line)

    def add(self, line: str) -> str:
        """Keeps a line and gives its tag."""
        tag, _, text = line.rstrip("\r\n").partition(" ")
        self._texts[tag].append(text)
        return tag

    def text(self, tag: str) -> str:
        return "\n".join(self._texts.get(tag, ()))

    def rows(self, tag: str) -> list[list[str]]:
        return [text.split() for text in self._texts.get(tag, ())]

    def words(self, tag: str) -> list[str]:
        """Returns the words of the tag's last line."""
        return self._texts.get(tag, [""])[-1].split()


class Identity(Record):
    """Which device this is, as the script's `identity` tells."""

    device: Device
    properties: dict[str, str] = {}
    boot: str | None = None
    """Where the id is only a name, this shows that two names are one device."""
    architecture: str | None = None
    """What its kernel runs, as in `aarch64`, `x86_64` or `armv7l`."""
    root: str | None = None
    """The way to root that worked, if root was asked for."""
    missing: tuple[str, ...] = ()
    """The programs that the lap script needs and does not find."""
    available_bytes: int | None = None

    def completed(self, tags: Tags) -> Self:
        """Adds what phones and boards tell in the same way."""
        root, available = " ".join(tags.words("root")), next(iter(tags.words("available")), "")
        facts = self.device.fingerprint | {
            "kernel": " ".join(tags.words("kernel")),
            "memory": " ".join(tags.words("memory")[1:]),
            "root": root or "not used",
        }
        return self.but(
            device=self.device.but(fingerprint={name: v for name, v in facts.items() if v}),
            root=root or None,
            missing=tuple(tags.text("missing").split()),
            available_bytes=1024 * int(available) if _is_number(available) else None,
        )


class Sensor(NamedTuple):
    name: str
    type: int
    value: float


class Cluster(NamedTuple):
    cores: tuple[int, ...]
    now_khz: int | None
    min_khz: int | None
    max_khz: int | None
    top_khz: int | None
    """The highest that it has, where `max_khz` is the highest that it is allowed now."""
    ticks: dict[int, int]
    """The time spent at each frequency since the device started, in steps of 10 ms."""


class Snapshot(NamedTuple):
    """A device at one moment: its conditions, and what its clusters of cores were doing."""

    conditions: Conditions
    clusters: dict[str, Cluster]
    limiters: list[str]


def read_identity(tags: Tags, address: str = "unknown") -> Identity:
    """Reads a phone's identity. Its id is its own serial, as adb can list it under two names."""
    found = dict(re.findall(r"^\[(.+?)\]: \[(.+)\]$", tags.text("prop"), re.M))
    maker, model = found.get("ro.product.manufacturer", ""), found.get("ro.product.model", "")
    serial = found.get("ro.serialno", "").strip() or "unknown"
    device = Device(
        id=address if serial == "unknown" else serial,
        product=model if model.lower().startswith(maker.lower()) else f"{maker} {model}".strip(),
        os=f"Android {found.get('ro.build.version.release', '')}".strip(),
        simulated=any(found.get(key) == "1" for key in _SIMULATED),
        fingerprint={name: found.get(key, "") for name, key in _FINGERPRINT.items()},
    )
    # A 32-bit Android may run on a 64-bit kernel, which is all that coldlap's runner needs.
    architecture = _ABIS.get(found.get("ro.product.cpu.abi", "")) or architecture_in(tags)
    return Identity(device=device, properties=found, architecture=architecture).completed(tags)


def architecture_in(tags: Tags) -> str | None:
    """A 64-bit ARM kernel calls itself armv8l to a 32-bit shell."""
    machine = tags.text("machine")
    return {"armv8l": "aarch64", "arm64": "aarch64"}.get(machine, machine) or None


def read_snapshot(tags: Tags, when: str) -> Snapshot:
    """Reads the lines that the script's `conditions WHEN` prints."""
    dump, clusters = tags.text(f"{when}.dumpsys"), _clusters(tags, when)
    conditions, load = read_dumpsys(dump), next(iter(tags.words(f"{when}.load")), "")
    board_c = int(millis) / 1000 if _is_number(millis := tags.text(f"{when}.cpu")) else 0
    zones = [*read_zones(tags.text(f"{when}.zone")), Sensor("cpu", _CPU, board_c)]
    buses = (row for row in tags.rows(f"{when}.bus") if len(row) == 2 and _is_number(row[1]))
    conditions = conditions.but(
        cpu_c=conditions.cpu_c or _hottest(zones, _CPU),
        battery_saver={"0": False, "1": True}.get(tags.text(f"{when}.saver")),
        **_firmware_limits(tags, when),
        ceilings_percent={
            name: round(100 * each.max_khz / each.top_khz)
            for name, each in clusters.items()
            if each.max_khz and each.top_khz
        },
        bus_clocks={name: int(frequency) for name, frequency in buses},
        clocks_khz={name: each.now_khz for name, each in clusters.items() if each.now_khz},
        load_average=float(load) if _is_number(load.replace(".", "", 1)) else None,
    )
    return Snapshot(conditions, clusters, cpu_limiters(dump))


def is_dumpsys(text: str) -> bool:
    return bool(_SIGNS.search(text))


def read_dumpsys(text: str) -> Conditions:
    """Reads `dumpsys thermalservice`, `battery` and `power`, alone or one after another."""
    sensors, battery, thermal = current_sensors(text), _battery(text), _last(_THERMAL, text)
    status = re.search(r"^\s*Thermal Status: ([0-6])\s*$", thermal, re.M)
    # A forced status says nothing about the phone, and without a HAL it is always 0.
    status_is_live = not re.search(r"IsStatusOverride: true|HAL Ready: false", thermal)
    wakefulness = re.search(r"mWakefulness=(\w+)", text)
    skin_c, battery_c = _hottest(sensors, _SKIN), _hottest(sensors, _BATTERY) or battery.battery_c
    return battery.but(
        skin_c=skin_c,
        battery_c=battery_c,
        skin_in_doubt=_tenths(battery_c) - _tenths(skin_c) > 10 * SKIN_DOUBT_C
        if skin_c and battery_c
        else None,
        cpu_c=_hottest(sensors, _CPU),
        thermal_status=int(status[1]) if status and status_is_live else None,
        screen_on=wakefulness[1] in ("Awake", "Dreaming") if wakefulness else None,
    )


def current_sensors(text: str) -> list[Sensor]:
    """The live readings. The cached ones that come first can be hours old."""
    rows = _TEMPERATURE.findall(_last(_THERMAL, text).partition(_LIVE)[2])
    return [Sensor(name, int(kind), _number(value)) for value, kind, name in rows]


def cpu_limiters(text: str) -> list[str]:
    """The cooling devices that cap a CPU's frequency at this moment."""
    rows = _COOLING.findall(text)
    return [name for value, kind, name in rows if int(kind) == _CPU_COOLING and int(value)]


def read_zones(text: str) -> list[Sensor]:
    """Reads the kernel's thermal zones, as lines of `type temp` or as two lists in either order."""
    lines = (line for line in text.splitlines() if not re.search(r"[#$] ", line))  # No prompts.
    words = [word for line in lines for word in line.split()]
    numbers = [int(word) for word in words if _is_number(word.removeprefix("-"))]
    names = [word for word in words if not _is_number(word.removeprefix("-"))]
    if len(names) != len(numbers):
        return []  # A zone failed to read, so every later pair would be wrong.
    return list(map(_zone, names, numbers))


def _clusters(tags: Tags, when: str) -> dict[str, Cluster]:
    files: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for policy, name, *words in tags.rows(f"{when}.clock"):
        files[policy][name] = [int(word) for word in words if _is_number(word)]
    ticks: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for policy, *words in tags.rows(f"{when}.ticks"):
        if len(words) == 2 and all(map(_is_number, words)):
            ticks[policy][int(words[0])] = int(words[1])

    def khz(policy: str, which: str) -> int | None:
        return next(iter(files[policy].get(f"{which}_freq", ())), None)

    return {
        policy: Cluster(
            cores=tuple(files[policy].get("related_cpus", ())),
            now_khz=khz(policy, "scaling_cur"),
            min_khz=khz(policy, "scaling_min"),
            max_khz=khz(policy, "scaling_max"),
            top_khz=khz(policy, "cpuinfo_max"),
            ticks=ticks[policy],
        )
        for policy in files
    }


def _firmware_limits(tags: Tags, when: str) -> dict[str, bool]:
    """Reads a Raspberry Pi's `vcgencmd get_throttled`.

    Its low bits tell what holds now, and those from 16 on what has held since it started. So one
    of those that is new after a lap came up during the lap.
    """
    found = (
        re.fullmatch(r"throttled=0x([0-9a-f]{1,8})", tags.text(f"{each}.firmware"))
        for each in (when, "before")
    )
    now, before = (each and int(each[1], 16) for each in found)
    if now is None:
        return {}
    bits = now | (now & ~(now if before is None else before)) >> 16
    return {"low_voltage": bool(bits & 1), "firmware_limit": not bits & 1 and bool(bits & 0b1110)}


def _battery(text: str) -> Conditions:
    state = _last("Current Battery Service state:", text)
    # After `dumpsys battery set` or `unplug`, every value is frozen until `reset`.
    if "UPDATES STOPPED" in state or re.search(r"^\s*present: false", state, re.M):
        return Conditions()

    def whole(key: str) -> int:
        found = re.search(rf"^\s*{key}: (-?\d{{1,20}})\s*$", state, re.M)
        return int(found[1]) if found else -1

    level, scale = whole("level"), whole("scale")
    powered = re.findall(r"^\s*\w+ powered: (true|false)", state, re.M)
    return Conditions(
        battery_c=_hottest([Sensor("battery", _BATTERY, whole("temperature") / 10)], _BATTERY),
        battery_percent=100 * level / scale if scale and 0 <= level <= scale else None,
        charging="true" in powered if powered else None,
    )


def _zone(name: str, number: int) -> Sensor:
    kinds = (kind for pattern, kind in _ZONE_TYPES.items() if re.fullmatch(pattern, name.lower()))
    # One phone can mix degrees, tenths and thousandths. Only one of them can fit these bounds.
    fitting_c = (number / scale for scale in (1, 10, 1000) if 10 <= number / scale < 100)
    return Sensor(name, next(kinds, -1), next(fitting_c, float("nan")))


def _hottest(sensors: list[Sensor], kind: int) -> float | None:
    low_c, high_c = _BELIEVABLE_C[kind]
    values = [each.value for each in sensors if each.type == kind and low_c <= each.value < high_c]
    return max(values, default=None)


def _tenths(celsius: float) -> int:
    """As the lap script reads it, so that the two always agree."""
    return int(10 * celsius + 1e-6)


def _last(heading: str, text: str) -> str:
    """One service's latest dump, out of several or out of a whole bug report."""
    start = text.rfind(heading)
    return text if start < 0 else text[start:].partition("DUMP OF SERVICE")[0]


def _is_number(word: str) -> bool:
    """Whether it is a whole number that a kernel could have written."""
    return word.isdecimal() and len(word) <= 20


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float("nan")
