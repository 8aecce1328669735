"""A real sshd on loopback, and boards behind it. Only their /sys, /proc and root are simulated."""

import os
import shlex
import shutil
import socket
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from coldlap.system.child import Child
from tests.support.cli import eventually

POLICY = "sys/devices/system/cpu/cpufreq/policy0"
ZONE = "sys/class/thermal/thermal_zone0"
_FILES = {
    "etc/os-release": 'PRETTY_NAME="Simulated Linux 12"',
    "proc/device-tree/model": "Simulated Board\0",
    "proc/meminfo": "MemTotal: 4000000 kB\nMemFree: 100 kB\nMemAvailable: 3000000 kB",
    f"{ZONE}/type": "cpu-thermal",
    f"{ZONE}/temp": "45100",
    f"{POLICY}/related_cpus": "0 1 2 3",
    f"{POLICY}/scaling_available_frequencies": "600000 1000000 1800000",
    f"{POLICY}/scaling_governor": "ondemand",
    f"{POLICY}/scaling_min_freq": "600000",
    f"{POLICY}/scaling_max_freq": "1800000",
}
_ID = 'if [ "$1" = -u ]; then echo "$SIM_UID"; else echo "uid=$SIM_UID(someone)"; fi'
_SUDO = '[ "$1" = -n ] && shift && SIM_UID=0 exec "$@"'
_NO_SUDO = 'echo "sudo: a password is required" >&2; exit 1'


class Board:
    """`shell` is its sh: dash, bash or busybox. A `real` one shows this machine's own /sys."""

    def __init__(self, folder, name, shell="dash", sudo=True, real=False):
        self.folder, self.name = folder, name
        self.home, self.bin, self.root = (folder / each for each in ("home", "bin", "root"))
        for each in (self.home, self.bin):
            each.mkdir(parents=True)
        (self.bin / "sh").symlink_to(shutil.which(shell))
        env = {"HOME": self.home, "PATH": f"{self.bin}:/usr/bin:/bin"}
        if not real:
            env |= {"COLDLAP_ROOT": self.root, "SIM_UID": 1000}
            self._simulate(sudo)
        exports = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in env.items())
        (folder / "login").write_text(
            f'export {exports}; cd; echo Welcome; exec sh -c "$SSH_ORIGINAL_COMMAND"\n'
        )

    def _simulate(self, sudo):
        for name, text in (_FILES | {"proc/sys/kernel/random/boot_id": uuid.uuid4()}).items():
            self.show(name, text)
        (self.root / POLICY / "scaling_cur_freq").symlink_to("scaling_max_freq")
        for name, code in {"id": _ID, "sudo": _SUDO if sudo else _NO_SUDO}.items():
            (self.bin / name).write_text(f"#!/bin/sh\n{code}\n")
            (self.bin / name).chmod(0o755)

    def show(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(f"{text}\n")

    def changes(self):
        now = {name: (self.root / name).read_text().strip() for name in _FILES if POLICY in name}
        return {Path(name).name: text for name, text in now.items() if text != _FILES[name]}

    def processes(self):
        """Those that it runs, known by their working folder."""
        found = psutil.process_iter(["cwd"])
        return [each for each in found if Path(each.info["cwd"] or "/").is_relative_to(self.folder)]


class Sshd:
    """`config` is a file for `ssh -F` that knows every board. Nobody's ~/.ssh is read."""

    def __init__(self, folder):
        self.folder, self.boards, self._added = Path(folder).absolute(), [], 0
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config, self.known_hosts = self.folder / "ssh_config", self.folder / "known_hosts"
        for key in ("host_key", "user_key"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key]
            subprocess.run(keygen, check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.known_hosts.write_text(f"boards {(self.folder / 'host_key.pub').read_text()}")
        self.config.touch()
        (self.folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.folder}/host_key\n"
            f"AuthorizedKeysFile {self.folder}/user_key.pub\nAuthenticationMethods publickey\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\nAcceptEnv SIM_BOARD\n"
            f'SetEnv HOME={self.folder}\nForceCommand exec /bin/sh "$SIM_BOARD/login"\n'
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # Root's sshd does not start without it.
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        self._server = Child([sshd, "-D", "-e", "-f", self.folder / "sshd_config"])
        eventually(lambda: "listening" in self._server.output(), explain=self._server.output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()
        self._server.close()

    def add(self, name="board", **options):
        """For the options see `Board`."""
        self._added += 1
        self.boards.append(board := Board(self.folder / str(self._added), name, **options))
        self.name(board, name)
        return board

    def name(self, board, name, **settings):
        usual = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "IdentityFile": self.folder / "user_key",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "HostKeyAlias": "boards",
            "UserKnownHostsFile": self.known_hosts,
            "KexAlgorithms": "curve25519-sha256",  # The default takes ten times as long.
            "SetEnv": f"SIM_BOARD={board.folder}",
        }
        with self.config.open("a") as file:
            file.write(f"Host {name}\n")
            file.writelines(f"  {key} {value}\n" for key, value in (usual | settings).items())

    def pool(self, **changes):
        """The settings of a pool of all its boards."""
        hosts = [board.name for board in self.boards]
        return {"kind": "ssh", "hosts": hosts, "ssh_config": str(self.config)} | changes

    def connections(self):
        """The server's processes for them. Kill one to drop it, or suspend it to stall it."""
        found = []
        for each in psutil.Process(self._server.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                found += [each] * each.name().startswith("sshd")
        return found

    def clear(self):
        left = [process for board in self.boards for process in board.processes()]
        for process in (*self.connections(), *left):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.boards.clear()
        self.config.write_text("")
