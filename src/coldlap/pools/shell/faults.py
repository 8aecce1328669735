"""Tells a fault of the lab from a fault of the program, and words each."""

from coldlap.core.errors import DeviceError, KilledError, ProgramError
from coldlap.core.words import span
from coldlap.pools.shell.settings import ShellPool
from coldlap.pools.shell.tags import Tags
from coldlap.runners.base import Runner

# Linux's numbers on ARM and x86. This machine's can differ: on a Mac, 7 is SIGEMT.
_SIGNAL_NAMES = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT "
    "STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
_SIGNALS = {status: f"SIG{name}" for status, name in enumerate(_SIGNAL_NAMES.split(), start=129)}
_KILLED = 137


class NotReadyError(DeviceError):
    """The device is warm or flat. Its job can move, but the device is not broken."""


def no_root(pool: ShellPool) -> str:
    return f"it grants no root {pool.ways_to_root}, or use a pool without 'root: true'"


def lab_fault(words: list[str], pool: ShellPool) -> DeviceError:
    """What a `fault` line of the script means."""
    cooldown, noun = pool.cooldown, pool.noun
    within = f"within {span(cooldown.max_wait_s)}"
    mend = "Give it more air, or change cooldown in the pool's file."
    match words:
        case ["warm", tenths, limit]:
            return NotReadyError(
                f"The {noun} did not cool {within}: it is at {int(tenths) / 10:.1f} °C "
                f"and the limit is {int(limit) / 10:.1f} °C. {mend}"
            )
        case ["status", status]:
            return NotReadyError(
                f"The {noun} did not cool {within}: its thermal status is {status}. {mend}"
            )
        case ["battery", percent]:
            return NotReadyError(
                f"The {noun}'s battery is at {percent} %, below the pool's minimum of "
                f"{cooldown.min_battery_percent:g} %. Charge it."
            )
        case ["root"]:
            return DeviceError(f"The {noun} is refused: {no_root(pool)}.")
        case ["full"]:
            return DeviceError(
                f"The {noun}'s storage is full or cannot be written. Free some space."
            )
        case ["pipes"]:
            return DeviceError(
                f"The {noun} lets no pipe be opened through /proc, which taking turns needs. "
                "Report this with the archive that `coldlap doctor --pool` writes."
            )
        case ["taken", token]:
            return DeviceError(
                f"The {noun} is running the laps of a later lease ({token}). "
                f"All that share a {noun} must share one store."
            )
    return DeviceError(f"The lap script failed: {' '.join(words)}.")


def exit_fault(
    tags: Tags, slot: int, runner: Runner, cause: str | None, pool: ShellPool
) -> ProgramError:
    """What it means that a runner did not exit with 0."""
    status, name = tags.text(f"{slot}.status"), runner.executable or runner.name
    if not status.isdecimal():
        return ProgramError(
            f"{name} did not end within {span(pool.lap_timeout_s)}. "
            "Raise lap_timeout_s or lower iterations in the pool's file."
        )
    if int(status) == _KILLED:
        seen = "Kill" in tags.text(f"{slot}.killer")
        why = "as the low-memory killer was at work" if seen else "most likely for want of memory"
        return KilledError(
            f"{name} was killed, {why}. Use a smaller program, or a {pool.noun} with more memory."
        )
    signal = _SIGNALS.get(int(status))
    ending = f"crashed with {signal}" if signal else f"exited with status {status}"
    cause = cause or tags.text(f"{slot}.output").strip().rpartition("\n")[2][:300]
    return ProgramError(f"{name} {ending}: {cause or 'it logged no cause'}")
