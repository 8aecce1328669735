"""Reaches Linux boards through the user's OpenSSH client."""

import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain
from math import ceil
from pathlib import Path
from typing import IO, BinaryIO

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.pool import Architecture, Device
from coldlap.core.words import span
from coldlap.pools.shell.driver import AttachedDriver
from coldlap.pools.shell.readings import Identity, Tags, architecture_in
from coldlap.pools.shell.transport import (
    Listed,
    Shell,
    TimeLeft,
    Transport,
    TransportError,
    await_input,
)
from coldlap.pools.ssh.settings import Settings
from coldlap.system.child import Child, run_command
from coldlap.system.clock import pause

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
_BEGIN = b"coldlap-begin\n"
# The login shell may be fish or csh, and may print a greeting. So it gets only this plain line,
# and sh reads the real command from its input.
_READ_COMMAND = """sh -c 'read -r c; echo coldlap-begin; eval "$(printf %b "$c")" 2>&1'"""
_SSH_FAILED = 255
_PLACEHOLDERS = ("to be filled", "default string", "system product name")


class PoolDriver(AttachedDriver[Settings]):
    def new_transport(self) -> "Ssh":
        return Ssh(self.pool)

    def architecture(self) -> Architecture:
        return self.pool.architecture or super().architecture()


class Ssh(Transport):
    none_listed = "The pool has no board. List some under hosts in its file."

    def __init__(self, pool: Settings) -> None:
        self._pool = pool
        self._boards = {host: Board(pool, host) for host in pool.hosts}

    def listed(self) -> list[Listed]:
        if not shutil.which("ssh"):
            raise TransportError("An ssh pool needs `ssh` on the PATH. Install OpenSSH's client.")
        if (config := self._pool.ssh_config) and not config.exists():
            raise InputError(
                f"The pool {self._pool.name} names the ssh_config {config}, which does not exist. "
                "Correct that path, or leave it out to use ~/.ssh/config."
            )
        return [Listed(host) for host in self._boards]

    def shell(self, address: str) -> "Board":
        return self._boards[address]

    def private_words(self) -> list[str]:
        names = [name for board in self._boards.values() for name in board.names()]
        return [*self._boards, *names, str(self._pool.ssh_config or "")]

    def problem_with(self, identity: Identity) -> str | None:
        found, wanted = identity.architecture, self._pool.architecture
        if wanted and found != wanted:
            return f"it is {found}, and its pool is {wanted}. Move it to another pool"
        return None


class Board(Shell):
    """One board, with a single OpenSSH connection that all its commands share."""

    def __init__(self, pool: Settings, host: str) -> None:
        super().__init__(pool, host)
        self._ssh = ["ssh", *(["-F", str(pool.ssh_config)] if pool.ssh_config else [])]
        self._lock, self._held = threading.Lock(), ExitStack()
        self._shared: tuple[Child, Path] | None = None
        weakref.finalize(self, self._held.close)

    def output(
        self, command: str, stdin: Iterable[bytes], left_s: TimeLeft
    ) -> Generator[bytes, None, None]:
        line = command.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n"
        started, greeting = time.monotonic(), b""
        with tempfile.TemporaryFile() as errors:
            ssh = subprocess.Popen(
                [*self._argv(self._socket(), "-o", "ControlMaster=no"), _READ_COMMAND],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # So that Ctrl-C does not end a command that cleans up.
            )
            assert ssh.stdin and ssh.stdout  # noqa: PT018
            threading.Thread(target=_write, args=(ssh.stdin, line, stdin), daemon=True).start()
            try:
                with closing(ssh.stdout):
                    for chunk in _read(ssh.stdout, left_s):
                        if _BEGIN not in greeting:
                            greeting += chunk
                            chunk = greeting.partition(_BEGIN)[2]
                        yield chunk
                status = ssh.wait()
            except TimeoutError:
                with self._lock:
                    self._disconnect()
                waited = span(time.monotonic() - started)
                raise DeviceError(
                    f"The board gave no answer, after {waited}. Check its network, or restart it."
                ) from None
            finally:
                ssh.kill()
                ssh.wait()
            errors.seek(0)
            said = errors.read().decode(errors="replace")
        if status == _SSH_FAILED or status < 0:
            raise self._failure("The connection to the board was lost", said)
        if _BEGIN not in greeting:
            said += greeting.decode(errors="replace")
            raise self._failure("The board's login does not run `sh`", said)

    def lines(
        self, command: str, silence_s: float, stdin: Iterable[bytes] = ()
    ) -> Generator[str, None, None]:
        ended = threading.Event()

        def signs_of_life() -> Iterator[bytes]:
            while not ended.wait(self.timeout_s / 2):
                yield b"\n"

        try:
            yield from super().lines(command, silence_s, chain(stdin, signs_of_life()))
        finally:
            ended.set()

    def push(self, source: BinaryIO, path: str) -> None:
        sent_at = time.monotonic()

        def chunks() -> Iterator[bytes]:
            nonlocal sent_at
            while chunk := source.read(2**16):
                yield chunk
                sent_at = time.monotonic()

        def left_s() -> float:
            pause()
            return sent_at + self.timeout_s - time.monotonic()

        if said := b"".join(self.output(f"cat >{path}", chunks(), left_s)):
            raise DeviceError(
                f"The board refused a file: {said.decode(errors='replace').strip()[-200:]}. "
                "Free some space, or name another folder in the pool's file."
            )

    def read_identity(self, text: str) -> Identity:
        """Reads a board's identity. Its id is its name: boards of one image share all else."""
        tags = Tags(text)
        system, architecture = tags.text("system"), architecture_in(tags) or ""
        if system != "Linux":
            raise DeviceError(
                f"It runs {system or 'an unknown system'}, and an ssh pool needs Linux."
            )
        product, cpu = tags.text("product").strip("\0 "), " ".join(tags.words("cpu"))
        if product.lower().startswith(_PLACEHOLDERS):
            product = ""
        device = Device(
            id=self.address,
            product=product or cpu or f"Linux {architecture}",
            os=tags.text("os").strip("\"'") or "Linux",
            simulated=bool(tags.text("simulated")),
            fingerprint={"architecture": architecture, "cpu": cpu},
        )
        boot = tags.text("boot") or None
        return Identity(device=device, boot=boot, architecture=architecture).completed(tags)

    def names(self) -> list[str]:
        """Returns the user and hosts that SSH's settings give this board, without connecting."""
        if not shutil.which("ssh"):
            return []
        settings = run_command([*self._ssh, "-G", "--", self.address], self.timeout_s).output
        names = re.findall(r"^(?:user|hostname|proxyjump) (\S+)", settings, re.M)
        return [name for name in names if name != "root"]

    def _failure(self, what: str, said: str) -> DeviceError:
        lines = [line.strip(" .\r") for line in said.splitlines() if line.strip()]
        advice = next((text for sign, text in _ADVICE.items() if sign in said), None)
        step = (advice or "See that `{ssh}` works").format(ssh=" ".join([*self._ssh, self.address]))
        return DeviceError(f"{what}{f': {lines[-1]}' if lines else ''}. {step}.")

    def _socket(self) -> Path:
        """Returns the shared connection's socket, and connects anew if that has been lost."""
        with self._lock:
            if not self._shared or self._shared[0].process.poll() is not None:
                self._disconnect()
                self._shared = self._connect()
            return self._shared[1]

    def _connect(self) -> tuple[Child, Path]:
        # A socket's path may hold only about 100 bytes, which a long TMPDIR would use up.
        folder = tempfile.mkdtemp(prefix="coldlap-ssh-", dir="/tmp")
        self._held.callback(shutil.rmtree, folder, ignore_errors=True)
        socket, deadline = Path(folder, "socket"), time.monotonic() + self.timeout_s
        master = self._held.enter_context(Child(self._argv(socket, "-M", "-N")))
        while not socket.exists():
            if master.process.poll() is not None or time.monotonic() > deadline:
                said = master.output() or f"no answer within {span(self.timeout_s)}"
                self._held.close()
                raise self._failure("It cannot be reached", said)
            time.sleep(0.01)  # Not `pause`, since cleaning up needs a connection too.
        return master, socket

    def _argv(self, socket: Path, *more: str) -> list[str]:
        timeouts = dict.fromkeys(("ConnectTimeout", "ServerAliveInterval"), ceil(self.timeout_s))
        options = (f"-o{name}={value}" for name, value in (_OPTIONS | timeouts).items())
        return [*self._ssh, *options, "-S", str(socket), *more, "--", self.address]

    def _disconnect(self) -> None:
        self._held.close()
        self._shared = None


def _write(pipe: IO[bytes], first: bytes, rest: Iterable[bytes]) -> None:
    # The reader tells of a command that ended early. It may have closed the source by then.
    with suppress(OSError, ValueError), pipe:
        for chunk in chain([first], rest):
            pipe.write(chunk)
            pipe.flush()


def _read(pipe: IO[bytes], left_s: TimeLeft) -> Iterator[bytes]:
    while True:
        await_input(pipe, left_s)
        if not (chunk := os.read(pipe.fileno(), 2**16)):
            return
        yield chunk
