"""The checks. Each yields what breaks it. Pure."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from coldlap.orchestrate.environment import PART
from coldlap.output.v3 import files_for


class PhoneTruth(NamedTuple):
    serial: str
    tokens: list[int]
    """The lease under which each runner started, in order, as the phone saw it."""
    changes: dict[str, str]
    processes: int


class PaidRun(NamedTuple):
    name: str
    going: bool
    billed_minutes: float
    settled_minutes: float | None
    job: str | None = None


class Evidence(NamedTuple):
    planned: set[str]
    hit: set[str]
    """The jobs that a fault cost a try."""
    results: list
    open_jobs: list[str]
    flow_runs: list[dict]
    notifications: str
    writes: Counter
    """How often each key of the bucket was written."""
    uploads: dict[str, bytes]
    leases: list
    phones: list[PhoneTruth]
    paid_runs: list[PaidRun]
    experiments: Mapping[str, tuple[str, bool]] = {}
    """For each run that is not a benchmark: its experiment, and whether its answer is stored."""


def one_result_each(seen):
    """A run that died before it had a plan has no jobs. It must have ended, and been told of."""
    stored = Counter(result.id for result in seen.results)
    for job in seen.planned | stored.keys():
        if stored[job] != (job in seen.planned):
            yield f"job {job} has {stored[job]} results"
    yield from (f"job {job} is still open" for job in seen.open_jobs)
    for run in seen.flow_runs:
        if run["state_type"] in ("FAILED", "CRASHED"):
            if PART not in run["tags"] and run["id"] not in seen.notifications:
                yield f"nobody was told that run {run['id']} failed"
        elif run["state_type"] not in ("COMPLETED", "CANCELLED"):
            yield f"run {run['id']} is {run['state_type']}"


def answered(seen):
    completed = {run["id"] for run in seen.flow_runs if run["state_type"] == "COMPLETED"}
    for run, (name, has_answer) in seen.experiments.items():
        if run in completed and not has_answer:
            yield f"the {name} {run} completed, and has no answer"


def uploaded_once(seen):
    owed = {k: body for r in seen.results if r.trusted for k, body in files_for(r).items()}
    yield from (f"{key} was written {n} times" for key, n in seen.writes.items() if n > 1)
    for key in owed.keys() | {key for key in seen.uploads if key.endswith("/result.json")}:
        if seen.uploads.get(key) != owed.get(key):
            yield f"{key} is missing, or is not what the store holds"


def no_overlap(seen):
    for earlier, later in pairwise(sorted(seen.leases, key=lambda each: (each.device, each.token))):
        if earlier.device == later.device and later.started_at < _end_of(earlier):
            yield f"leases {earlier.token} and {later.token} overlap on {later.device}"
    for phone in seen.phones:
        own = {lease.token for lease in seen.leases if lease.device == phone.serial}
        if phone.tokens != sorted(phone.tokens) or not own.issuperset(phone.tokens):
            yield f"{phone.serial} ran a lap under a lease that was not its latest"


def no_phone_locked(seen):
    for phone in seen.phones:
        if phone.changes or phone.processes:
            yield f"{phone.serial} has {phone.changes} and {phone.processes} processes"


def no_paid_run_going(seen):
    for run in seen.paid_runs:
        if run.going:
            yield f"{run.name} is still going"
        elif run.settled_minutes != run.billed_minutes:
            yield f"{run.name} cost {run.billed_minutes} min; the ledger has {run.settled_minutes}"


def none_paid_twice(seen):
    paid = Counter(run.job for run in seen.paid_runs if run.billed_minutes)
    yield from (f"job {job} was paid for {count} times" for job, count in paid.items() if count > 1)


def recovered(seen):
    return seen.hit & {result.id for result in seen.results if result.status == "measured"}


def most_recover(seen):
    if (count := len(recovered(seen))) < 0.95 * len(seen.hit):
        yield f"only {count} of the {len(seen.hit)} jobs that a fault hit were measured"


RECOVERY = "95 % of the jobs that a fault hit were measured unaided"
CHECKS = {
    "every planned job has exactly one result": one_result_each,
    "every trusted result was uploaded once": uploaded_once,
    "no two leases overlapped": no_overlap,
    "no phone stayed locked": no_phone_locked,
    "no paid run was left going": no_paid_run_going,
    "no job was paid for twice": none_paid_twice,
    RECOVERY: most_recover,
    "every experiment that completed has its answer": answered,
}


def breaches(seen):
    return {name: list(check(seen)) for name, check in CHECKS.items()}


def _end_of(lease):
    return min(lease.ended_at or lease.expires_at, lease.expires_at)
