"""One simulated phone, and the cues on which it fails."""

import re
import socket
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from tests.sim.phone import system
from tests.sim.phone.adbd import Link
from tests.sim.phone.hardware import Hardware
from tests.sim.phone.thermal import MODELS

_MACHINES = {"arm64-v8a": "aarch64", "armeabi-v7a": "armv7l", "x86_64": "x86_64", "x86": "i686"}
_STORAGE = ("/data/local/tmp", "/sdcard")


class Phone:
    """`root` is the way that works: "aosp" (`su 0`, `adb root`), "magisk", "adb" or None."""

    def __init__(
        self, folder, serial, *, root="aosp", model=MODELS["pixel3"], speed=50, room_c=23, **cues
    ):
        self.folder, self.serial, self.root = Path(folder).absolute(), serial, root
        self.bin, self.storage = self.folder / "bin", self.folder / "storage"
        self.hardware = Hardware(self.folder, serial, model, speed, room_c)
        self.hardware.properties["ro.debuggable"] = "1" if root in ("aosp", "adb") else "0"
        self.lock = threading.RLock()

        # Cues. Set them at any time, or as keyword arguments.
        self.authorised = True
        self.battery_percent, self.charging = 80, True
        self.capacity_bytes = 32 * 2**30
        self.missing_services = ()
        self.damaged_pushes = 0
        self.slowdown = 1.0
        """How much longer all work takes, with no sign in any sensor or clock."""
        self.machine = None
        """What `uname -m` says, where that does not follow from its ABI."""
        self.cpu = None
        """A processor of qemu's, such as "cortex-a76", on which it runs real ARM code."""
        self.miscomputes = False
        """Real code then runs in its usual time, but its outputs are wrong."""
        self.cues = {}
        """By a runner process's number, from 1: a function, or one of "abort", "low_memory",
        "bus_error", "hang", "slip", "slip_bus" and "drift"."""
        for name, value in cues.items():
            getattr(self, name)
            setattr(self, name, value)
        self.awake = threading.Event()
        """Clear it, and the phone stays listed but answers nothing."""
        self.awake.set()

        # The truth, for tests to check.
        self.runs, self.pushes, self.commands = [], [], []
        self.started_runs = 0

        self.log, self.peak_kb, self.adbd_is_root = [], 0, False
        self._plugged, self._links = True, set()
        system.install(self.bin)
        for path in _STORAGE:
            Path(self.on_disk(path)).mkdir(parents=True)
        self._tools = system.listen(partial(system.answer_tool, self))
        self._adbd = system.listen(self._link)
        self.address = f"127.0.0.1:{self._adbd.getsockname()[1]}"

    def set_room(self, celsius):
        with self.lock:
            self.hardware.settle()
            self.hardware.body.room_c = celsius

    def heat(self, skin_c):
        with self.lock:
            self.hardware.settle()
            body = self.hardware.body
            body.fast_c, body.battery_c = skin_c - body.soak_c, skin_c - 1

    def unplug(self):
        self._plugged = False
        self.drop_links()

    def plug(self):
        self._plugged = True

    def changes(self):
        """The settings that are not as they were at first."""
        with self.lock:
            return self.hardware.changes()

    def processes(self):
        """Those that this phone started, known by their working folder."""
        found = psutil.process_iter(["cwd"])
        return [each for each in found if Path(each.info["cwd"] or "/").is_relative_to(self.folder)]

    def close(self):
        self.awake.set()
        self.unplug()
        for listener in (self._adbd, self._tools):
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def drop_links(self):
        for link in list(self._links):
            with suppress(OSError):
                link.connection.shutdown(socket.SHUT_RDWR)

    def next_cue(self):
        self.started_runs += 1
        cue = self.cues.get(self.started_runs)
        return cue() if callable(cue) else cue

    def on_disk(self, text):
        """Moves the phone's writable paths under its own folder."""
        return re.sub("|".join(_STORAGE), lambda found: f"{self.storage}{found[0]}", text)

    def free_bytes(self):
        used = 0
        for path in self.storage.rglob("*"):
            with suppress(FileNotFoundError):
                used += path.stat().st_size * path.is_file()
        return max(self.capacity_bytes - used, 0)

    def environment(self):
        files = self.hardware.files
        return {
            "PATH": str(self.bin),
            "TMPDIR": self.on_disk(_STORAGE[0]),
            "COLDLAP_ROOT": str(files.as_root if self.adbd_is_root else files.as_shell),
            "SIM_UID": "0" if self.adbd_is_root else "2000",
            "SIM_MACHINE": self.machine
            or _MACHINES[self.hardware.properties["ro.product.cpu.abi"]],
            "SIM_CPU": self.cpu or "",
            "SIM_MISCOMPUTES": str(self.miscomputes),
            "SIM_SDK": self.hardware.properties["ro.build.version.sdk"],
            "SIM_SU": str(self.root),
            "SIM_PORT": str(self._tools.getsockname()[1]),
        }

    def _link(self, connection):
        if self._plugged:
            self._links.add(link := Link(self, connection))
            try:
                link.run()
            finally:
                self._links.discard(link)
