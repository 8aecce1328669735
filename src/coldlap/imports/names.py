"""What the names of columns and metrics mean, however they are spelled."""

import re
from functools import cache

from coldlap.core.metric import METRICS

FAILURE = "FAILURE_REPORT"
LOAD_STATUS = "load_status"
PEAK_AT_LOAD = "peak_load_mem_usage(mb)"


@cache
def fold(name: str) -> str:
    """The same for `Batch Size`, `batchSize` and `batch_size`."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


_EQUALS = {
    "avg_inference_latency(ms)": "latency_ms",
    "model_load_time(ms)": "load_ms",
    "llm_model_load_time(ms)": "load_ms",
    "peak_inference_mem_usage(mb)": "peak_memory_mb",
}
# `token_per_sec` has no equal: it counts the prefill on iOS and not on Android.
_KEPT = (
    *METRICS,
    FAILURE,
    LOAD_STATUS,
    PEAK_AT_LOAD,
    "token_per_sec",
    "generate_time(ms)",
    "trimmean_inference_latency(ms)",
    "ram_pss_usage(mb)",
)
_METRICS = {fold(name): _EQUALS.get(name, name) for name in (*_EQUALS, *_KEPT)}

_ROLES = {
    fold(name): role
    for role, names in {
        "model": "model model_name",
        "config": "config backend",
        "pool": "pool",
        "device": "device device_name serial",
        "os": "os",
        "time": "timestamp granularity_bucket date datetime time ended_at created_at",
        "commit": "commit sha head_sha git_sha",
        "branch": "branch head_branch",
        "repo": "repo",
        "job": "job_id",
        "run": "workflow_id",
        "ignored": "run_attempt index id note notes comment comments remarks unnamed_0",
    }.items()
    for name in names.split()
}


def metric_named(name: str) -> str:
    return _METRICS.get(fold(name), name.strip())


def role_of(column: str) -> str | None:
    """What a column says about its row, unless it is a metric or a parameter."""
    return _ROLES.get(fold(column))


def is_known(column: str) -> bool:
    return fold(column) in _ROLES or fold(column) in _METRICS or fold(column) == "value"


def pool_named(device: str) -> str:
    """`Galaxy S22+ (private)` is `galaxy_s22_plus_private`."""
    return re.sub(r"\W+", "_", device.lower().replace("+", " plus")).strip("_")
