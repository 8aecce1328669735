"""How long each page takes with a million results stored: python -m benchmarks.dashboard"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks.million import LONG_MODEL, fill
from coldlap.store.home import Home
from coldlap.store.series import count_series, list_series, points_of, recent_commits
from tests.support.cli import eventually, start
from tests.support.loopback import keep_to_loopback
from tests.support.servers import free_port

TARGET_S = 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=1_000_000)
    parser.add_argument("--requests", type=int, default=5, help="for each page")
    parser.add_argument("--home", type=Path, help="keep the store here, and use it next time")
    args = parser.parse_args()
    keep_to_loopback()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["COLDLAP_HOME"] = str(args.home or scratch)
        if not count_series((home := Home.open()).db):
            fill(home, args.results)
        size_gb = (home.path / "coldlap.db").stat().st_size / 1e9
        print(f"{count_series(home.db)} series, {size_gb:.1f} GB, load {os.getloadavg()[0]:.1f}")
        port, log = free_port(), Path(scratch, "log")
        server = start("dashboard", "--port", port, log=log)
        try:
            eventually(lambda: "Serving" in log.read_text(), explain=log.read_text)
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=120, follow_redirects=True
            ) as client:
                client.get("/health")
                slowest_s = _time_all(client, psutil.Process(server.pid), home.db, args.requests)
        finally:
            server.terminate()
            server.wait()
    print(f"The slowest median is {slowest_s:.2f} s. The target is {TARGET_S} s.")
    raise SystemExit(slowest_s >= TARGET_S)


def _time_all(client, server, db, requests):
    print(f"{'page':<34}{'first':>8}{'median':>8}{'worst':>8}{'CPU':>8}  (ms)")
    medians_s = []
    for name, address in _pages(db).items():
        times_s, cpu_s = [], []
        for _ in range(requests):
            began, used_s = time.perf_counter(), sum(server.cpu_times()[:2])
            client.get(address).raise_for_status()
            times_s.append(time.perf_counter() - began)
            cpu_s.append(sum(server.cpu_times()[:2]) - used_s)
        figures = (times_s[0], median(times_s), max(times_s), median(cpu_s))
        print(f"{name:<34}" + "".join(f"{1000 * each:8.0f}" for each in figures), flush=True)
        medians_s.append(median(times_s))
    return max(medians_s)


def _pages(db):
    long, *_, usual = sorted(list_series(db), key=lambda series: series.model != LONG_MODEL)
    old, commits = points_of(db, usual.id)[5], recent_commits(db, 3)
    return {
        "overview": "/",
        "all series, last full page": "/series?page=10",
        "series": f"/series/{usual.id}",
        "series, the longest": f"/series/{long.id}",
        "series, the longest, filtered": f"/series/{long.id}?unit=pool0-1&until=30d",
        "result": f"/results/{old.id}",
        "results": "/results",
        "results of a pool, far back": "/results?pool=pool3&status=measured&until=60d",
        "results of a model that failed": "/results?model=model3&status=failed",
        "results, none matching": "/results?model=long&pool=pool1",
        "results, untrusted": "/results?status=untrusted",
        "results of a commit's start": f"/results?commit={old.commit[:7]}",
        "runs": "/runs",
        "run": "/runs/run5",
        "measure": "/measure",
        "measure, a run's plan": "/measure?models=mv3&pools=host&plan=1",
        "measure, a comparison's plan": "/measure?kind=compare&a=mv3&b=mv3&pool=host&plan=1",
        "measure, a profile's plan": "/measure?kind=profile&a=mv3&pool=host&plan=1",
        "measure, a choice's plan": "/measure?kind=choose&models=mv3&pools=host&plan=1",
        "profiles": "/profiles",
        "profile": "/profiles/profile0",
        "choice": "/choices/choice0",
        "comparison": "/comparisons/comparison0",
        "changes": "/changes?show=all",
        "change": f"/changes/{usual.id}",
        "two commits": f"/compare?a={old.commit[:10]}&b={commits[1][:10]}",
        "two commits, by default": "/compare",
        "two runtimes": "/compare?by=runtime&a=main&b=release",
        "two configs": "/compare?by=config&a=xnnpack_fp32&b=xnnpack_q8",
        "sweeps": "/sweeps",
        "sweep": f"/sweeps/{usual.id}",
        "farm": "/farm",
        "API page": "/api",
        "API, 1000 results": "/api/results?limit=1000",
        "CSV of a series": f"/api/results.csv?series={usual.id}",
        "Prometheus": "/metrics",
    }


if __name__ == "__main__":
    main()
