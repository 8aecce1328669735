"""Jobs that all wait at once for simulated phones, on a real adb server and PostgreSQL.

Five processes each start a fifth of the jobs. A job reserves a phone, holds it and runs no lap.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles

from sqlalchemy import select

from benchmarks.scale.usage import usage_of
from coldlap.core.lease import Claim
from coldlap.pools.adb.driver import PoolDriver
from coldlap.pools.adb.settings import Settings
from coldlap.store.home import Home
from coldlap.store.schema import leases

PROCESSES, JOBS_A_UNIT = 5, 5
POOL = Settings(name="phones", kind="adb")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("units", type=int, nargs="*", default=[20, 200])
    parser.add_argument("--hold", type=float, default=60, help="seconds, give or take half")
    parser.add_argument("--jobs", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.jobs:
        return _contend(args.jobs, args.hold)
    # Here, so that the contenders' figures are not those of the tests' libraries.
    from tests.sim.phone import Bench
    from tests.support.loopback import keep_to_loopback
    from tests.support.servers import Postgres

    keep_to_loopback()
    for units in args.units:
        with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
            for _ in range(units):
                bench.add()
            with closing(Postgres()) as postgres:
                _measure(bench, postgres.new_database(), Path(folder, "home"), args.hold)
    return None


def _measure(bench, url, home, hold_s):
    units = len(bench.phones)
    os.environ.update(bench.env, COLDLAP_HOME=str(home), COLDLAP_DATABASE_URL=url)
    jobs = units * JOBS_A_UNIT
    argv = [sys.executable, "-m", __spec__.name, f"--jobs={jobs // PROCESSES}", f"--hold={hold_s}"]
    with closing(Home(home, url)) as opened:
        PoolDriver(POOL, opened).devices()  # A lab at work knows its phones.
        usage = usage_of(*[argv] * PROCESSES)
        with opened.db.read() as connection:
            held = connection.execute(select(leases).order_by(*leases.c["device", "token"])).all()
    assert len(held) == jobs
    gaps_s = [b.started_at - a.ended_at for a, b in pairwise(held) if a.device == b.device]
    assert min(gaps_s) >= 0
    calls = sum(len(phone.commands) for phone in bench.phones) / jobs
    print(
        f"{units} units, {jobs} jobs: {usage}; {calls:.1f} calls to phones a job; a freed phone "
        f"waited {median(gaps_s):.2f} s, and {quantiles(gaps_s, n=20)[-1]:.2f} s at most for 95 %",
        flush=True,
    )


def _contend(jobs, hold_s):
    def job(number):
        with PoolDriver(POOL, Home.open()).reserve(Claim(holder=f"job {number}")):
            time.sleep(hold_s * random.Random(number).uniform(0.5, 1.5))

    with ThreadPoolExecutor(jobs) as threads:
        list(threads.map(job, range(jobs)))


if __name__ == "__main__":
    main()
