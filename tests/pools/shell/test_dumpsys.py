import math

import pytest

from coldlap.core.lap import Conditions
from coldlap.pools.shell.readings import cpu_limiters, current_sensors, read_dumpsys, read_zones

THERMAL = """IsStatusOverride: false
Thermal Status: 1
Cached temperatures:
\tTemperature{mValue=50.0, mType=3, mName=back, mStatus=0}
HAL Ready: true
Current temperatures from HAL:
\tTemperature{mValue=31.5, mType=3, mName=back, mStatus=0}
\tTemperature{mValue=NaN, mType=3, mName=front, mStatus=0}
\tTemperature{mValue=61.0, mType=0, mName=big core, mStatus=0}
\tTemperature{mValue=70.0, mType=7, mName=skin_current, mStatus=0}
Current cooling devices from HAL:
\tCoolingDevice{mValue=3, mType=2, mName=cpu4}
\tCoolingDevice{mValue=0, mType=2, mName=cpu0}
\tCoolingDevice{mValue=2, mType=1, mName=charger}
"""
BATTERY = """Current Battery Service state:
  AC powered: false
  USB powered: true
  Max charging voltage: 5000000
  level: 40
  scale: 50
  voltage: 4100
  temperature: 287
"""


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_live_readings_are_chosen_by_type(end):
    text = (THERMAL + BATTERY + "  mWakefulness=Asleep\n").replace("\n", end)
    assert read_dumpsys(text) == Conditions(
        skin_c=31.5,
        skin_in_doubt=False,
        battery_c=28.7,
        cpu_c=61,
        thermal_status=1,
        battery_percent=80,
        charging=True,
        screen_on=False,
    )
    assert cpu_limiters(text) == ["cpu4"]


@pytest.mark.parametrize(
    "value", ["0.0", "NaN", "-40.0", "31500.0", "-3.4028235E38", "", "Infinity"]
)
def test_an_absurd_sensor_is_unknown(value):
    assert read_dumpsys(THERMAL.replace("31.5", value)).skin_c is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Can't find service: thermalservice",
        THERMAL.partition("HAL Ready")[0] + "HAL Ready: false\n",
        BATTERY.replace("state:", "state:\n  (UPDATES STOPPED -- use 'reset' to restart)"),
    ],
)
def test_stale_or_missing_output_gives_nothing(text):
    assert read_dumpsys(text) == Conditions()


def test_the_latest_dump_counts_and_other_services_do_not():
    earlier = THERMAL.replace("Status: 1", "Status: 3").replace("31.5", "44.0")
    report = f"{earlier}{BATTERY}DUMP OF SERVICE usb:\n  present: false\n{THERMAL}"
    assert read_dumpsys(report) == read_dumpsys(THERMAL + BATTERY)


def test_a_forced_status_is_unknown():
    assert read_dumpsys(THERMAL.replace("Override: false", "Override: true")).thermal_status is None


def test_zones_are_read_in_whichever_unit_is_believable():
    zones = read_zones("battery 25000\ncpu0 309\nboard 31\ndead -40\n")
    assert [zone.value for zone in zones[:3]] == [25, 30.9, 31]
    assert math.isnan(zones[3].value)
    assert read_zones("battery\ncpu0\n25000\n") == []


@pytest.mark.parametrize(
    ("name", "expected", "readings", "limited"),
    [
        ("pixel3", (0, 28.348001, 25.900002, 32.300003), 13, False),
        ("pixel-tensor", (0, 24.83324, 22.1, 27.000002), 42, False),
        ("samsung-aidl", (0, 28.2, 25.2, 34.6), 6, False),
        ("throttling", (2, 44.637, 43.8, 48.2), 11, True),
    ],
)
def test_real_thermal_services_are_read(shared, name, expected, readings, limited):
    text = (shared / f"samples/android/thermalservice-{name}.txt").read_text()
    read = read_dumpsys(text)
    assert (read.thermal_status, read.skin_c, read.battery_c, read.cpu_c) == expected
    assert len(current_sensors(text)) == readings
    assert bool(cpu_limiters(text)) == limited


def test_real_batteries_are_read(shared):
    live = (shared / "samples/android/battery-samsung.txt").read_text()
    assert read_dumpsys(live) == Conditions(battery_c=30.9, battery_percent=100, charging=True)
    frozen = (shared / "samples/android/battery-updates-stopped.txt").read_text()
    assert read_dumpsys(frozen) == Conditions()


def test_real_zones_are_read(shared):
    zones = read_zones((shared / "samples/android/thermal-zones-msm8953.txt").read_text())
    by_name = {zone.name: zone.value for zone in zones}
    assert len(zones) == 24
    assert [by_name[name] for name in ("battery", "tsens_tz_sensor5", "xo_therm")] == [25, 30.9, 31]
    assert all(math.isnan(by_name[name]) for name in ("pa_therm1", "case_therm"))
