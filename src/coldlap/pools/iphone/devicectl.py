"""Reads what Xcode's `devicectl` says about iPhones."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from coldlap.core.base import Record
from coldlap.core.errors import DeviceError
from coldlap.core.pool import Device
from coldlap.system.child import run_command

_GROUPS = ("hardwareProperties", "deviceProperties", "connectionProperties")
_REAL = ("iOS", "physical")


class IPhone(Record):
    model_config = ConfigDict(alias_generator=to_camel)

    udid: str = ""
    """What `xcodebuild` takes. It is not devicectl's own `identifier`."""
    marketing_name: str = ""
    product_type: str = ""
    platform: str = ""
    reality: str = "physical"
    serial_number: str = ""
    os_version_number: str = ""
    os_build_update: str = ""
    developer_mode_status: str = ""
    pairing_state: str = ""
    tunnel_state: str = ""

    @property
    def trouble(self) -> str | None:
        """Why it cannot run tests. A tunnel that is merely `disconnected` opens on demand."""
        if self.pairing_state == "unpaired":
            return "it is not paired; unlock it and trust this Mac"
        if self.tunnel_state == "unavailable":
            return "it is not connected; plug it in"
        if self.developer_mode_status == "disabled":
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
        except (OSError, ValueError, KeyError):
            raise DeviceError(
                f"`xcrun devicectl list devices` failed: {ran.output.strip()[-300:]} "
                "It needs Xcode 15 or later; check `xcode-select -p`."
            ) from None
    flat = ({k: v for group in _GROUPS for k, v in each.get(group, {}).items()} for each in listed)
    found = map(IPhone.model_validate, flat)
    return [each for each in found if each.udid and (each.platform, each.reality) == _REAL]


def read_details(text: str) -> IPhone:
    """Reads `devicectl device info details`, whose bullets vary with the locale."""
    pairs = re.findall(r"^\W*(\w+): +(\S.*?)\s*$", text, re.M)
    return IPhone.model_validate(dict(reversed(pairs)))
