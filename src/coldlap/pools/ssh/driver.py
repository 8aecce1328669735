"""The user's OpenSSH client, with one connection to a host that all commands share.

Which board this is.

One Linux board behind SSH.

Reserves the Linux boards that a pool names.
"""

import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain
from math import ceil
from pathlib import Path
from typing import IO, BinaryIO, get_args

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.pool import Architecture, Device
from coldlap.core.words import span
from coldlap.pools.shell.driver import AttachedDriver
from coldlap.pools.shell.readings import Identity, Tags
from coldlap.pools.shell.script import scripts_for
from coldlap.pools.shell.transport import (
    SU_PROMPTS_S,
    Listed,
    Shell,
    Transport,
    TransportError,
    await_input,
    lines_in,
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


_PLACEHOLDERS = ("to be filled", "default string", "system product name")


def read_identity(tags: Tags, host: str) -> Identity:
    """Its id is its name, since boards that were flashed from one image share every other."""
    system, architecture, *_ = (*tags.words("system"), "", "")
    if system != "Linux":
        raise DeviceError(f"It runs {system or 'an unknown system'}, and an ssh pool needs Linux.")
    product, cpu = tags.text("product").strip("\0 "), " ".join(tags.words("cpu"))
    if product.lower().startswith(_PLACEHOLDERS):
        product = ""
    device = Device(
        id=host,
        product=product or cpu or f"Linux {architecture}",
        os=tags.text("os").strip("\"'") or "Linux",
        simulated=bool(tags.text("simulated")),
        fingerprint={"architecture": architecture, "cpu": cpu},
    )
    return Identity(device=device, boot=tags.text("boot") or None).completed(tags)


_BEGIN = b"coldlap-begin\n"
# The login shell may be fish or csh, and may print a greeting. So it gets only this plain line,
# and sh reads the real command from its input.
_READ_COMMAND = """sh -c 'read -r c; echo coldlap-begin; eval "$(printf %b "$c")" 2>&1'"""
_SSH_FAILED = 255


class Board(Shell):
    def __init__(self, pool: Settings, host: str) -> None:
        self.address, self._timeout_s = host, pool.call_timeout_s
        self.client = Client(pool, host)

    def run(self, command: str, stdin: bytes = b"", extra_s: float = 0) -> str:
        deadline = time.monotonic() + self._timeout_s + extra_s
        chunks = self._output(command, [stdin], lambda: deadline - time.monotonic())
        return b"".join(chunks).decode(errors="replace")

    def lines(self, command: str, silence_s: float) -> Generator[str, None, None]:
        ended = threading.Event()

        def signs_of_life() -> Iterator[bytes]:
            while not ended.wait(self._timeout_s / 2):
                yield b"\n"

        try:
            yield from lines_in(
                lambda left_s: self._output(command, signs_of_life(), left_s), silence_s
            )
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
            return sent_at + self._timeout_s - time.monotonic()

        if said := b"".join(self._output(f"cat >{path}", chunks(), left_s)):
            raise DeviceError(
                f"The board refused a file: {said.decode(errors='replace').strip()[-200:]}. "
                "Free some space, or name another folder in the pool's file."
            )

    def identify(self, *, try_root: bool = False) -> Identity:
        command = f"{scripts_for('linux').identify}\nroot={int(try_root)}\nidentity"
        return read_identity(Tags(self.run(command, extra_s=SU_PROMPTS_S * try_root)), self.address)

    def _output(
        self, command: str, stdin: Iterable[bytes], left_s: Callable[[], float]
    ) -> Generator[bytes, None, None]:
        line = command.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n"
        started, greeting = time.monotonic(), b""
        with tempfile.TemporaryFile() as errors:
            ssh = self.client.start(_READ_COMMAND, errors)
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
                self.client.disconnect()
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
            raise self.client.failure("The connection to the board was lost", said)
        if _BEGIN not in greeting:
            said += greeting.decode(errors="replace")
            raise self.client.failure("The board's login does not run `sh`", said)


def _write(pipe: IO[bytes], first: bytes, rest: Iterable[bytes]) -> None:
    # The reader tells of a command that ended early. It may have closed the source by then.
    with suppress(OSError, ValueError), pipe:
        for chunk in chain([first], rest):
            pipe.write(chunk)
            pipe.flush()


def _read(pipe: IO[bytes], left_s: Callable[[], float]) -> Iterator[bytes]:
    while True:
        await_input(pipe, left_s)
        if not (chunk := os.read(pipe.fileno(), 2**16)):
            return
        yield chunk


class Ssh(Transport):
    none_listed = "The pool has no board. List some under hosts in its file."
    about_programs = "Install coreutils and util-linux on it"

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

    def shell(self, address: str) -> Board:
        return self._boards[address]

    def is_named(self, device: str, address: str) -> bool:
        return address in self._boards

    def private_words(self) -> list[str]:
        names = [name for board in self._boards.values() for name in board.client.names()]
        return [*self._boards, *names, str(self._pool.ssh_config or "")]

    def problem_with(self, identity: Identity) -> str | None:
        found, wanted = identity.device.fingerprint.get("architecture"), self._pool.architecture
        if wanted and found != wanted:
            return f"it is {found}, and its pool is {wanted}. Move it to another pool"
        return super().problem_with(identity)


class PoolDriver(AttachedDriver[Settings]):
    def new_transport(self) -> tuple[Ssh, str]:
        return Ssh(self.pool), ""

    def architecture(self) -> Architecture:
        """As the boards say, or else as they last said, so that a job can wait for them."""
        if self.pool.architecture:
            return self.pool.architecture
        seen = self._scanner.scan(hurry=True)
        found = {each.architecture: each.id for each in seen if each.architecture}
        if not found:
            reasons = " ".join(f"{each.id}: {each.reason}." for each in seen)
            raise DeviceError(f"No board of {self.pool.name} can be used. {reasons}")
        known: list[Architecture] = [each for each in get_args(Architecture) if each in found]
        if len(found) > 1 or not known:
            which = " and ".join(f"{board} is {each}" for each, board in found.items())
            raise InputError(
                f"In the pool {self.pool.name}, {which}. A pool's boards must be all aarch64 or "
                "all x86_64. Give each sort its own pool, and install a 64-bit system on each."
            )
        return known[0]
