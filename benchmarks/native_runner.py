"""coldlap's C++ runner against a bare C++ loop, and what a lap's process costs on an SSH board.

python -m benchmarks.native_runner [PAIRS]
"""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.overhead import against
from coldlap import api
from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.pools.kinds import driver_for, settings_of
from coldlap.runners.base import runner_named
from coldlap.runners.order import Order
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.python import installed_release
from coldlap.runtimes.sdk import compile_against, compiler_for, unpack_sdk
from coldlap.runtimes.wheels import wheel_of
from coldlap.store.home import Home
from tests.sim.board import Sshd

WARMUP, ITERATIONS, BOARD_LAPS = 3, 21, 15
ARCHITECTURE = platform.machine()


def against_a_bare_loop(program, build, folder, pairs):
    """The same compiler, libraries, loader, inputs and core."""
    sdk, loop = (
        unpack_sdk(wheel_of(installed_release(), ARCHITECTURE), ARCHITECTURE, folder),
        folder / "loop",
    )
    source = Path(__file__).with_name("bare_loop.cpp")
    compile_against(sdk, compiler_for(ARCHITECTURE, None), source, loop, ["-O2"])
    runner, order = (
        runner_named("native"),
        Order(str(program.path), warmup=WARMUP, iterations=ITERATIONS),
    )
    where = {name: str(path) for name, path in runner.files(build).items()}
    argv = runner.command(build, order, where).argv
    loader = argv[: argv.index(where[runner.executable])]

    def output_of(*words):
        pinned = ["taskset", "--cpu-list", max(os.sched_getaffinity(0)), *words]
        return subprocess.check_output(list(map(str, pinned)), text=True)

    def ours():
        return median(runner.read(output_of(*argv), order).samples_ms)

    def bare():
        return (
            median(map(int, output_of(*loader, loop, program.path, WARMUP, ITERATIONS).split()))
            / 1e6
        )

    print("mv3 latency_ms, coldlap's runner against a bare loop:", against(ours, bare, pairs))


def outside_the_program(program, build, folder, home):
    """By the lap script's own clock, which ticks every 10 ms."""
    workload = Workload(program=program, build=build, runner="native", params={"threads": 1})
    with Sshd(folder / "sshd") as sshd:
        sshd.add(real=True)
        pool = settings_of("ssh")(**sshd.pool(name="board", lap_s=0, warmup=1, iterations=2))
        with driver_for(pool, home).reserve(Claim(holder="a benchmark")) as board:
            laps = list(board.laps([workload] * BOARD_LAPS))
    outside_ms = [
        1000 * lap.duration_s - lap.values["load_ms"] - sum(lap.warmup_ms + lap.samples_ms)
        for lap in laps
    ]
    print(
        f"Over SSH, outside loading and running: median {median(outside_ms):.0f} ms, "
        f"{min(outside_ms):.0f} to {max(outside_ms):.0f} ms in {len(laps)} laps, "
        f"load {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    home, (program,) = Home.open(), api.export("mv3")
    build = resolve_build(installed_release(), home, architecture=ARCHITECTURE)
    with tempfile.TemporaryDirectory() as scratch:
        outside_the_program(program, build, Path(scratch), home)
        against_a_bare_loop(
            program, build, Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200
        )
