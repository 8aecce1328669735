"""Tells a fault of the lab from a fault of the program, and words each."""

import signal

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.words import span
from coldlap.pools.shell.settings import AndroidPool
from coldlap.pools.shell.tags import Tags
from coldlap.runners.log import cause_in

NO_ROOT = (
    "it grants no root by `su 0`, `su -c` or `adb root`. "
    "Allow Shell in its root manager, or use a pool without 'root: true'"
)
_SIGNALS = {128 + number: number.name for number in signal.Signals if number.name != "SIGKILL"}
_KILLED = 137


class NotReadyError(DeviceError):
    """The phone is warm or flat. Its job can move, but the phone is not broken."""


def lab_fault(words: list[str], pool: AndroidPool) -> DeviceError:
    """What a `fault` line of the script means."""
    cooldown = pool.cooldown
    within = f"within {span(cooldown.max_wait_s)}"
    mend = "Give it more air, or change cooldown in the pool's file."
    match words:
        case ["warm", tenths, limit]:
            return NotReadyError(
                f"The phone did not cool {within}: it is at {int(tenths) / 10:.1f} °C "
                f"and the limit is {int(limit) / 10:.1f} °C. {mend}"
            )
        case ["status", status]:
            return NotReadyError(
                f"The phone did not cool {within}: its thermal status is {status}. {mend}"
            )
        case ["battery", percent]:
            return NotReadyError(
                f"The phone's battery is at {percent} %, below the pool's least of "
                f"{cooldown.min_battery_percent:g} %. Charge it."
            )
        case ["root"]:
            return DeviceError(f"The phone is refused: {NO_ROOT}.")
        case ["full"]:
            return DeviceError("The phone's storage is full or cannot be written. Free some space.")
        case ["taken", token]:
            return DeviceError(
                f"The phone is running the laps of a later lease ({token}). "
                "All that share a phone must share one store."
            )
    return DeviceError(f"The lap script failed: {' '.join(words)}.")


def check_exit(tags: Tags, runner: str, pool: AndroidPool) -> None:
    """Raises `ProgramError` unless the runner exited with 0."""
    status = tags.text("status")
    if status == "0":
        return
    if not status.isdecimal():
        raise ProgramError(
            f"{runner} did not end within {span(pool.lap_timeout_s)}. "
            "Raise lap_timeout_s or lower iterations in the pool's file."
        )
    if int(status) == _KILLED:
        why = "as the low-memory killer was at work" if "Kill" in tags.text("killer") else None
        raise ProgramError(
            f"{runner} was killed, {why or 'most likely for want of memory'}. "
            "Use a smaller program, or a phone with more memory."
        )
    name = _SIGNALS.get(int(status))
    ending = f"crashed with {name}" if name else f"exited with status {status}"
    output = tags.text("output").strip()
    cause = cause_in(f"{output}\n{tags.text('logcat')}") or output.rpartition("\n")[2][:300]
    raise ProgramError(f"{runner} {ending}: {cause or 'it logged no cause'}")
