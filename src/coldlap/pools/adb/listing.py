"""Reads `adb devices -l`. adbutils splits it on spaces, which a serial or a state can hold."""

import re

from coldlap.pools.shell.attached.transport import Listed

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
# A serial can begin with a space, and a row is padded with more.
_ROW = re.compile(rf"(?P<address> *\S.*?)\s+(?P<state>device|{'|'.join(_ADVICE)})(?P<rest>\s.*|)")


def read_listing(text: str) -> list[Listed]:
    return [
        Listed(row["address"], _ADVICE.get(row["state"]), _transport_id(row["rest"]))
        for row in filter(None, map(_ROW.fullmatch, text.splitlines()))
    ]


def _transport_id(details: str) -> str | None:
    found = re.search(r" transport_id:(\d+)", details)
    return found[1] if found else None
