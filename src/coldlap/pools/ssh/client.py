"""The user's OpenSSH client, with one connection to a host that all commands share."""

import re
import shutil
import subprocess
import tempfile
import threading
import time
import weakref
from contextlib import ExitStack
from math import ceil
from pathlib import Path
from typing import IO

from coldlap.core.errors import DeviceError
from coldlap.core.words import span
from coldlap.pools.ssh.settings import Settings
from coldlap.system.child import Child, run_command

# All else is left to the user's settings, above all whether a host's key is trusted.
_OPTIONS = {
    "BatchMode": "yes",
    "ClearAllForwardings": "yes",
    "ControlPersist": "no",
    "RemoteCommand": "none",
    "RequestTTY": "no",
    "ServerAliveCountMax": 3,
}
_ADVICE = {
    "IDENTIFICATION HAS CHANGED": "Its host key has changed. If you expect that, remove the old "
    "one with `ssh-keygen -R`, and run `{ssh}` once",
    "Host key verification failed": "Run `{ssh}` once, to check and accept its host key",
    "Permission denied": "coldlap types no password, so let `{ssh}` log in with a key or an agent",
}


class Client:
    def __init__(self, pool: Settings, host: str) -> None:
        self._host, self._timeout_s = host, pool.call_timeout_s
        self._ssh = ["ssh", *(["-F", str(pool.ssh_config)] if pool.ssh_config else [])]
        self._lock, self._held = threading.Lock(), ExitStack()
        self._shared: tuple[Child, Path] | None = None
        weakref.finalize(self, self._held.close)

    def start(self, command: str, errors: IO[bytes]) -> subprocess.Popen[bytes]:
        """In a session of its own, so that Ctrl-C does not end a command that cleans up."""
        argv = self._argv(self._socket(), "-o", "ControlMaster=no")
        return subprocess.Popen(
            [*argv, command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )

    def disconnect(self) -> None:
        with self._lock:
            self._held.close()
            self._shared = None

    def names(self) -> list[str]:
        """What the user's settings make of the host's name. This connects to nothing."""
        if not shutil.which("ssh"):
            return []
        settings = run_command([*self._ssh, "-G", "--", self._host], self._timeout_s).output
        names = re.findall(r"^(?:user|hostname|proxyjump) (\S+)", settings, re.M)
        return [name for name in names if name != "root"]

    def failure(self, what: str, said: str) -> DeviceError:
        lines = [line.strip(" .\r") for line in said.splitlines() if line.strip()]
        advice = next((text for sign, text in _ADVICE.items() if sign in said), None)
        step = (advice or "See that `{ssh}` works").format(ssh=" ".join([*self._ssh, self._host]))
        return DeviceError(f"{what}{f': {lines[-1]}' if lines else ''}. {step}.")

    def _socket(self) -> Path:
        """That of the shared connection, which is made anew if it has been lost."""
        with self._lock:
            if not self._shared or self._shared[0].process.poll() is not None:
                self._held.close()
                self._shared = None
                self._shared = self._connect()
            return self._shared[1]

    def _connect(self) -> tuple[Child, Path]:
        # A socket's path may hold only about 100 bytes, which a long TMPDIR would use up.
        folder = tempfile.mkdtemp(prefix="coldlap-ssh-", dir="/tmp")
        self._held.callback(shutil.rmtree, folder, ignore_errors=True)
        socket, deadline = Path(folder, "socket"), time.monotonic() + self._timeout_s
        master = self._held.enter_context(Child(self._argv(socket, "-M", "-N")))
        while not socket.exists():
            if master.process.poll() is not None or time.monotonic() > deadline:
                said = master.output() or f"no answer within {span(self._timeout_s)}"
                self._held.close()
                raise self.failure("It cannot be reached", said)
            time.sleep(0.01)  # Not `pause`, since cleaning up needs a connection too.
        return master, socket

    def _argv(self, socket: Path, *more: str) -> list[str]:
        timeouts = dict.fromkeys(("ConnectTimeout", "ServerAliveInterval"), ceil(self._timeout_s))
        options = (f"-o{name}={value}" for name, value in (_OPTIONS | timeouts).items())
        return [*self._ssh, *options, "-S", str(socket), *more, "--", self._host]
