"""Android's own commands, as the simulated phone answers them."""

import time
from typing import NamedTuple


class Answer(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    status: int = 0
    after_s: float = 0


class Call(NamedTuple):
    pid: str
    uid: str
    cwd: str
    cores: str
    arguments: list[str]


def dumpsys(phone, call):
    dumps = {"thermalservice": _thermal, "battery": _battery, "power": _power}
    service, phone.hardware.just_worked = call.arguments[0], False
    if service not in dumps or service in phone.missing_services:
        return Answer(stderr=f"Can't find service: {service}\n")
    return Answer("\n".join([*dumps[service](phone), ""]))


def _thermal(phone):
    body = phone.hardware.body
    sensors = [(body.die_c, 0, "cpu0-gold-usr"), (body.battery_c, 2, "maxfg")]
    if body.model.has_skin_sensor:
        sensors.append((body.skin_c, 3, "fps-therm-monitor"))

    def row(celsius, kind, name):
        return f"\tTemperature{{mValue={celsius:.3f}, mType={kind}, mName={name}, mStatus=0}}"

    steps = round(10 * (1 - phone.hardware.ceiling))
    return [
        "IsStatusOverride: false",
        f"Thermal Status: {body.status}",
        "Cached temperatures:",
        *(row(45, kind, name) for _, kind, name in sensors),
        "HAL Ready: true",
        "Current temperatures from HAL:",
        *(row(body.sensed(celsius), kind, name) for celsius, kind, name in sensors),
        "\tTemperature{mValue=0.0, mType=2, mName=absent, mStatus=0}",
        "Current cooling devices from HAL:",
        f"\tCoolingDevice{{mValue={steps}, mType=2, mName=thermal-cpufreq-4}}",
    ]


def _battery(phone):
    return [
        "Current Battery Service state:",
        "  AC powered: false",
        f"  USB powered: {str(phone.charging).lower()}",
        f"  status: {2 if phone.charging else 3}",
        "  present: true",
        f"  level: {phone.battery_percent}",
        "  scale: 100",
        "  voltage: 4100",
        f"  temperature: {round(10 * phone.hardware.body.battery_c)}",
    ]


def _power(phone):
    state = "Awake" if phone.hardware.screen_on else "Dozing"
    return ["Power Manager State:", f"  mWakefulness={state}"]


def settings(phone, call):
    is_known = call.arguments == ["get", "global", "low_power"]
    return Answer(f"{int(phone.hardware.battery_saver)}\n" if is_known else "null\n")


def getprop(phone, call):
    properties = phone.hardware.properties
    if call.arguments:
        return Answer(properties.get(call.arguments[0], "") + "\n")
    return Answer("".join(f"[{name}]: [{value}]\n" for name, value in sorted(properties.items())))


def setprop(phone, call):
    name, value = call.arguments
    if call.uid != "0":
        return Answer(stderr=f"Failed to set property '{name}' to '{value}'.\n", status=1)
    if name.startswith("ctl."):
        name, value = f"init.svc.{value}", "stopped" if name == "ctl.stop" else "running"
    phone.hardware.properties[name] = value
    return Answer()


def cmd(phone, call):
    known = call.arguments[:2] == ["power", "set-fixed-performance-mode-enabled"]
    if not known or int(phone.hardware.properties["ro.build.version.sdk"]) < 30:
        return Answer(f"Unknown command: {call.arguments[1]}\n", status=255)
    phone.hardware.fixed_performance = call.arguments[2] == "true"
    phone.hardware.settle()
    return Answer()


def df(phone, _call):
    total_kb, free_kb = phone.capacity_bytes // 1024, phone.free_bytes() // 1024
    return Answer(
        "Filesystem       1K-blocks    Used Available Use% Mounted on\n"
        f"/dev/block/dm-5 {total_kb} {total_kb - free_kb} {free_kb}  10% /data\n"
    )


def logcat(phone, call):
    words = call.arguments
    since = float(words[words.index("-T") + 1]) if "-T" in words else 0
    pid = next((word.removeprefix("--pid=") for word in words if "--pid=" in word), None)
    return Answer(
        "--------- beginning of main\n"
        + "".join(
            f"{time.strftime('%m-%d %T.000', time.gmtime(at))} {by} {by} {level} {tag}: {text}\n"
            for at, by, level, tag, text in phone.log
            if at >= since and pid in (None, by) and ("-s" not in words or tag in words)
        )
    )


def peak(phone, _call):
    """Not Android's. The `time` command asks it for the memory that a real runner would take."""
    return Answer(f"{phone.peak_kb}\n")


TOOLS = {
    tool.__name__: tool for tool in (dumpsys, settings, getprop, setprop, cmd, df, logcat, peak)
}
