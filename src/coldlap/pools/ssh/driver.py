"""Reserves the Linux boards that a pool names."""

import shutil
from typing import get_args

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.pool import Architecture
from coldlap.pools.shell.attached.driver import AttachedDriver
from coldlap.pools.shell.attached.transport import Listed, Transport, TransportError
from coldlap.pools.shell.identity import Identity
from coldlap.pools.ssh.board import Board
from coldlap.pools.ssh.settings import Settings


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
