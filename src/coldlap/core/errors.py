"""Errors, sorted by what the caller should do. Retry policy reads the type, never the message."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from coldlap.core.addresses import without_secrets

_PARTS = re.compile(r"[^\W_]+")
_LISTED = 60


class ColdlapError(Exception):
    """An error whose message is fit for a user: what went wrong, and the next step."""

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class InputError(ColdlapError):
    """An argument or a file is wrong. Trying again cannot help."""


class DeviceError(ColdlapError):
    """A device or a service failed. Trying again, maybe elsewhere, can help."""


class LastingError(DeviceError):
    """The lab is at fault, in a way that trying again soon does not mend."""


class WaitExpiredError(LastingError):
    """No device became ready before the deadline, so another try would only wait again."""


class AbsentError(DeviceError):
    """No device of the pool is there. Trying again at once cannot help, but one may return."""


class LeaseLostError(DeviceError):
    """The lease expired or was taken away, so what its holder measured since is refused."""


class StoreError(DeviceError):
    """The database or the disk failed, which is not a fault of any device."""


class CannotExportError(DeviceError):
    """The export failed for want of weights, memory, disk or a package. The model may be fine."""


class ProgramError(ColdlapError):
    """The program did not export, load or run. That is a result."""

    slot: int | None = None
    """Among laps that took turns, the one whose program failed."""


class KilledError(ProgramError):
    """The runner got SIGKILL, as when memory runs out. If every try does, the program is why."""


def is_worth_another_try(error: BaseException) -> bool:
    return isinstance(error, DeviceError | KilledError) and not isinstance(error, LastingError)


def suggest(name: str, valid: Iterable[str]) -> str:
    """The next step for a name that is not among the valid ones."""
    choices = sorted(set(valid))
    if meant := _nearest(name, choices):
        return f"Did you mean {meant!r}?"
    more = f" and {len(choices) - _LISTED} more" if len(choices) > _LISTED else ""
    return (
        f"Choose from: {', '.join(choices[:_LISTED])}{more}." if choices else "There is none yet."
    )


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    return InputError(f"Unknown {what} {name!r}. {suggest(name, valid)}")


def _nearest(name: str, valid: Iterable[str]) -> str | None:
    """The valid name that was most likely meant, if this one is a slip of the finger.

    difflib's score alone cannot tell: it rates `int4` as closer to `int8` than `rnu` is to `run`.
    """
    typed = name.casefold()
    close = [each for each in sorted(valid) if _is_a_slip(typed, each.casefold())]
    return max(
        close, key=lambda each: SequenceMatcher(None, typed, each.casefold()).ratio(), default=None
    )


def _is_a_slip(typed: str, name: str) -> bool:
    parts = _PARTS.findall(name)[:20]
    runs = {"".join(parts[a:b]) for a in range(len(parts)) for b in range(a + 1, len(parts) + 1)}
    whole, typed = "".join(parts), "".join(_PARTS.findall(typed))
    # Some of its words are enough, as `memory` is for `memory_gb`, and so is its start.
    if len(typed) >= 3 and (typed in runs or whole.startswith(typed)):
        return True
    is_long_word = whole.isalpha() and len(whole) >= 6 and typed[:3] == whole[:3]
    if _edits(typed, whole) <= (2 if is_long_word else 1):
        return True
    return len(typed) >= 6 and any(_edits(typed, run) <= 1 for run in runs)


def _swap(typed: str, meant: str) -> int:
    """The cost of one wrong sign. Another digit names another thing, unless it is the next key."""
    if typed.isdecimal() and meant.isdecimal() and abs(int(typed) - int(meant)) > 1:
        return 3
    return int(typed != meant)


def _edits(one: str, other: str) -> int:
    """Counts the letters that were added, dropped, replaced or swapped. It is exact up to 2."""
    if abs(len(one) - len(other)) > 2:
        return 3
    table = [list(range(i, i + len(other) + 1)) for i in range(len(one) + 1)]
    for i, a in enumerate(one, 1):
        for j, b in enumerate(other, 1):
            ways = [table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + _swap(a, b)]
            if i > 1 and j > 1 and (a, one[i - 2]) == (other[j - 2], b):
                ways.append(table[i - 2][j - 2] + 1)
            table[i][j] = min(ways)
    return table[-1][-1]
