"""Reads what Xcode's `devicectl` says about iPhones, and `pymobiledevice3` about a battery.

`pymobiledevice3` is under the GPL, so it is only ever run, never imported.
"""

import json
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from coldlap.core.base import Record
from coldlap.core.errors import DeviceError
from coldlap.core.lap import Conditions
from coldlap.core.pool import Device
from coldlap.system.child import run_command

_REAL = ("iOS", "physical")

TOOL = "pymobiledevice3"
_BELIEVABLE_C = (10, 80)
"""`launch.sh` holds the same bounds."""


def _at(*paths: str, default: str = "") -> Any:
    """A field at the first of these paths. Xcode 27 has moved everything under `properties`."""
    choices = AliasChoices(*(AliasPath(*path.split(".")) for path in paths))
    return Field(default, validation_alias=choices)


def _hardware(key: str, *newer: str, default: str = "") -> Any:
    paths = (f"properties.hardware.{each}" for each in (*newer, key))
    return _at(*paths, f"hardwareProperties.{key}", default=default)


class IPhone(Record):
    udid: str = _hardware("udid")
    """What `xcodebuild` takes. It is not devicectl's own `identifier`."""
    marketing_name: str = _hardware("marketingName")
    product_type: str = _hardware("productType")
    platform: str = _hardware("platform", "osPlatform")
    reality: str = _hardware("reality", "fidelity", default="physical")
    serial_number: str = _hardware("serialNumber")
    name: str = _at("properties.state.name", "deviceProperties.name")
    os_version_number: str = _at(
        "properties.software.osVersionNumber.stringValue", "deviceProperties.osVersionNumber"
    )
    os_build_update: str = _at(
        "properties.software.osBuildVersions.buildVersion.name", "deviceProperties.osBuildUpdate"
    )
    developer_mode_status: str | dict[str, Any] = _at(
        "properties.state.developerModeStatus", "deviceProperties.developerModeStatus"
    )
    """A word, or from Xcode 27 on an object with that word as its key."""
    pairing_state: str = _at(
        "properties.connection.pairingState", "connectionProperties.pairingState"
    )
    tunnel_state: str = _at("properties.connection.state", "connectionProperties.tunnelState")

    @property
    def trouble(self) -> str | None:
        """Why it cannot run tests. A tunnel that is merely `disconnected` opens on demand."""
        if self.pairing_state == "unpaired":
            return "it is not paired; unlock it and trust this Mac"
        if self.tunnel_state == "unavailable":
            return "it is not connected; plug it in"
        if "disabled" in self.developer_mode_status:
            return "Developer Mode is off; turn it on under Settings, Privacy & Security"
        return None

    @property
    def fingerprint(self) -> dict[str, str]:
        known = {"hardware": self.product_type, "os_build": self.os_build_update}
        return {key: value for key, value in known.items() if value}

    @property
    def device(self) -> Device:
        return Device(
            id=self.udid,
            product=f"Apple {self.marketing_name}",
            os=f"iOS {self.os_version_number}",
            simulated=self.serial_number == "SIMULATED",
            fingerprint=self.fingerprint,
        )


def known_iphones() -> list[IPhone]:
    """Every physical iOS device that this Mac knows, connected or not."""
    with TemporaryDirectory(prefix="coldlap-") as scratch:
        path = Path(scratch, "devices.json")
        ran = run_command(["xcrun", "devicectl", "list", "devices", "--json-output", path], 60)
        try:
            listed = json.loads(path.read_bytes())["result"]["devices"]
            found = list(map(IPhone.model_validate, listed))
        except (OSError, ValueError, KeyError):
            raise DeviceError(
                f"`xcrun devicectl list devices` failed: {ran.output.strip()[-300:]} "
                "It needs Xcode 15 or later; check `xcode-select -p`."
            ) from None
    return [each for each in found if each.udid and (each.platform, each.reality) == _REAL]


def read_details(text: str) -> IPhone:
    """Reads the JSON of `devicectl device info details`. Without it, nothing is known."""
    try:
        return IPhone.model_validate(json.loads(text)["result"])
    except (ValueError, KeyError, TypeError):
        return IPhone()


def battery_of(udid: str) -> Conditions:
    if not shutil.which(TOOL):
        return Conditions()
    command = [TOOL, "diagnostics", "battery", "single", "--udid", udid]
    return read_battery(run_command(command, 60).output)


def read_battery(text: str) -> Conditions:
    """Reads the tool's JSON, also with log lines around it. Any key can be missing."""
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
