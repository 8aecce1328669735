"""A comparison's commit and raw laps, and the process that is still measuring it."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("comparisons", sa.Column("commit", sa.Text))
    op.add_column("comparisons", sa.Column("process", sa.Text))
    op.add_column("comparisons", sa.Column("laps", sa.Text, nullable=False, server_default="[]"))
    table = sa.table("comparisons", *map(sa.column, ("id", "commit", "document")))
    connection = op.get_bind()
    for row_id in connection.scalars(sa.select(table.c.id)).all():
        this = table.c.id == row_id
        found = json.loads(connection.execute(sa.select(table.c.document).where(this)).scalar_one())
        commit = found.get("labels", {}).get("commit")
        commit = commit or found["b"]["workload"]["build"].get("commit")
        connection.execute(sa.update(table).where(this).values(commit=commit))
