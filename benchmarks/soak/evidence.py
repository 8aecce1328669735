"""Reads what happened from each party: the store, Prefect, the bucket, the phones and the farm."""

import gzip
from collections import Counter
from datetime import UTC, datetime

from sqlalchemy import select

from benchmarks.soak.checks import Evidence, PaidRun, PhoneTruth
from coldlap.core.lease import Lease
from coldlap.core.request import Request
from coldlap.lab.plan import plan
from coldlap.store import farm, jobs, schema
from coldlap.store.results import iter_results

_RECORD_FAILURES = """
CREATE TABLE soak_failures (id text);
CREATE FUNCTION soak_failure() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO soak_failures VALUES (NEW.id); RETURN NEW; END';
CREATE TRIGGER soak_failure AFTER INSERT ON results
    FOR EACH ROW WHEN (NEW.status <> 'measured') EXECUTE FUNCTION soak_failure();
"""


def record_failures(db):
    """A measurement takes the place of an earlier failure, so the store itself notes each."""
    with db.write() as connection:
        connection.exec_driver_sql(_RECORD_FAILURES)


def gather(lab):
    # Before the leases are read, so that a lap that begins in between has its lease among them.
    phones = [PhoneTruth(p.serial, _tokens(p), p.changes(), len(p.processes())) for p in lab.phones]
    phones.append(PhoneTruth(lab.board.name, [], lab.board.changes(), len(lab.board.processes())))
    with lab.home.db.read() as connection:
        runs = connection.execute(select(schema.runs)).all()
        answered = set(connection.scalars(select(schema.answers.c.id)))
        leases = [Lease(**row) for row in connection.execute(select(schema.leases)).mappings()]
        bookings = connection.execute(select(farm.bookings)).all()
        failed_once = set(connection.exec_driver_sql("SELECT id FROM soak_failures").scalars())
    requests = {run.id: run.request for run in runs if run.experiment == "benchmark"}
    results = [each for each in iter_results(lab.home.db) if each.run in requests]
    tried_again = {r.id for r in results if any("earlier try" in note for note in r.notes)}
    plans = [
        plan(lab.files, lab.home, Request(**asked), run, resolve=False)
        for run, asked in requests.items()
    ]
    booked = {row.name: row.minutes for row in bookings if row.metered_minutes is not None}
    job_of = {row.name: row.job for row in bookings}
    going = lab.farm.going()
    return Evidence(
        planned={job.id for each in plans for job in each.jobs},
        experiments={
            run.id: (run.experiment, run.id in answered) for run in runs if run.id not in requests
        },
        hit=(failed_once | tried_again)
        & {job.id for each in plans for job in each.jobs}
        - {job.id for each in plans for job in each.jobs if job.skip},
        results=results,
        open_jobs=[job.id for job in jobs.unfinished(lab.home.db)],
        flow_runs=_flow_runs(lab.api),
        notifications="\n".join(each["body"] for each in lab.notified),
        writes=Counter(keys := lab.s3.writes(lab.bucket, "v3")),
        uploads={key: _body(lab, key) for key in keys},
        leases=leases,
        phones=phones,
        paid_runs=[
            PaidRun(
                name := run.request["name"],
                run in going,
                run.minutes,
                booked.get(name),
                job_of.get(name),
            )
            for run in lab.farm.runs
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


def _body(lab, key):
    return gzip.decompress(lab.s3.client.get_object(Bucket=lab.bucket, Key=key)["Body"].read())
