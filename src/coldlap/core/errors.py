"""Errors, sorted by what the caller should do. Retry policy reads the type, never the message."""

from collections.abc import Iterable

from coldlap.core.addresses import without_secrets
from coldlap.core.nearest import nearest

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


class LeaseLostError(DeviceError):
    """The lease expired or was taken away, so what its holder measured since is refused."""


class StoreError(DeviceError):
    """The database or the disk failed, which is no fault of any device."""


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
    if meant := nearest(name, choices):
        return f"Did you mean {meant!r}?"
    more = f" and {len(choices) - _LISTED} more" if len(choices) > _LISTED else ""
    return (
        f"Choose from: {', '.join(choices[:_LISTED])}{more}." if choices else "There is none yet."
    )


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    return InputError(f"Unknown {what} {name!r}. {suggest(name, valid)}")
