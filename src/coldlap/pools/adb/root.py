"""Identifies a phone, and finds a way to root on it."""

import time

from coldlap.core.errors import DeviceError
from coldlap.pools.adb.phone import Phone
from coldlap.pools.shell.faults import NO_ROOT
from coldlap.pools.shell.identity import Identity, read_identity
from coldlap.pools.shell.script import IDENTIFY
from coldlap.pools.shell.tags import Tags
from coldlap.system.clock import pause

_SU_PROMPTS_S = 10


def identify(phone: Phone, *, try_su: bool = False) -> Identity:
    text = phone.run(
        f"{IDENTIFY}\nroot={int(try_su)}\nidentity '.*'", extra_s=_SU_PROMPTS_S * try_su
    )
    identity = read_identity(Tags(text), phone.address)
    if not identity.properties:
        raise DeviceError(f"The phone does not answer as Android does: {text.strip()[:200]!r}.")
    return identity


def may_root(identity: Identity) -> bool:
    """`adb root` drops every connection to the phone, so it is tried only under a lease."""
    return bool(identity.root) or identity.properties.get("ro.debuggable") == "1"


def become_root(phone: Phone) -> Identity:
    identity = identify(phone, try_su=True)
    if identity.root:
        return identity
    answer = phone.restart_as_root()
    deadline = time.monotonic() + phone.server.timeout_s
    while answer.startswith("restarting") and time.monotonic() < deadline:
        pause(0.5)
        try:
            identity = identify(phone)
        except DeviceError:
            continue
        if identity.root:
            return identity
    raise DeviceError(f"The phone is refused: {NO_ROOT}. adb said: {answer}.")
