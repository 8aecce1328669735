"""An index for the results of one series at one commit."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("ix_results_commit", "results")
    op.create_index("ix_results_commit", "results", ["commit", "series", "ended_at"])
