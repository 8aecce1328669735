"""The tables of runs, results, answers, changes, leases and the outbox. Times are Unix seconds."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    column,
    text,
)

metadata = MetaData()

_NO_URL, _UNTRUSTED = text("url IS NULL"), ~column("trusted", Boolean)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("request", JSON, nullable=False),
    Column("started_at", Double, nullable=False, index=True),
    Column("url", Text),
    Column("experiment", Text, nullable=False, server_default="benchmark"),
    Index("ix_runs_no_url", "started_at", sqlite_where=_NO_URL, postgresql_where=_NO_URL),
)

answers = Table(
    "answers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("experiment", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("ended_at", Double, nullable=False, index=True),
    Column("commit", Text),
    Column("title", Text, nullable=False),
    Column("document", Text, nullable=False),
    Column("laps", Text, nullable=False),
)

open_runs = Table(
    "open_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("process", Text, nullable=False),
    Column("since", Double, nullable=False),
)

# The jobs of runs that have no answer yet. Their laps are in `open_laps`.
measurements = Table(
    "measurements",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run", Text, nullable=False, index=True),
    Column("number", Integer, nullable=False),
    Column("document", Text, nullable=False),
)

# A job stays here until it has a result, so that one whose process died can still be given one.
open_jobs = Table(
    "open_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run", Text, nullable=False, index=True),
    Column("process", Text),
    Column("outline", Text, nullable=False),
)

open_laps = Table(
    "open_laps",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("job", Text, nullable=False, index=True),
    Column("lap", Text, nullable=False),
)

# `document` and `laps` hold the whole result. The other columns repeat what queries need.
results = Table(
    "results",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run", Text, nullable=False, index=True),
    Column("series", Text, nullable=False),
    Column("ended_at", Double, nullable=False, index=True),
    Column("status", Text, nullable=False),
    Column("trusted", Boolean, nullable=False),
    Column("device", Text),
    Column("commit", Text),
    Column("program_sha256", Text),
    Column("build_sha256", Text),
    Column("metrics", JSON, nullable=False),
    Column("document", Text, nullable=False),
    Column("laps", Text, nullable=False),
    Column("other_branch", Text),
    Index("ix_results_series", "series", "ended_at"),
    Index("ix_results_status", "status", "ended_at"),
    Index("ix_results_commit", "commit", "series", "ended_at"),
    Index("ix_results_untrusted", "ended_at", sqlite_where=_UNTRUSTED, postgresql_where=_UNTRUSTED),
)
IN_TREND = results.c.other_branch.is_(None)
"""A result that is labelled with another branch than its series follows is no part of the trend."""

series = Table(
    "series",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("config", Text, nullable=False),
    Column("weights", Text, nullable=False),
    Column("pool", Text, nullable=False),
    Column("clocks", Text, nullable=False),
    Column("runtime", Text, nullable=False),
    Column("params", JSON, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("last_at", Double, nullable=False),
    Column("last_result", Text, nullable=False),
    Column("last_trusted_at", Double),
    Column("last_trusted_result", Text),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("series", Text, nullable=False, index=True),
    Column("at", Double, nullable=False, index=True),
    Column("document", Text, nullable=False),
)

# The series that a schedule is expected to feed.
watches = Table(
    "watches",
    metadata,
    Column("series", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("deployment", Text, nullable=False),
    Column("every_s", Double, nullable=False),
    Column("since", Double, nullable=False),
    Column("reported_at", Double),
)

_OPEN = text("ended_at IS NULL")

leases = Table(
    "leases",
    metadata,
    Column("token", Integer, primary_key=True),
    Column("device", Text, nullable=False),
    Column("holder", Text, nullable=False),
    Column("job", Text),
    Column("run", Text),
    Column("by_hand", Boolean, nullable=False),
    Column("process", Text),
    Column("started_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("ended_at", Double, index=True),
    Index("ix_leases_device", "device", "ended_at"),
    Index("ix_leases_open", "device", unique=True, sqlite_where=_OPEN, postgresql_where=_OPEN),
    sqlite_autoincrement=True,
)

waiters = Table(
    "waiters",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("run", Text),
    Column("scheduled", Boolean, nullable=False),
    Column("process", Text, nullable=False),
    Column("arrived_at", Double, nullable=False),
    Column("rank", Double, nullable=False, index=True),
    Column("expires_at", Double, nullable=False, index=True),
    Column("devices", JSON, nullable=False),
    Column("reason", Text),
    Column("ready_in_s", Double),
    sqlite_autoincrement=True,
)

outbox = Table(
    "outbox",
    metadata,
    Column("key", Text, primary_key=True),
    Column("run", Text, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
    Column("claimed_until", Double, nullable=False),
    Column("delivered_at", Double, index=True),
    Column("location", Text),
    Column("error", Text),
)
