"""Which runs are taken up again because the lab lost their jobs. This does not import Prefect.

A flow's own `retries` would miss a killed process, and an automation cannot tell whose fault a
failure was. So coldlap decides, and Prefect runs it again under the same id, which resumes it.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from coldlap.orchestrate.environment import PART, PROCESS_LABEL, WORK_POOL
from coldlap.system.clock import now

DELAYS_S = (5, 15, 30, 60, *[120] * 6)
"""Together they outlast an outage of about 14 minutes, such as a machine that restarts."""
RETRIES_LABEL = "coldlap.retries"
MEASURED_LABEL = "coldlap.measured"
"""How many of the run's jobs were measured when its latest try began."""
RETRIED_AFTER_LABEL = "coldlap.retried_after"
"""The run's count of starts when coldlap last asked for another."""
RETRYABLE_LABEL = "coldlap.retryable"
"""Whether another try could help, should the run fail."""

_TOO_OLD = timedelta(hours=1)


def retry_delay_s(run: Mapping[str, Any]) -> float | None:
    """None for a run that is left as it is. `run` is a flow run, as the API gives it."""
    labels = run["labels"] or {}
    # A flow that does not use coldlap's frame cannot resume, and would do all its work again.
    can_resume = PROCESS_LABEL in labels or not run["run_count"]
    lost = {"CRASHED": can_resume, "FAILED": labels.get(RETRYABLE_LABEL)}.get(run["state_type"])
    # The parent of a child run is retried in its place.
    if not lost or run["work_pool_name"] != WORK_POOL or PART in run["tags"]:
        return None
    retries, ended_at = (
        labels.get(RETRIES_LABEL, 0),
        datetime.fromisoformat(run["state"]["timestamp"]),
    )
    return DELAYS_S[retries] if retries < len(DELAYS_S) and now() - ended_at < _TOO_OLD else None


def progress_labels(labels: Mapping[str, Any], measured: int) -> dict[str, int]:
    """For a try that begins. The count of retries starts again after one that measured a job.

    Otherwise a long run would spend on its first jobs the tries that its last ones need.
    """
    if labels.get(RETRIES_LABEL) and measured > labels.get(MEASURED_LABEL, 0):
        return {MEASURED_LABEL: measured, RETRIES_LABEL: 1}
    return {MEASURED_LABEL: measured}
