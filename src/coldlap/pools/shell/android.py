"""Which Android phone this is."""

import re

from coldlap.core.pool import Device
from coldlap.pools.shell.identity import Identity
from coldlap.pools.shell.tags import Tags

_FINGERPRINT = {
    "build": "ro.build.fingerprint",
    "sdk": "ro.build.version.sdk",
    "abi": "ro.product.cpu.abi",
    "board": "ro.board.platform",
    "soc": "ro.soc.model",
}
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


def read_identity(tags: Tags, address: str = "unknown") -> Identity:
    """The unit's id is its own serial number, since adb can list one phone under two names."""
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
    return Identity(device=device, properties=found).completed(tags)
