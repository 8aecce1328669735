"""Records that hold one metric each: v3, v2 and the Android app's. Those of a job are joined."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from coldlap.core.metric import Estimate
from coldlap.imports.dates import Dates
from coldlap.imports.draft import Draft
from coldlap.imports.names import FAILURE, fold, metric_named
from coldlap.imports.numbers import Numbers, is_blank
from coldlap.imports.source import BadRowError, Row, Source

# Where v3, the app and v2 keep each thing, in that order.
_NAME = ("metric.name", "metric")
_VALUE = ("metric.benchmark_values", "actualValue", "actual", "value", "median")
_TIME = ("timestamp", "granularity_bucket", "ended_at", "time", "date")
_ABOUT = {
    "model": ("model.name", "benchmarkModel.name", "model", "name"),
    "device": ("runners.name", "deviceInfo.arch", "device"),
    "os": ("runners.type", "deviceInfo.os", "arch", "os"),
    "unit": ("benchmark.extra_info.instance_arn",),
    "pool": ("benchmark.extra_info.pool", "pool"),
    "repo": ("repo",),
    "branch": ("head_branch", "branch"),
    "commit": ("head_sha", "commit"),
    "run": ("workflow_id",),
    "job": ("job_id",),
    "attempt": ("run_attempt",),
    "trusted": ("trusted",),
}
_CONFIG = (
    ("model.backend", "benchmarkModel.backend", "backend", "config"),
    ("benchmark.dtype", "benchmarkModel.quantization", "dtype"),
)
_FAILED = ("benchmark.extra_info.failure_type", "benchmark.extra_info.job_conclusion")


def is_record(row: Row) -> bool:
    metric = _find(row.cells, "metric")
    return isinstance(metric, dict) or (isinstance(metric, str) and _has(row.cells, *_VALUE))


def read_records(source: Source, rows: Sequence[Row], separator: str = "") -> list[Draft]:
    numbers = Numbers(source, ((line, _find(c, *_VALUE)) for line, c in rows), separator)
    dates = Dates(source, ((line, _find(c, *_TIME)) for line, c in rows))
    jobs: dict[object, list[Draft]] = {}
    for line, cells in rows:
        try:
            name, figure = _figure(cells, numbers)
            draft = _outline(source, cells, dates)
        except BadRowError as error:
            source.skip(line, str(error))
            continue
        key = (*draft.about.items(), *draft.params.items(), "job" in draft.about or draft.at)
        repeats = jobs.setdefault(key, [])
        if not repeats or repeats[-1].metrics.get(name, figure) != figure:
            repeats.append(draft)
        repeats[-1].metrics[name] = figure
        if name == FAILURE:
            details = [str(found) for path in _FAILED if (found := _find(cells, path))]
            repeats[-1].failure = f"The job failed: {', '.join(details)}." if details else None
    return [draft for repeats in jobs.values() for draft in repeats]


def _figure(cells: dict[str, Any], numbers: Numbers) -> tuple[str, Estimate]:
    name, found = _find(cells, *_NAME), _find(cells, *_VALUE)
    if not isinstance(name, str):
        raise BadRowError("has no metric")
    values = [v for v in (found if isinstance(found, list) else [found]) if not is_blank(v)]
    if not values:
        raise BadRowError(f"{name} has no value")
    # The values may be iterations of one process, and those give no interval.
    return metric_named(name), Estimate(median=median(numbers.read(name, v) for v in values))


def _outline(source: Source, cells: dict[str, Any], dates: Dates) -> Draft:
    about = {role: _text(_find(cells, *paths)) for role, paths in _ABOUT.items()}
    backend, dtype = (_text(_find(cells, *paths)) for paths in _CONFIG)
    about["config"] = backend if dtype in backend else f"{backend}_{dtype}".strip("_")
    about["branch"] = about["branch"].removeprefix("refs/heads/")
    # What coldlap itself wrote keeps its id, so that its own store knows it again.
    is_own = _has(cells, "trusted")
    about["id"] = _text(_find(cells, "id" if is_own else "benchmark.extra_info.result"))
    about["unit"] = about["unit"].rpartition(":")[2]
    at = _find(cells, *_TIME)
    return Draft(
        about={role: text for role, text in about.items() if text not in ("", "0")},
        at=dates.read(at) if at else None,
        params=dict(_params(source, cells)),
    )


def _params(source: Source, cells: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if (mode := _text(_find(cells, "benchmark.mode"))).lower() not in ("", "inference"):
        yield "mode", mode
    if _has(cells, "trusted"):
        for name in ("params", "weights", "runtime"):
            yield name, _text(_find(cells, name))
    for name in source.hints.params or ():
        places = ("", "benchmark.extra_info.", "model.extra_info.")
        if text := _text(_find(cells, *(place + name for place in places))):
            yield name, int(text) if text.isdecimal() else text


def _text(value: object) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value).strip()


def _has(cells: dict[str, Any], *names: str) -> bool:
    return not set(map(fold, names)).isdisjoint(map(fold, cells))


def _find(cells: dict[str, Any], *paths: str) -> Any:
    """The first of these paths that holds something, in any letter case."""
    for path in paths:
        found: Any = cells
        for key in path.split("."):
            found = found[0] if isinstance(found, list) and found else found
            items = found.items() if isinstance(found, dict) else ()
            found = next((value for name, value in items if fold(name) == fold(key)), None)
        if not is_blank(found):
            return found
    return None
