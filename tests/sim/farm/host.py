"""A test host: runs a spec's phases in one bash, as Device Farm's generated script does."""

import os
import shlex
import signal
import subprocess
import zipfile
from contextlib import suppress

from ruamel.yaml import YAML

# The OS versions that each test host serves. Without the field, iOS gets a legacy host.
HOSTS = {
    "ANDROID": {"default": (6, 99), "amazon_linux_2": (6, 99), "amazon_linux_2023": (9, 99)},
    "IOS": {"default": (15, 99), None: (0, 18), "macos_sequoia": (15, 26), "macos_tahoe": (17, 27)},
}
PHASES = ("install", "pre_test", "test", "post_test")


def read_spec(path):
    spec = YAML(typ="safe").load(path)
    if spec["version"] != 0.1 or not set(spec["phases"]) <= set(PHASES):
        raise ValueError("The test spec's version or phases are invalid.")
    return spec


def suits(spec, phone):
    host = spec.get(f"{phone['platform'].lower()}_test_host")
    oldest, newest = HOSTS[phone["platform"]].get(host, (0, 0))
    return oldest <= int(phone["os"].split(".")[0]) <= newest


def script_of(spec):
    """Only the test phase heeds a failure, and post_test follows it either way."""
    lines = []
    for phase in PHASES:
        lines += [f"_{phase}() {{", f"echo '[DEVICEFARM] ########### Entering phase {phase} ####'"]
        for entry in spec["phases"].get(phase, {}).get("commands") or ():
            lines += [f"echo {shlex.quote(f'[DeviceFarm] {entry}')}", entry]
            if phase == "test":
                lines.append('code=$?; [ "$code" = 0 ] || return "$code"')
        lines.append("}")
    return "\n".join([*lines, "_install; _pre_test; _test; code=$?; _post_test; exit $code"])


class Host:
    def __init__(self, folder, spec, package, environment):
        self.folder, self.output = folder, []
        self.logs, home = folder / "logs", folder / "test-package"
        self.logs.mkdir(parents=True)
        self.collects = "$DEVICEFARM_LOG_DIR" in spec["artifacts"]
        with zipfile.ZipFile(package) as archive:
            archive.extractall(home)  # Nothing promises that execute bits survive.
        paths = {"DEVICEFARM_LOG_DIR": str(self.logs), "DEVICEFARM_TEST_PACKAGE_PATH": str(home)}
        self._bash = subprocess.Popen(
            ["bash", "-c", script_of(spec)],
            cwd=home,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), **environment, **paths},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def finish(self, cut_at=None):
        """The script's status, or None if it was cut off at a line that begins with `cut_at`."""
        with self._bash:
            for line in self._bash.stdout:
                self.output.append(line)
                if cut_at and line.startswith(cut_at.encode()):
                    self.stop()
                    return None
        return self._bash.returncode

    def stop(self):
        if self._bash.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._bash.pid, signal.SIGKILL)

    def write_artifacts(self):
        output, archive = self.folder / "output.txt", self.folder / "customer.zip"
        output.write_bytes(b"".join(self.output))
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
            for path in self.logs.rglob("*") if self.collects else ():
                name = f"Host_Machine_Files/$DEVICEFARM_LOG_DIR/{path.relative_to(self.logs)}"
                zipped.write(path, name)
        return {"TESTSPEC_OUTPUT": output, "CUSTOMER_ARTIFACT": archive}
