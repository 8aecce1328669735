"""Tells the failures of the machine or its network from those of the model."""

import errno

# By name, since the libraries that define them need not be installed.
_NETWORK = {
    "ConnectionError",
    "gaierror",
    "HfHubHTTPError",
    "LocalEntryNotFoundError",
    "TimeoutError",
    "TransportError",
    "URLError",
}


class MachineError(Exception):
    """The export may well work later, or on another machine. The message names the next step."""


def machine_fault(error: BaseException | None) -> str | None:
    """The cause and the next step, if the machine caused this error or one that led to it."""
    while isinstance(error, Exception):
        said = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".rstrip(":. ")
        if isinstance(error, MachineError):
            return str(error)
        if isinstance(error, ModuleNotFoundError):
            return (
                f"It needs the Python module {error.name!r}. "
                "Install it with pip in the environment that exports."
            )
        if _NETWORK & {kind.__name__ for kind in type(error).__mro__}:
            return f"A download failed ({said}). Check the network, and run again."
        # torch's allocator raises a plain RuntimeError, so only its text tells.
        if isinstance(error, MemoryError) or "DefaultCPUAllocator: " in str(error):
            return f"Memory ran out ({said}). Free some, or use a larger machine."
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM):
            return f"{error.strerror}. Free some, as with `coldlap cache prune`, and run again."
        error = error.__cause__
    return None
