"""Indexes for the list of runs, and for results that are not trusted."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_index("ix_runs_started_at", "runs", ["started_at"])
    for name, table, column, rows in (
        ("ix_runs_no_url", "runs", "started_at", sa.text("url IS NULL")),
        ("ix_results_untrusted", "results", "ended_at", ~sa.column("trusted", sa.Boolean)),
    ):
        op.create_index(name, table, [column], sqlite_where=rows, postgresql_where=rows)
