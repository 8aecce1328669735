"""A real adb server on a port of its own, and the simulated phones that are plugged into it."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from coldlap.system.child import Child
from tests.sim.phone.phone import Phone
from tests.support.cli import eventually

NEEDS = ("adb", "mksh", "toybox")


def emulator_problem(cpu):
    if not shutil.which("qemu-aarch64"):
        return "first run: apt-get install qemu-user"
    listed = subprocess.run(["qemu-aarch64", "-cpu", "help"], capture_output=True, text=True)
    if cpu.partition(",")[0] not in listed.stdout.split():
        return f"qemu has no processor {cpu!r}. `qemu-aarch64 -cpu help` lists them."
    return None


def shorten_laps(devices):
    """Under qemu an inference of a small model takes half a second."""
    yaml = YAML()
    for file in devices.glob("*.yaml"):
        pool = yaml.load(file)
        if pool["kind"] == "adb" or pool.get("platform") == "android":
            pool.update(iterations=3, warmup=1, lap_s=0)
            pool.update(sampling={"budget_s": 30, "max_slowdown": 1000})
            yaml.dump(pool, file)


class Bench:
    def __init__(self, folder, port=0):
        self.folder = Path(folder).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", port)) as free:
            self.port = free.getsockname()[1]
        self.env = {
            "ANDROID_ADB_SERVER_PORT": str(self.port),
            # Or a server would look for emulators, and on the network, and on USB.
            **dict.fromkeys(("ADB_EMU", "ADB_MDNS", "ADB_USB"), "0"),
        }
        self.phones = []
        self._added = 0
        self.start_server()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()
        self.stop_server()

    def add(self, serial=None, **options):
        """Plugs in a new phone. For the options see `Phone`."""
        self._added += 1
        serial = serial or f"SIM{len(self.phones) + 1}"
        self.phones.append(phone := Phone(self.folder / str(self._added), serial, **options))
        self.plug(phone)
        return phone

    def plug(self, phone):
        phone.plug()
        self.adb("disconnect", phone.address)
        self.adb("connect", phone.address)
        state = "device" if phone.authorised else "unauthorized"
        eventually(lambda: f"{phone.address}\t{state}" in self.adb("devices").stdout)

    def clear(self):
        while self.phones:
            phone = self.phones.pop()
            self.adb("disconnect", phone.address)
            phone.close()

    def set_room(self, celsius):
        for phone in self.phones:
            phone.set_room(celsius)

    def start_server(self):
        """Finds the phones again, as a server does on USB."""
        command = ["adb", "-P", str(self.port), "nodaemon", "server"]
        # The server writes its key under HOME.
        self._server = Child(command, env=self.env | {"HOME": str(self.folder)})
        eventually(self.listens, explain=self._server.output)
        for phone in self.phones:
            self.plug(phone)

    def stop_server(self):
        self._server.close()

    def restart_server(self):
        self.stop_server()
        self.start_server()

    def adb(self, *arguments):
        if not self.listens():  # The client would start a server of its own.
            return subprocess.CompletedProcess(arguments, 1, "", "no server")
        return subprocess.run(
            ["adb", *arguments],
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
