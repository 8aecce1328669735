"""The gate reads `dumpsys` in shell and the judge in Python. They have to agree."""

import math
import subprocess
from importlib.resources import files

import pytest

from coldlap.leases.readiness import gauge_of
from coldlap.pools.shell.readings import SKIN_DOUBT_C, read_dumpsys
from tests.pools.shell.test_dumpsys import BATTERY, THERMAL
from tests.support.programs import require


def check_agreement(dump):
    mksh, toybox = (require(name, f"apt install {name}") for name in ("mksh", "toybox"))
    script = files("coldlap.pools.shell") / "script"
    gate = "".join((script / name).read_text() for name in ("common.sh", "android/lap.sh"))
    code = (
        f'sed() {{ {toybox} sed "$@"; }}\n{gate}\nread_dump\nprint $sensor,$tenths,$status,$charge'
    )
    settings = {"dump": dump, "doubt_tenths": str(10 * SKIN_DOUBT_C)}
    in_shell = subprocess.check_output([mksh, "-c", code], env=settings, text=True)
    read = read_dumpsys(dump)
    gauge, percent = gauge_of(read), read.battery_percent
    expected = (
        *(
            (gauge.sensor + "!" * gauge.overrules_skin, math.floor(10 * gauge.celsius + 1e-6))
            if gauge
            else ("none", None)
        ),
        read.thermal_status,
        None if percent is None else int(percent),
    )
    assert in_shell.strip() == ",".join("" if each is None else str(each) for each in expected)


@pytest.mark.parametrize(
    "dump",
    [
        "",
        THERMAL + BATTERY,
        THERMAL.replace("NaN", "34.25"),
        THERMAL.replace("Override: false", "Override: true"),
        *(THERMAL.replace("31.5", value) + BATTERY for value in ("0.0", "-31.5", "315.0", "9.5")),
        *(BATTERY.replace("287", value) for value in ("0", "-50", "2870")),
        BATTERY.replace("level: 40", "level: 0"),
        BATTERY + "  present: false\n",
    ],
)
def test_both_read_the_same(dump):
    check_agreement(dump)


def test_both_read_the_same_in_real_output(shared):
    samples = [*(shared / "samples/android").glob("thermalservice-*")]
    samples += (shared / "samples/android").glob("battery-*")
    assert len(samples) >= 6
    for sample in samples:
        check_agreement(sample.read_text())
