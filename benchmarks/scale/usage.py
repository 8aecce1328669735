"""What a command costs."""

import os
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} s of CPU, {self.peak_mb:.0f} MB"


def usage_of(*commands, **options):
    """Runs them at once, on Linux, and sums. CPU time takes in their children; memory does not."""
    began, cpu_s, peaks_kb = time.monotonic(), 0, {}
    going = [subprocess.Popen(argv, stdout=subprocess.DEVNULL, **options) for argv in commands]
    while going := [process for process in going if process.returncode is None]:
        time.sleep(0.05)
        for process in going:
            # The peak that wait4 gives starts from this process's own.
            if peak := re.search(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            ):
                peaks_kb[process.pid] = int(peak[1])
            ended, status, used = os.wait4(process.pid, os.WNOHANG)
            if ended:
                process.returncode = os.waitstatus_to_exitcode(status)
                assert not process.returncode, f"{process.args} exited with {process.returncode}"
                cpu_s += used.ru_utime + used.ru_stime
    return Usage(time.monotonic() - began, cpu_s, sum(peaks_kb.values()) * 1024 / 1e6)
