"""The ledger of Device Farm runs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "farm_bookings",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("pool", sa.Text(), nullable=False),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("batch", sa.Text(), nullable=False),
        sa.Column("slots", sa.JSON(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("timeout_minutes", sa.Integer(), nullable=False),
        sa.Column("minutes", sa.Double(), nullable=False),
        sa.Column("metered_minutes", sa.Double()),
        sa.Column("arn", sa.Text()),
        sa.Column("process", sa.Text()),
        sa.Column("booked_at", sa.Double(), nullable=False),
        sa.Column("watched_at", sa.Double(), nullable=False),
    )
    op.create_index("ix_farm_bookings_job", "farm_bookings", ["job"])
    op.create_index("ix_farm_bookings_pool", "farm_bookings", ["pool", "booked_at"])
