"""One table for the answers of all experiments, and tables for the runs that are under way."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    answers = op.create_table(
        "answers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("experiment", sa.Text, nullable=False),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("ended_at", sa.Double, nullable=False, index=True),
        sa.Column("commit", sa.Text),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
        sa.Column("laps", sa.Text, nullable=False),
    )
    op.create_table(
        "open_runs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("process", sa.Text, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
    )
    op.create_table(
        "measurements",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("run", sa.Text, nullable=False, index=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.add_column(
        "runs", sa.Column("experiment", sa.Text, nullable=False, server_default="benchmark")
    )
    connection = op.get_bind()
    tables = {"compare": "comparisons", "profile": "profiles", "choose": "choices"}
    for experiment, table in tables.items():
        for (key,) in connection.execute(sa.text(f"SELECT id FROM {table}")).all():
            one = sa.text(f"SELECT * FROM {table} WHERE id = :id")
            row = connection.execute(one, {"id": key}).mappings().one()
            connection.execute(answers.insert(), _answer(connection, experiment, dict(row)))
        op.drop_table(table)
    _flatten_labels(connection)


def _answer(connection: sa.Connection, experiment: str, row: dict[str, Any]) -> dict[str, Any]:
    document = json.loads(row["document"])
    if row.get("process"):
        # A comparison that never ended keeps its laps. It has no verdict, so no report lists it.
        its_laps = "FROM open_laps WHERE job = :id"
        laps = connection.scalars(sa.text(f"SELECT lap {its_laps} ORDER BY id"), row)
        row |= {"laps": f"[{','.join(laps)}]", "purpose": "unfinished"}
        connection.execute(sa.text(f"DELETE {its_laps}"), row)
        document["stopped"] = True
    sides = [
        side["label"]
        for side in (document.get("b"), document.get("a", document))
        if side and "label" in side
    ]
    where = (
        f"{document.get('pool')}{' (simulated)' * document.get('device', {}).get('simulated', 0)}"
    )
    title = f"{' against '.join(sides)} on {where}"
    return {
        "id": row["id"],
        "experiment": experiment,
        "purpose": row.get("purpose", "asked"),
        "ended_at": row["ended_at"],
        "commit": row.get("commit"),
        "title": f"{row['model']}: {row['answer']}" if experiment == "choose" else title,
        "document": json.dumps(document),
        "laps": row.get("laps", "[]"),
    }


def _flatten_labels(connection: sa.Connection) -> None:
    """A request's labels were one field, and are now three."""
    runs = sa.table("runs", sa.column("id"), sa.column("request", sa.JSON))
    changed = [
        {"run": key, "request": request.pop("labels", {}) | request}
        for key, request in connection.execute(sa.select(runs))
    ]
    if changed:
        connection.execute(runs.update().where(runs.c.id == sa.bindparam("run")), changed)
