"""Names the runner and the calibration in what was stored before those fields existed.

Only runners that are no part of a series' id are named, so every series keeps its id.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_DOCUMENTS = {"results": "document", "open_jobs": "outline", "answers": "document"}
_BATCH = 1000


def upgrade() -> None:
    connection = op.get_bind()
    for name, column in _DOCUMENTS.items():
        table = sa.table(name, sa.column("id"), sa.column(column, sa.Text))
        query = sa.select(table).where(table.c[column].contains('"program":'))
        update = sa.update(table).where(table.c.id == sa.bindparam("row"))
        for batch in connection.execute(query.execution_options(yield_per=_BATCH)).partitions():
            rows = [
                {
                    "row": key,
                    column: json.dumps(document, separators=(",", ":")),
                }
                for key, text in batch
                if _fill_in(document := json.loads(text))
            ]
            if rows:
                connection.execute(update, rows)


def _fill_in(document: dict[str, Any]) -> bool:
    """Completes a result, or both sides of a comparison. Returns whether anything was missing."""
    sides = (document.get(side) or {} for side in "ab")
    changed = False
    for each in (document, *(side.get("workload", {}) for side in sides)):
        if not (program := each.get("program")):
            continue
        # There was one calibrated config, and no data for it. Only an export has versions.
        is_calibrated = program.get("config") == "xnnpack_q8" and program.get("versions")
        if is_calibrated and "calibration" not in program:
            program["calibration"], changed = "noise", True
        if each.get("build") and not each.get("runner"):
            each["runner"], changed = _runner_of(each), True
    return changed


def _runner_of(measured: dict[str, Any]) -> str:
    """Only Python's builds had a version then, and only iPhones had no threads."""
    if measured["build"].get("version"):
        return "python"
    if "threads" not in measured.get("params", {}):
        return "xctest"
    return "llama_main" if measured["program"].get("tokenizer") else "executor_runner"
