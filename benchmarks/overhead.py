"""coldlap's latency of mv3 against a bare loop over the same program, interleaved in one run."""

import math
import os
import random
import sys
import time
from functools import partial
from statistics import median

from coldlap import api
from coldlap.core.lease import Claim
from coldlap.judge.intervals import estimate
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.measure.workloads import workload_of
from coldlap.pools.kinds import driver_for
from coldlap.store.home import Home


def against(ours, theirs, pairs):
    """Both figures and their ratio, over pairs in random order."""
    order, found = random.Random(0), []
    for _ in range(pairs):
        figures = {side: side() for side in order.sample([ours, theirs], 2)}
        found.append((figures[ours], figures[theirs]))
    ratio = estimate([math.log(a / b) for a, b in found])
    low, middle, high = (math.expm1(each) for each in (ratio.low, ratio.median, ratio.high))
    a, b = map(median, zip(*found, strict=True))
    figures = f"{a:.3f} against {b:.3f}: {middle:+.1%} ({low:+.1%} to {high:+.1%})"
    return f"{figures}, {pairs} pairs, load {os.getloadavg()[0]:.1f}"


def compare_with(model, metric, theirs, pairs):
    """`theirs(program)` runs in this process, on the core and thread count of coldlap's laps."""
    from executorch.extension.pybindings import portable_lib

    home, (program,) = Home.open(), api.export(model)
    (job,) = plan(Lab.open(), home, api.request(model)).jobs
    workload = workload_of(home, job, program)
    with driver_for(job.pool, home).reserve(Claim(holder="a benchmark")) as host:

        def ours():
            (lap,) = host.laps([workload])
            return lap.figures[metric]

        ours()
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        portable_lib._unsafe_reset_threadpool(job.params["threads"])
        print(f"{model} {metric}:", against(ours, lambda: theirs(program), pairs))


def bare_loop(program, copying):
    """`copying` times the documented `execute(inputs)`, which also copies inputs and outputs."""
    import torch
    from executorch.runtime import Runtime

    torch.set_num_threads(1)
    loaded = Runtime.get().load_program(program.path)
    method, inputs, times = loaded.load_method("forward"), [torch.ones(1, 3, 224, 224)], []
    for _ in range(100):
        if not copying:
            method._method.set_inputs(inputs)
        start = time.perf_counter()
        method.execute(inputs) if copying else method._method.execute()
        times.append(time.perf_counter() - start)
    return median(times[25:]) * 1000


if __name__ == "__main__":
    pairs = int(sys.argv[1]) if sys.argv[1:] else 80
    for copying in (False, True):
        print("With the copies:" if copying else "The same span as coldlap's:")
        compare_with("mv3", "latency_ms", partial(bare_loop, copying=copying), pairs)
