"""What a command costs."""

import os
import subprocess
import time
from typing import NamedTuple


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} s of CPU, {self.peak_mb:.0f} MB"


def usage_of(*commands, **options):
    """Runs them at once. CPU time and peak memory are summed over them."""
    began = time.monotonic()
    started = [subprocess.Popen(argv, stdout=subprocess.DEVNULL, **options) for argv in commands]
    used = []
    for process in started:
        _, status, resources = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert not process.returncode, f"{process.args} exited with {process.returncode}"
        used.append(resources)
    return Usage(
        time.monotonic() - began,
        sum(each.ru_utime + each.ru_stime for each in used),
        sum(each.ru_maxrss for each in used) / 1024,
    )
