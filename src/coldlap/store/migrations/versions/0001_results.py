"""Runs, results, leases and the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "leases",
        sa.Column("token", sa.Integer(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("job", sa.Text()),
        sa.Column("run", sa.Text()),
        sa.Column("by_hand", sa.Boolean(), nullable=False),
        sa.Column("process", sa.Text()),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.PrimaryKeyConstraint("token"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_leases_device", "leases", ["device", "ended_at"])
    op.create_index("ix_leases_ended_at", "leases", ["ended_at"])
    op.create_index(
        "ix_leases_open",
        "leases",
        ["device"],
        unique=True,
        sqlite_where=sa.text("ended_at IS NULL"),
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_table(
        "open_jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("process", sa.Text()),
        sa.Column("outline", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_open_jobs_run", "open_jobs", ["run"])
    op.create_table(
        "open_laps",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("lap", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_open_laps_job", "open_laps", ["job"])
    op.create_table(
        "outbox",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("claimed_until", sa.Double(), nullable=False),
        sa.Column("delivered_at", sa.Double()),
        sa.Column("location", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_outbox_delivered_at", "outbox", ["delivered_at"])
    op.create_index("ix_outbox_run", "outbox", ["run"])
    op.create_table(
        "results",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("trusted", sa.Boolean(), nullable=False),
        sa.Column("device", sa.Text()),
        sa.Column("commit", sa.Text()),
        sa.Column("program_sha256", sa.Text()),
        sa.Column("build_sha256", sa.Text()),
        sa.Column("metrics", sa.JSON(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.Column("laps", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_results_commit", "results", ["commit"])
    op.create_index("ix_results_ended_at", "results", ["ended_at"])
    op.create_index("ix_results_run", "results", ["run"])
    op.create_index("ix_results_series", "results", ["series", "ended_at"])
    op.create_index("ix_results_status", "results", ["status", "ended_at"])
    op.create_table(
        "runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("url", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "series",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("config", sa.Text(), nullable=False),
        sa.Column("weights", sa.Text(), nullable=False),
        sa.Column("pool", sa.Text(), nullable=False),
        sa.Column("clocks", sa.Text(), nullable=False),
        sa.Column("runtime", sa.Text(), nullable=False),
        sa.Column("params", sa.JSON(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.Column("last_result", sa.Text(), nullable=False),
        sa.Column("last_trusted_at", sa.Double()),
        sa.Column("last_trusted_result", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "waiters",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("run", sa.Text()),
        sa.Column("scheduled", sa.Boolean(), nullable=False),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("arrived_at", sa.Double(), nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("devices", sa.JSON(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("ready_in_s", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_waiters_expires_at", "waiters", ["expires_at"])
    op.create_index("ix_waiters_rank", "waiters", ["rank"])
    op.create_table(
        "watches",
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("deployment", sa.Text(), nullable=False),
        sa.Column("every_s", sa.Double(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("reported_at", sa.Double()),
        sa.PrimaryKeyConstraint("series"),
    )
