"""The CPU time and memory of `coldlap import` and `coldlap changes --series` on large files.

    python -m benchmarks.imports rows 20000 200000
    python -m benchmarks.imports mebibytes 256 [--padding 400]
    python -m benchmarks.imports series 100000

Each command runs with its address space capped at 1.5 GiB. Padding is the length of a column of
commit messages, which makes for fewer rows in a file of a given size.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

CAP = 3 * 2**29
START = datetime(2015, 1, 1, tzinfo=UTC)


def history(padding):
    rng = random.Random(0)
    yield "timestamp,model,config,device,commit,message,latency_ms,load_ms\n"
    for row in count():
        at = START + timedelta(minutes=row // 20)
        about = f"net{row % 10},q{row // 10 % 2},phone,{row // 200 * 0x9E3779B97F4B % 16**12:012x}"
        figures = f"{rng.gauss(10, 0.2):.4f},{rng.gauss(90, 2):.2f}"
        yield f"{at:%Y-%m-%dT%H:%M:%SZ},{about},{'é' * bool(padding):x<{padding}},{figures}\n"


def shapes(points):
    rng = np.random.default_rng(0)
    noise = 10 * np.exp(rng.normal(0, 0.02, points))
    yield "no change", noise
    yield "one step", noise * np.where(np.arange(points) < points // 2, 1, 1.2)
    yield (
        "a step every 50 points",
        noise * np.exp(rng.normal(0, 0.1, points // 50 + 1)).repeat(50)[:points],
    )
    yield "a random walk", noise * np.exp(np.cumsum(rng.normal(0, 0.003, points)))


def measure(folder, *arguments):
    """The command's JSON, its seconds of CPU time and its peak memory in MiB."""
    with subprocess.Popen(
        [sys.executable, "-m", "coldlap", *arguments, "--json"],
        stdout=subprocess.PIPE,
        env=os.environ | {"COLDLAP_HOME": f"{folder}/home"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    ) as process:
        answer = json.loads(process.stdout.read())
        _, _, usage = os.wait4(process.pid, 0)
    return answer, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def import_history(rows, most_bytes, padding):
    with TemporaryDirectory() as folder, (path := Path(folder, "history.csv")).open("wb") as file:
        for line in map(str.encode, islice(history(padding), rows and rows + 1)):
            if file.tell() + len(line) > most_bytes:
                break
            file.write(line)
        file.flush()
        answer, cpu_s, peak = measure(folder, "import", path)
        size = f"{answer['imported']:,} rows, {file.tell() / 2**20:.1f} MiB"
        print(f"{size}: {cpu_s:.1f} s of CPU, {peak:.0f} MiB of memory", flush=True)


def search_series(points):
    for name, values in shapes(points):
        with TemporaryDirectory() as folder:
            rows = (f"{START + timedelta(hours=at)},{v:.5f}\n" for at, v in enumerate(values))
            (path := Path(folder, "series.csv")).write_text("time,value\n" + "".join(rows))
            answer, cpu_s, _ = measure(folder, "changes", "--series", path)
        print(f"{name}: {len(answer['changes'])} changes, {cpu_s:.1f} s of CPU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("rows", "mebibytes", "series"))
    parser.add_argument("sizes", nargs="+", type=int)
    parser.add_argument("--padding", type=int, default=0)
    args = parser.parse_args()
    for size in args.sizes:
        if args.what == "series":
            search_series(size)
        elif args.what == "rows":
            import_history(size, float("inf"), args.padding)
        else:
            import_history(None, size * 2**20, args.padding)


if __name__ == "__main__":
    main()
