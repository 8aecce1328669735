"""Times a cached `coldlap run mv3` beside a bare script that measures for as long, in turns."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from coldlap import api
from tests.orchestrate.serving import Machine
from tests.support.cli import COMMAND
from tests.support.loopback import keep_to_loopback

BARE = """
import sys, time, torch
from executorch.runtime import Runtime
from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool
_unsafe_reset_threadpool(1)
method = Runtime.get().load_program(sys.argv[1]).load_method("forward")
inputs, times = [torch.ones(method.metadata.input_tensor_meta(0).sizes())], []
end = time.perf_counter() + 3
while (start := time.perf_counter()) < end:
    method.execute(inputs)
    times.append(time.perf_counter() - start)
print(sorted(times)[len(times) // 2])
"""

# The host pool as shipped, with a precision that it never reaches, so that it spends its 3 s.
HOST = "kind: host\nsampling: {min_laps: 6, max_laps: 30, precision: 0.000001, budget_s: 3}"


def timed(argv):
    """Wall and CPU seconds, with those of the processes that it waited for."""
    before, start = _cpu_s(), time.perf_counter()
    subprocess.run(argv, check=True, capture_output=True)
    return time.perf_counter() - start, _cpu_s() - before


def _cpu_s():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def report(commands, rounds):
    """Each command's medians, in the order given."""
    times = [[timed(argv) for argv in commands.values()] for _ in range(rounds)]
    medians = [
        [median(each) for each in zip(*own, strict=True)] for own in zip(*times, strict=True)
    ]
    for name, (wall_s, cpu_s) in zip(commands, medians, strict=True):
        print(f"{name}: {wall_s:.2f} s, {cpu_s:.2f} s of CPU, load {os.getloadavg()[0]:.1f}")
    return medians


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.startup", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model", default="mv3", help="a model with one input, or its .pte")
    parser.add_argument("--up", action="store_true", help="also time it with `coldlap up` running")
    args = parser.parse_args()
    home = os.environ.get("COLDLAP_HOME")
    keep_to_loopback()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(COLDLAP_HOME=home or f"{folder}/home", COLDLAP_LAB=f"{folder}/lab")
        api.init(f"{folder}/lab")
        Path(folder, "lab/devices/host.yaml").write_text(HOST)
        (program,) = api.export(args.model)
        run = [*COMMAND, "run", args.model]
        report({"--help": [*COMMAND, "--help"]}, args.rounds)
        both = {
            "cached run, no server": run,
            "bare script": [sys.executable, "-c", BARE, program.path],
        }
        ours, bare = report(both, args.rounds)
        print(f"ratio: {ours[0] / bare[0]:.2f}, of CPU {ours[1] / bare[1]:.2f}; target 0.7")
        if args.up:
            machine = Machine(Path(folder), {})
            machine.env = os.environ.copy()
            with machine.serving("up", "--port", "0"):
                time.sleep(15)  # The worker is still importing when `up` prints its addresses.
                report({"cached run, with up": run}, args.rounds)


if __name__ == "__main__":
    main()
