"""How much of a leased phone's time is coldlap's own, on a simulated Pixel 3 in real time.

That is the lease, less cooling and less the runner's loading, warm-up and iterations.
"""

import argparse
import os
import tempfile
from pathlib import Path

from sqlalchemy import select

from coldlap.core.request import Request
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.lab.plan import plan
from coldlap.measure.benchmark import measure
from coldlap.store.home import Home
from coldlap.store.schema import leases
from tests.sim.phone import Bench, make_runtime
from tests.support.loopback import keep_to_loopback
from tests.support.phones import a_workload

POOL = "google_pixel_3_private_rooted"
MEGABYTES = {"mv3": 2.7, "llama-spinquant": 1075, "llama-qlora": 1120}
"""The shipped schedule. A simulated runner's time follows from its program's size."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MEGABYTES))
    args = parser.parse_args()
    keep_to_loopback()
    with tempfile.TemporaryDirectory() as scratch, Bench(Path(scratch, "bench")) as bench:
        os.environ.update(bench.env)
        lab, home = _lab(Path(scratch, "lab")), Home(Path(scratch, "home"))
        phone, spans = bench.add(), {}
        for model in args.models:
            (job,) = plan(lab, home, Request(models=[model], pools=[POOL])).jobs
            size, is_language = round(MEGABYTES[model] * 1e6), job.export.model.is_language
            program = a_workload(Path(scratch, model), size, language=is_language).program
            # A schedule finds its files on the phone, so a first job puts them there.
            phone.hardware.speed = 1000
            measure(
                home, job.but(id=model, sampling=job.sampling.but(max_laps=1, min_laps=1)), program
            )
            phone.hardware.speed = 1
            spans[model] = _spans(home, phone, job, program)
            _show(model, *spans[model])
        _show("all", *map(sum, zip(*spans.values(), strict=True)))


def _lab(root):
    make_runtime(root / "runtimes/android")
    (root / "runtimes/android.yaml").write_text((BUILT_IN / "runtimes/android.yaml").read_text())
    return Lab(root)


def _spans(home, phone, job, program):
    earlier = len(phone.runs)
    result = measure(home, job, program)
    assert result.trusted, result.reasons
    with home.db.read() as connection:
        lease = connection.execute(select(leases).where(leases.c.job == job.id)).one()
    leased_s = lease.ended_at - lease.started_at - sum(lap.waited_s for lap in result.laps)
    return len(result.laps), leased_s, sum(run.seconds for run in phone.runs[earlier:])


def _show(name, laps, leased_s, working_s):
    own_s = leased_s - working_s
    print(
        f"{name}: {laps} laps, {own_s:.2f} of {leased_s:.1f} s, {own_s / leased_s:.1%}", flush=True
    )


if __name__ == "__main__":
    main()
