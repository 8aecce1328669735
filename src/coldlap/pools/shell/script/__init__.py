"""The shell that runs on a device. Its parts are joined into one file for each system.

It is POSIX shell, tried with mksh and toybox, and with dash, bash and busybox. The folders
`android` and `linux` define the same functions, and hold all in which the two differ.
"""

from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

System = Literal["android", "linux"]


class Scripts(NamedTuple):
    lap: str
    identify: str
    look: str
    """The last two travel as commands, so that looking at a device writes nothing to it."""


@cache
def scripts_for(system: System) -> Scripts:
    def joined(*parts: str) -> str:
        return "\n".join((files(__name__) / f"{part}.sh").read_text() for part in parts)

    identity, sensors = ("identity", f"{system}/identity"), ("sensors", f"{system}/sensors")
    lap = (f"{system}/lap", "clocks", "gate", "lap", "main")
    return Scripts(
        lap=joined("common", *identity, *sensors, *lap),
        identify=_without_comments(joined("common", *identity)),
        look=_without_comments(joined("common", *sensors)) + "\ndump_sensors\nconditions now",
    )


def _without_comments(text: str) -> str:
    """An old adbd takes no command of more than 4096 bytes."""
    lines = (line.strip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith("#"))
