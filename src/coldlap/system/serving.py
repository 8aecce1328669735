"""The child's end of `Remote`. It needs only the standard library, so any environment runs it."""

import gc
import importlib
import importlib.util
import json
import os
import resource
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

Progress = Callable[[str], None]


class RefusalError(Exception):
    """A failure whose message already tells a user the cause and the next step."""


class Served:
    """An object whose methods the parent calls."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def progress(self, text: str) -> None:
        self._send("progress", text)

    def serve(self) -> None:
        while True:
            try:
                method, arguments = json.loads(self.connection.recv_bytes())
            except (EOFError, ConnectionError):
                return
            try:
                self._send("value", getattr(self, method)(**arguments))
            except RefusalError as error:
                self._send("refusal", str(error))
            except Exception as error:
                self._send("error", in_brief(error))

    def _send(self, kind: str, content: object) -> None:
        sys.stdout.flush()
        self.connection.send_bytes(json.dumps([kind, content]).encode())


def peak_mb() -> float:
    """The most memory that this process has had."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def in_brief(error: Exception) -> str:
    """The error, and the line that raised it: in the user's own code, if any was involved."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
    frame = [frames[-1], *(each for each in frames if not each.filename.startswith(libraries))][-1]
    cause = " ".join(str(error).split())[:600]
    return f"{type(error).__name__}: {cause} ({Path(frame.filename).name}:{frame.lineno})."


def _main(target: str, argument: str) -> None:
    """Serves a class on the descriptor that `argument` names, or calls a function with it."""
    # coldlap is loaded by its place, so that none of its environment shadows this one's packages.
    package = Path(__file__).parents[1]
    sys.path = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    spec = importlib.util.spec_from_file_location("coldlap", package / "__init__.py")
    assert spec
    sys.modules["coldlap"] = importlib.util.module_from_spec(spec)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    module, _, name = target.partition(":")
    # What imports make lives for ever, and torch's import is a third shorter this way.
    gc.disable()
    found = getattr(importlib.import_module(module), name)
    gc.freeze()
    gc.enable()
    if not isinstance(found, type):
        sys.exit(found(argument))
    os.set_inheritable(int(argument), False)
    found(Connection(int(argument))).serve()


if __name__ == "__main__":
    _main(*sys.argv[1:])
