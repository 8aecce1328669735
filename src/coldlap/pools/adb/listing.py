"""Reads `adb devices -l`. adbutils splits it on spaces, which a serial or a state can hold."""

import re
from typing import NamedTuple

ABSENT = "it is not connected. Check its cable"
_ADVICE = {
    "unauthorized": "it is unauthorised. Unlock it and allow USB debugging for this computer",
    "authorizing": "it is still being authorised",
    "connecting": "it is still connecting",
    "offline": "it is offline. Check its cable, or run `adb reconnect`",
    "no permissions": "this user may not open its USB port. Add a udev rule, or join plugdev",
    "bootloader": "it is in its bootloader. Start Android",
    "recovery": "it is in recovery. Start Android",
    "rescue": "it is in rescue mode. Start Android",
    "sideload": "it is waiting for a sideload. Start Android",
    "detached": "it is detached. Run `adb attach`",
}
_ROW = re.compile(rf"(?P<address>\S.*?)\s+(?P<state>device|{'|'.join(_ADVICE)})(?P<rest>\s.*|)")


class Listed(NamedTuple):
    address: str
    """What adb calls its serial. One phone can have several."""
    state: str
    details: dict[str, str]

    @property
    def problem(self) -> str | None:
        return _ADVICE.get(self.state)


def read_listing(text: str) -> list[Listed]:
    rows = filter(None, map(_ROW.fullmatch, text.splitlines()))
    return [
        Listed(row["address"], row["state"], dict(re.findall(r" (\w+):(\S+)", row["rest"])))
        for row in rows
    ]
