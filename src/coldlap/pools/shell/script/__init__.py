"""The shell that runs on the phone, for mksh and toybox. The parts are joined into one file."""

from importlib.resources import files


def _joined(*parts: str) -> str:
    return "\n".join((files(__name__) / f"{part}.sh").read_text() for part in parts)


LAP_SCRIPT = _joined("common", "identity", "sensors", "clocks", "gate", "lap", "main")

# These two travel as commands, so that looking at a phone writes nothing to it.
IDENTIFY = _joined("common", "identity")
LOOK = _joined("common", "sensors") + "\ndump_sensors\nconditions now"
