"""Reads what happened from each party: the store, Prefect, the bucket, the phones and the farm."""

import gzip
from collections import Counter
from datetime import UTC, datetime

from sqlalchemy import select

from benchmarks.soak.checks import Evidence, PaidRun, PhoneTruth
from coldlap.core.job import Request
from coldlap.core.lease import Lease
from coldlap.lab.plan import plan
from coldlap.store import farm, jobs, schema
from coldlap.store.results import iter_results


def gather(rig):
    with rig.home.db.read() as connection:
        requests = connection.execute(select(schema.runs.c.id, schema.runs.c.request)).all()
        leases = [Lease(**row) for row in connection.execute(select(schema.leases)).mappings()]
        bookings = connection.execute(select(farm.bookings)).all()
    plans = [
        plan(rig.lab, rig.home, Request(**asked), run, resolve=False) for run, asked in requests
    ]
    booked = {row.name: row.minutes for row in bookings if row.metered_minutes is not None}
    going = rig.farm.going()
    return Evidence(
        planned={job.id for each in plans for job in each.jobs},
        results=list(iter_results(rig.home.db)),
        open_jobs=[job.id for job in jobs.unfinished(rig.home.db)],
        flow_runs=_flow_runs(rig.api),
        notifications="\n".join(each["body"] for each in rig.notified),
        writes=Counter(keys := rig.s3.writes(rig.bucket, "v3")),
        uploads={key: _body(rig, key) for key in keys},
        leases=leases,
        phones=[
            PhoneTruth(p.serial, _tokens(p), p.changes(), len(p.processes())) for p in rig.phones
        ],
        paid_runs=[
            PaidRun(name := run.request["name"], run in going, run.minutes, booked.get(name))
            for run in rig.farm.runs
        ],
    )


def _tokens(phone):
    """A runner that was being ended as it started may have found the lock gone."""
    return [run.lease for run in phone.runs if run.lease is not None]


def _flow_runs(api):
    due, found = {"expected_start_time": {"before_": datetime.now(UTC).isoformat()}}, []
    while page := api.post("/flow_runs/filter", flow_runs=due, offset=len(found)):
        found += page
    return found


def _body(rig, key):
    return gzip.decompress(rig.s3.client.get_object(Bucket=rig.bucket, Key=key)["Body"].read())
