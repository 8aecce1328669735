"""Full-size SpinQuant on an SSH board: our runner's decode rate against ExecuTorch's own runner.

python -m benchmarks.spinquant_on_board [PAIRS]

The board is this machine behind a real sshd, so both runners use the same core. A pair takes about
20 s, after an export of 10 minutes and 10 GB.
"""

import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.decode_rate import stock_runner
from benchmarks.overhead import against
from coldlap import api
from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.pools.kinds import driver_for, settings_of
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.python import installed_release
from coldlap.store.home import Home
from tests.sim.board import Sshd

PARAMS = {"threads": 1, "prompt_tokens": 16, "new_tokens": 64}


def main(pairs):
    from executorch.extension.pybindings import portable_lib

    home, (program,) = Home.open(), api.export(api.request("llama-spinquant", weights="seeded"))
    build = resolve_build(installed_release(), home, architecture=platform.machine())
    workload = Workload(program=program, build=build, runner="native", params=PARAMS)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # The server and its laps inherit it.
    portable_lib._unsafe_reset_threadpool(PARAMS["threads"])
    with tempfile.TemporaryDirectory() as folder, Sshd(Path(folder, "sshd")) as sshd:
        sshd.add(real=True)
        pool = settings_of("ssh")(**sshd.pool(name="board", lap_s=0))
        with driver_for(pool, home).reserve(Claim(holder="a benchmark")) as board:

            def figures(mode):
                (lap,) = board.laps([workload.but(load_mode=mode)])
                return lap.figures

            for mode in ("file", "mmap", "mlock"):
                found = figures(mode)
                print(
                    f"{mode}: {found['peak_memory_mb']:.0f} MB, loads in {found['load_ms']:.0f} ms"
                )
            rates = against(
                lambda: figures("mmap")["decode_tokens_per_s"],
                lambda: stock_runner(program, PARAMS["prompt_tokens"]),
                pairs,
            )
            print("decode_tokens_per_s, coldlap's runner against TextLLMRunner:", rates)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
