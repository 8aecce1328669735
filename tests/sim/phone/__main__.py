"""Starts simulated phones, and a lab that can use them: python -m tests.sim.phone 2"""

import argparse
import shlex
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.sim.phone import MODELS, Bench, make_own_runtime, make_runtime
from tests.sim.phone.bench import NEEDS, emulator_problem, shorten_laps

CUES = {
    "unplug": lambda _bench, phone: phone.unplug(),
    "plug": lambda bench, phone: bench.plug(phone),
    "heat": lambda _bench, phone, celsius: phone.heat(float(celsius)),
    "room": lambda _bench, phone, celsius: phone.set_room(float(celsius)),
    "battery": lambda _bench, phone, percent: setattr(phone, "battery_percent", int(percent)),
    "slow": lambda _bench, phone, factor: setattr(phone, "slowdown", float(factor)),
    "next": lambda _bench, phone, cue: phone.cues.update({phone.started_runs + 1: cue}),
}
USAGE = (
    "Cues: unplug N, plug N, heat N 41, room N 30, battery N 5, slow N 1.05, "
    "next N abort|low_memory|hang|slip|drift. Ctrl-C stops the phones."
)


def main():
    parser = argparse.ArgumentParser("python -m tests.sim.phone", description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=2)
    parser.add_argument("--root", choices=["aosp", "magisk", "adb", "none"], default="aosp")
    parser.add_argument("--cpu", help="run real ARM code under qemu, such as on a cortex-a76")
    parser.add_argument("--model", choices=MODELS, default="pixel3", help="the thermal model")
    parser.add_argument("--speed", type=float, default=20, help="of thermal time")
    parser.add_argument("--port", type=int, default=0, help="of the adb server")
    parser.add_argument("--lab", type=Path, help="use its models and pools")
    args = parser.parse_args()
    if args.lab and not args.lab.is_dir():
        parser.error(f"--lab {args.lab} is not a folder")
    if missing := [program for program in NEEDS if not shutil.which(program)]:
        parser.error(f"first run: apt-get install {' '.join(missing)}")
    if args.cpu and (problem := emulator_problem(args.cpu)):
        parser.error(problem)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, Bench(folder, args.port) as bench:
        for _ in range(args.count):
            bench.add(root=args.root, model=MODELS[args.model], speed=args.speed, cpu=args.cpu)
        # A lab that leaves a folder out uses the built-in one, and its own home keeps
        # simulated figures apart from real ones.
        lab = Path(folder, "lab")
        if args.cpu:
            lab.mkdir()
        else:
            make_runtime(lab / "runtimes/android", commit="simulated")
            (lab / "runtimes/android.yaml").write_text("folder: runtimes/android\n")
            make_own_runtime(lab / "runtimes/own")
            (lab / "runtimes/own.yaml").write_text("folder: runtimes/own\n")
        for own in args.lab.absolute().iterdir() if args.lab else ():
            if not (lab / own.name).exists():
                (lab / own.name).symlink_to(own)
        if args.cpu and not (lab / "devices").exists():
            shorten_laps(shutil.copytree(Path(__file__).parents[3] / "devices", lab / "devices"))
        env = bench.env | {"COLDLAP_LAB": lab, "COLDLAP_HOME": Path(folder, "home")}
        print("# The phones are plugged in. In another shell:")
        print("export", *(f"{name}={shlex.quote(str(value))}" for name, value in env.items()))
        pool = "adb" if args.root == "none" or args.cpu else "google_pixel_3_private_rooted"
        print(f"coldlap run mv3 --pool {pool}")
        print("#", USAGE, flush=True)
        for line in sys.stdin:
            _obey(bench, line.split())
        signal.pause()


def _obey(bench, words):
    try:
        cue, number, *values = words
        CUES[cue](bench, bench.phones[int(number) - 1], *values)
    except (ValueError, LookupError, TypeError):
        print("#", USAGE, flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
