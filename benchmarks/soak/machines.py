"""Machines and disks for the soak. As root they are made of namespaces and small file systems."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from tests.support.cli import COMMAND

_INSIDE = "SOAK_HAS_OWN_MOUNTS"


def isolate():
    """Starts this program again with mounts of its own, which vanish however it ends.

    Says whether that is so. It takes root.
    """
    trial = ["unshare", "--mount", "--uts", "mount", "-t", "tmpfs", "trial", "/mnt"]
    can = shutil.which("unshare") and not subprocess.run(trial, capture_output=True).returncode
    if can and _INSIDE not in os.environ:
        os.execvpe("unshare", ["unshare", "--mount", *sys.orig_argv], os.environ | {_INSIDE: "1"})
    return bool(can)


class Disk:
    def __init__(self, path, isolated):
        self.path, self._isolated = path, isolated
        path.mkdir()
        if isolated:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=600m", "soak", path], check=True)

    @contextmanager
    def full(self):
        ballast = self.path / "ballast"
        with ballast.open("wb") as file:
            while free := shutil.disk_usage(self.path).free:
                with suppress(OSError):
                    os.posix_fallocate(file.fileno(), ballast.stat().st_size, free)
        try:
            yield
        finally:
            ballast.unlink()

    def close(self):
        if self._isolated:
            subprocess.run(["umount", "--lazy", self.path], check=True)


class Machine:
    """`coldlap up` or `coldlap worker` with a disk of its own, restarted as systemd would."""

    def __init__(self, name, folder, env, arguments, isolated):
        self.name, self.log = name, folder / f"{name}.log"
        self.disk = Disk(folder / name, isolated)
        self.exits = 0
        """How often it ended without having been killed."""
        own = {"COLDLAP_HOME": str(self.disk.path / "home"), "TMPDIR": str(self.disk.path)}
        self.env = os.environ | env | own
        # Under another host name, the others cannot see that its processes have died.
        renamed = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', name]
        self._argv = [*renamed * isolated, *COMMAND, *map(str, arguments)]
        self.process = None

    def keep_running(self):
        if self.process is None or self.process.poll() is not None:
            self.exits += bool(self.process and self.process.returncode != -signal.SIGKILL)
            with self.log.open("a") as log:
                self.process = subprocess.Popen(self._argv, env=self.env, stdout=log, stderr=log)

    def processes(self, word):
        """Those below its command whose own command line has this word."""
        found = []
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    found += [child] * any(word in part for part in child.cmdline())
        return found

    def close(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(60)
            finally:
                self.process.kill()
        self.disk.close()
