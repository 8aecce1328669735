"""How often `choose` picks right on real laps, among stacks of convolutions whose work is known.

    python -m benchmarks.choose_on_host FOLDER [TRIES]

FOLDER keeps the programs and the store. Every tenth try also measures each candidate with `run`.
"""

import os
import subprocess
import sys
from pathlib import Path
from random import Random
from statistics import fmean

from coldlap import api
from coldlap.experiments.choose.answer import Aim
from tests.support.loopback import keep_to_loopback

DEPTHS = (30, 31, 32, 34, 36, 38, 42, 46, 52, 58, 66, 75)


def programs_in(folder):
    files = [folder / f"stack{depth}.pte" for depth in DEPTHS]
    if not all(file.exists() for file in files):
        script = Path(__file__).with_name("convolutions.py")
        subprocess.run([sys.executable, script, folder, *map(str, DEPTHS)], check=True)
    return list(map(str, files))


def main(folder, tries="100"):
    keep_to_loopback()
    (folder := Path(folder).absolute()).mkdir(parents=True, exist_ok=True)
    os.environ["COLDLAP_HOME"] = str(folder)
    files, right, laps, in_full = programs_in(folder), 0, [], []
    for number in range(int(tries)):
        choice = api.choose(Random(number).sample(files, len(files)))
        right += int(choice.best.name.removeprefix("stack")) <= DEPTHS[0] * (1 + Aim().margin)
        laps.append(sum(each.laps for each in choice.candidates))
        if number % 10 == 0:
            in_full.append(sum(each.counted_laps for each in api.run(files).results))
        print(
            f"The best, or one within the margin: {right} of {number + 1}. Laps: "
            f"{fmean(laps):.0f}, against {fmean(in_full):.0f} in full. "
            f"Load {os.getloadavg()[0]:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
