"""A folder of simulated tools to put on PATH, and a simulated build of the Benchmark app."""

import json
import os
import plistlib
import shlex
import sys
import zipfile
from pathlib import Path


class Mac:
    def __init__(self, folder, *, on_a_desk=True):
        """Device Farm's hosts have no pymobiledevice3, and install an app that was added to."""
        self.bin, self._file = folder / "bin", folder / "state.json"
        self.bin.mkdir(parents=True)
        state = {"identities": ["Apple Development"], "checks_seal": on_a_desk, "xcode": 26}
        self._file.write_text(json.dumps(state | {"phones": {}, "launched": []}))
        tools = [sys.executable, "-S", str(Path(__file__).with_name("tools.py")), str(self._file)]
        for name in ["xcodebuild", "xcrun", "codesign", *["pymobiledevice3"] * on_a_desk]:
            (self.bin / name).write_text(f'#!/bin/sh\nexec {shlex.join(tools)} {name} "$@"\n')
            (self.bin / name).chmod(0o755)

    @property
    def path(self):
        return f"{self.bin}{os.pathsep}{os.environ['PATH']}"

    @property
    def state(self):
        return json.loads(self._file.read_text())

    def set(self, **changes):
        """`xcode` is its major version, and `keep_app_in` a folder for the app as launched.

        With `signs_added_bundles` off, only the app's own test bundle loads.
        """
        self._file.write_text(json.dumps(self.state | changes))

    def plug(self, udid, **changes):
        """`battery_c` and `launches` cue one value for each use, such as "forward hangs"."""
        phone = {"model": "iPhone 15", "os": "18.0", "battery_c": [29.5], "launches": ["passes"]}
        phone |= {"tunnel": "disconnected", "developer_mode": "enabled"}
        state = self.state
        state["phones"][udid] = state["phones"].get(udid, phone) | changes
        self._file.write_text(json.dumps(state))


def benchmark_build(folder, *, speed=1.0, packed=True):
    """As ExecuTorch's script packs it, or else as `xcodebuild build-for-testing` leaves it."""
    folder.mkdir(parents=True, exist_ok=True)
    tests = {
        "TestHostPath": "__TESTROOT__/Release-iphoneos/Benchmark.app",
        "TestBundlePath": "__TESTHOST__/PlugIns/Tests.xctest",
    }
    plan, name = plistlib.dumps({"Tests": tests}), "Benchmark_Tests_iphoneos18.0-arm64.xctestrun"
    # ExecuTorch, and so the speed, is in the test bundle.
    files = {"Benchmark": "an empty host", "PlugIns/Tests.xctest/Tests": str(speed)}
    if packed:
        with zipfile.ZipFile(folder / "Benchmark.ipa", "w") as app:
            for path, text in files.items():
                app.writestr(f"Payload/Benchmark.app/{path}", text)
        with zipfile.ZipFile(folder / "Benchmark.xctestrun.zip", "w") as archive:
            archive.writestr(name, plan)
    else:
        app = folder / "Release-iphoneos" / "Benchmark.app"
        (app / "PlugIns/Tests.xctest").mkdir(parents=True)
        for path, text in files.items():
            (app / path).write_text(text)
        (folder / name).write_bytes(plan)
    return folder
