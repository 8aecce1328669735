"""Full-size SpinQuant on an SSH board: our runner's decode rate against ExecuTorch's own runner.

python -m benchmarks.spinquant_on_board [LAPS]

The board is this machine behind a real sshd. A shared machine's speed changes by a tenth from one
generation to the next, so both runners decode at the same time on one core, of which each gets
half. A lap takes about 50 s, after an export of 10 minutes and 10 GB.
"""

import math
import multiprocessing
import os
import platform
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from benchmarks.decode_rate import silenced
from coldlap import api
from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.judge.intervals import estimate
from coldlap.pools.kinds import driver_for, settings_of
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.python import installed_release
from coldlap.store.home import Home
from tests.sim.board import Sshd

PROMPT_TOKENS, NEW_TOKENS = 4, 64
AFTER_A_LAP_S = 1.5
"""Longer than a lap takes to end after its last token."""


def keep_decoding(program, tokens):
    """Sends when each of `TextLLMRunner`'s decoded tokens began and ended."""
    import executorch.extension.llm.custom_ops.custom_ops
    import executorch.kernels.quantized  # noqa: F401
    from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner
    from executorch.extension.pybindings import portable_lib

    os.setsid()  # Linux shares a core out by sessions, and a lap has one of its own.
    times = []

    def on_token(_):
        times.append(time.monotonic())
        if len(times) > 1:
            tokens.put(times[-2:])

    with silenced():
        portable_lib._unsafe_reset_threadpool(1)
        runner = TextLLMRunner(str(program.path), str(program.tokenizer))
        config = GenerationConfig(max_new_tokens=NEW_TOKENS, temperature=0, echo=False)
        while True:
            runner.reset()
            times.clear()
            runner.generate(" the" * PROMPT_TOKENS, config, on_token)


def ratio_in_one_lap(program, figures):
    """Our rate over theirs while our lap decoded. Each side is a fresh process."""
    context = multiprocessing.get_context("spawn")
    stock = context.Process(target=keep_decoding, args=(program, tokens := context.Queue()))
    stock.start()
    try:
        tokens.get()
        ours, ended_at = figures("mmap")["decode_tokens_per_s"], time.monotonic()
        spans = [tokens.get() for _ in range(tokens.qsize())]
    finally:
        stock.kill()
    first, last = ended_at - (NEW_TOKENS - 1) / ours, ended_at - AFTER_A_LAP_S
    theirs = 1 / fmean(end - start for start, end in spans if first <= start and end <= last)
    print(f"{ours:.3f} against {theirs:.3f} tokens/s", flush=True)
    return ours / theirs


def main(laps):
    home, (program,) = Home.open(), api.export(api.request("llama-spinquant", weights="seeded"))
    build = resolve_build(installed_release(), home, architecture=platform.machine())
    params = {"threads": 1, "prompt_tokens": PROMPT_TOKENS, "new_tokens": NEW_TOKENS}
    workload = Workload(program=program, build=build, runner="native", params=params)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # Every child inherits it.
    with tempfile.TemporaryDirectory() as folder, Sshd(Path(folder, "sshd")) as sshd:
        sshd.add(real=True)
        pool = settings_of("ssh")(**sshd.pool(name="board", lap_s=0))
        with driver_for(pool, home).reserve(Claim(holder="a benchmark")) as board:

            def figures(mode):
                (lap,) = board.laps([workload.but(load_mode=mode)])
                return lap.figures

            found = estimate([math.log(ratio_in_one_lap(program, figures)) for _ in range(laps)])
            low, middle, high = map(math.expm1, (found.low, found.median, found.high))
            print(f"decode rate against TextLLMRunner: {middle:+.1%} ({low:+.1%} to {high:+.1%})")
            for mode in ("file", "mmap", "mlock"):
                print(f"{mode}: {figures(mode)['peak_memory_mb']:.0f} MB at its peak")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 12)
