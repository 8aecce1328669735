"""Marks the results that stay out of their series' trend. Those stored so far all stay in it."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("results", sa.Column("other_branch", sa.Text))
