"""Profiles."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "profiles",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("ended_at", sa.Double, nullable=False, index=True),
        sa.Column("document", sa.Text, nullable=False),
    )
