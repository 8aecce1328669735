"""What the names of columns and metrics mean, however they are spelled."""

import re
from functools import lru_cache
from unicodedata import normalize

from coldlap.core.metric import METRICS, MetricUnit, unit_in

FAILURE = "FAILURE_REPORT"
LOAD_STATUS = "load_status"
PEAK_AT_LOAD = "peak_load_mem_usage(mb)"
LABELS = ("model", "config", "pool", "device", "os", "commit", "branch", "repo", "job", "run")
OUTCOMES = ("status", "passed", "error")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """One spelling for names such as `Batch Size`, `batchSize` and `batch_size`."""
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
        "time": "timestamp granularity_bucket date datetime time ended_at created_at started_at"
        " finished_at run_at run_date test_time timestamp_utc time_utc timestamp_ms timestamp_s",
        "commit": "commit sha head_sha git_sha commit_sha commit_hash commit_id git_commit git_hash"
        " git_rev revision build_commit",
        "branch": "branch head_branch git_branch",
        "repo": "repo",
        "job": "job_id",
        "run": "workflow_id",
        "status": "status outcome conclusion job_conclusion result state",
        "passed": "success succeeded successful passed ok valid",
        "error": "error error_message failure failed crashed exit_code exit_status return_code",
        "ignore": "run_attempt index id note notes comment comments remarks unnamed_0 message"
        " commit_message subject description author url link uuid",
    }.items()
    for name in names.split()
}
# Whole numbers that say how a row was measured, and those that only count or number things.
_SETTING = re.compile(
    r"(n|num|cpu)?threads?(count)?|(n|u|nu)?batch(size)?|bs|seq(uence)?len(gth)?|dim(in|out)?|bits"
    r"|(input|image|img|block|group|buffer|kernel)(size|len|length)|(input)?shapes?|resolution"
    r"|(prompt|input|context)(tokens|len|length)|width|height|channels"
)
_COUNT = re.compile(
    r"(n|num)?(iterations?|iters?|runs?|rounds|repetitions?|reps|trials?|laps|samples|warmups?"
    r"|warmupruns|cpus|cores)|(cpu|core|sample)count|mhz(percpu)?|seed|pid|row|year|month|day|pr"
    r"|(build|run|pr|pipeline|test)(number|no|id)|build|attempt|n"
)
_SETTINGS = ("params", "parameters", "config", "args", "settings", "options")
_SURROUNDINGS = ("context", "env", "environ", "environment", "machine", "machineinfo", "system")
_LATENCY = re.compile(
    r"((avg|average|mean|median|p50)?(inference|exec|execution|wall|real|run)?(latency|time)?"
    r"|duration|elapsed|value|samples|times|timings|latencies|runs|(latency|time)samples)"
)


def metric_named(name: str) -> str:
    return _METRICS.get(fold(name), name.strip())


def metric_in(unit: MetricUnit, name: str, *, may_be_latency: bool = True) -> str:
    """The metric for a name whose values are in this unit: `Median` in µs is `latency_ms`."""
    stem = _without_unit(name)
    if unit.suffix == "ms" and may_be_latency and _LATENCY.fullmatch(fold(stem)):
        return "latency_ms"
    return metric_named(f"{stem}_{unit.suffix}".lstrip("_"))


def is_latency(name: str) -> bool:
    """Whether it is the time of a whole inference, as `Inference time (us)` and `mean_ms` are."""
    if re.fullmatch(r"(avg|mean|median|p\d+)?(inference)?lat(ency)?[mnuμ]?s?", fold(name)):
        return True
    unit, stem = unit_in(name), re.sub(r"[\W_]", "", _without_unit(name))
    return bool(unit and unit.suffix == "ms" and _LATENCY.fullmatch(stem))


def _without_unit(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[KMG]i?B)", "_", name).casefold()
    stem = re.sub(r"\W+", "_", words).strip("_")
    return stem.rpartition("_")[0] if unit_in(stem.rpartition("_")[2]) else stem


def role_of(column: str) -> str | None:
    """What a column says about its row, unless it is a metric or a parameter."""
    group, _, key = column.rpartition(".")
    if fold(column) in _ROLES or not group:
        return _ROLES.get(fold(column))
    # Within an object of JSON, `model` may be a processor's and `time` a duration.
    return _ROLES.get(fold(key)) if fold(key) in ("date", "timestamp", "commit", "branch") else None


def role_of_numbers(column: str) -> str:
    """Whether a column of numbers is a parameter, text, a mere count or a metric."""
    group, _, key = column.rpartition(".")
    if _SETTING.fullmatch(fold(key)) or fold(group) in _SETTINGS:
        return "parameter"
    if fold(key).endswith("version"):
        return "text"
    is_aside = _COUNT.fullmatch(fold(key)) or fold(group.partition(".")[0]) in _SURROUNDINGS
    return "count" if is_aside else "metric"


def is_measurement(column: str) -> bool:
    return fold(column) in _METRICS or bool(unit_in(column)) or "latency" in fold(column)


def is_known(column: str) -> bool:
    return fold(column) in _ROLES or fold(column) in _METRICS or fold(column) == "value"


@lru_cache(maxsize=4096)
def pool_named(device: str) -> str:
    """The pool for a device's name: `Galaxy S22+ (private)` is `galaxy_s22_plus_private`."""
    return re.sub(r"\W+", "_", normalize("NFKC", device).lower().replace("+", " plus")).strip("_")
