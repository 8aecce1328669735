"""Runs a command, by default a shell, beside a simulated Device Farm and a simulated Mac.

    python -m tests.sim.farm [--cpu NAME] LAB [COMMAND...]

A new LAB is made as a copy of the built-in lab, with simulated builds as its phone runtimes. Add
your own models to it. Its home is LAB/home, which keeps simulated figures apart from real ones.

With --cpu, such as cortex-a76, its Android phones run real ARM code under qemu.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from coldlap.lab.schemas import copy_lab
from tests.sim.farm.racks import Racks, fit_out
from tests.sim.farm.service import Farm
from tests.sim.phone import Bench
from tests.sim.phone.bench import emulator_problem
from tests.sim.xcode.mac import Mac
from tests.support.loopback import keep_to_loopback


def main(*words):
    cpu, (lab, *command) = (words[1], words[2:]) if words[0] == "--cpu" else (None, words)
    if problem := cpu and emulator_problem(cpu):
        return problem
    keep_to_loopback()
    if not (lab := Path(lab).absolute()).exists():
        copy_lab(lab)
        fit_out(lab, cpu)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Bench(Path(scratch, "phones")) as bench,
        closing(Farm(Path(scratch, "farm"), Racks(Path(scratch), bench, cpu).attach)) as farm,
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
    rest = sys.argv[3:] if sys.argv[1:2] == ["--cpu"] else sys.argv[1:]
    sys.exit(main(*sys.argv[1:]) if rest and rest[0][0] != "-" else __doc__)
