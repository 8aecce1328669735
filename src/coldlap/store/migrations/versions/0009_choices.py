"""The answers of `choose`."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "choices",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("ended_at", sa.Double, nullable=False, index=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("answer", sa.Text, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
