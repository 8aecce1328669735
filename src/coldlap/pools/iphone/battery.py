"""An iPhone's battery, as `pymobiledevice3` gives it. That is GPL, so it is only ever run."""

import re
import shutil

from coldlap.core.lap import Conditions
from coldlap.system.child import run_command

TOOL = "pymobiledevice3"
_BELIEVABLE_C = (10, 80)
"""`launch.sh` holds the same bounds."""


def battery_of(udid: str) -> Conditions:
    if not shutil.which(TOOL):
        return Conditions()
    command = [TOOL, "diagnostics", "battery", "single", "--udid", udid]
    return read_battery(run_command(command, 60).output)


def read_battery(text: str) -> Conditions:
    """Takes the tool's JSON, also with log lines around it. Any key can be missing."""
    values = dict(re.findall(r'"(\w+)": *(-?\d+|true|false)\b', text))

    def number(key: str) -> int | None:
        return int(values[key]) if values.get(key, "").isdigit() else None

    battery_c, percent = (number("Temperature") or 0) / 100, number("CurrentCapacity")
    return Conditions(
        battery_c=battery_c if _BELIEVABLE_C[0] <= battery_c < _BELIEVABLE_C[1] else None,
        # Older systems give this in mAh.
        battery_percent=percent if percent is not None and percent <= 100 else None,
        charging={"true": True, "false": False}.get(values.get("IsCharging", "")),
    )
