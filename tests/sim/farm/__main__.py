"""Runs a command, by default a shell, beside a simulated Device Farm and a simulated Mac.

    python -m tests.sim.farm LAB [COMMAND...]

A new LAB is made as a copy of the built-in lab, with simulated builds as its phone runtimes. Add
your own models to it. Its home is LAB/home, which keeps simulated figures apart from real ones.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from coldlap.lab.copy import copy_lab
from tests.sim.farm.racks import Racks, fit_out
from tests.sim.farm.service import Farm
from tests.sim.phone import Bench
from tests.sim.xcode.mac import Mac
from tests.support.loopback import keep_to_loopback


def main(lab, *command):
    keep_to_loopback()
    if not (lab := Path(lab).absolute()).exists():
        copy_lab(lab)
        fit_out(lab)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Bench(Path(scratch, "phones")) as bench,
        closing(Farm(Path(scratch, "farm"), Racks(Path(scratch), bench).attach)) as farm,
    ):
        (mac := Mac(Path(scratch, "desk"))).plug("00008120-000000000000DE5C")
        inside = {"PATH": mac.path, "COLDLAP_LAB": str(lab), "COLDLAP_HOME": str(lab / "home")}
        print(f"simulated: Device Farm, with the lab {lab} and its own home", file=sys.stderr)
        status = subprocess.call(
            command or ["bash"], env=os.environ | bench.env | farm.environment | inside
        )
        for run in farm.runs:
            print(
                f"simulated: {run.request['name']} {run.result} {run.minutes:.1f} min",
                file=sys.stderr,
            )
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] and sys.argv[1][0] != "-" else __doc__)
