"""Records that hold one metric each: v3, v2 and the Android app's. Those of a job are joined."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from statistics import median
from typing import Any

from coldlap.core.metric import unit_called, unit_in
from coldlap.imports.cells import BadRowError, Row, is_blank, outcome_of, quantity_in, whole_or_text
from coldlap.imports.draft import Draft
from coldlap.imports.names import FAILURE, fold, metric_in, metric_named
from coldlap.imports.notation import Cells, Dates, Numbers
from coldlap.imports.plain import Plan
from coldlap.imports.source import Source

PRIORITY = -10
_SEARCHED = 200
_OPEN_JOBS = 200_000
"""How many jobs may lie between two records of one."""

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
}
_CONFIG = (
    ("model.backend", "benchmarkModel.backend", "backend", "config"),
    ("benchmark.dtype", "benchmarkModel.quantization", "dtype"),
)
_FAILED = ("benchmark.extra_info.failure_type", "benchmark.extra_info.job_conclusion")

_Joined = tuple[Draft, dict[str, int]]
"""A draft, and how many times each of its figures was given again."""


def recognises(source: Source) -> bool:
    return any(map(_is_record, islice(source.rows(), _SEARCHED)))


def read(source: Source) -> Iterator[Draft]:
    def cells_at(*paths: str) -> Cells:
        return lambda: ((line, _find(cells, *paths)) for line, cells in source.rows())

    numbers = Numbers(source, cells_at(*_VALUE), may_be_european=source.has_semicolons)
    dates = Dates(source, cells_at(*_TIME))
    kept = _kept_apart(source)
    jobs: dict[object, list[_Joined]] = {}
    for row in source.rows():
        try:
            draft = _outline(source, row, dates)
            name, figure = (FAILURE, 0) if draft.failure else _figure(row, numbers, kept)
        except BadRowError as error:
            source.skip(row.line, str(error))
            continue
        key = (*draft.about.items(), *draft.params.items(), "job" in draft.about or draft.at)
        repeats = jobs.setdefault(key, [])
        if not repeats or repeats[-1][0].metrics.get(name, figure) != figure:
            repeats.append((draft, {}))
        joined, again = repeats[-1]
        # A job has one result, so with its id an equal record is a copy and no second measurement.
        if name in joined.metrics and name != FAILURE and not draft.about.keys() & {"job", "id"}:
            again[name] = again.get(name, 0) + 1
        joined.metrics[name] = figure
        if name == FAILURE:
            details = [str(found) for path in _FAILED if (found := _find(row.cells, path))]
            joined.failure = draft.failure or (
                f"The job failed: {', '.join(details)}." if details else None
            )
        if len(jobs) > _OPEN_JOBS:
            for oldest in list(islice(jobs, _OPEN_JOBS // 2)):
                yield from _drafts(jobs.pop(oldest))
    for repeats in jobs.values():
        yield from _drafts(repeats)


def _drafts(repeats: list[_Joined]) -> Iterator[Draft]:
    for draft, again in repeats:
        figures = dict(draft.metrics)
        yield draft
        for time in range(max(again.values(), default=0)):
            yield replace(draft, metrics={n: figures[n] for n in again if again[n] > time})


def _is_record(row: Row) -> bool:
    metric = _find(row.cells, "metric")
    return isinstance(metric, dict) or (isinstance(metric, str) and _has(row.cells, *_VALUE))


def _kept_apart(source: Source) -> set[str]:
    """The metrics that keep their own name, since a commoner one has their name in coldlap."""
    counts = Counter(fold(_text(_find(cells, *_NAME))) for _, cells in source.rows())
    commonest = {metric_named(name): name for name, _ in reversed(counts.most_common())}
    return counts.keys() - set(commonest.values())


def _figure(row: Row, numbers: Numbers, kept: set[str]) -> tuple[str, float]:
    name, found = _find(row.cells, *_NAME), _find(row.cells, *_VALUE)
    if not isinstance(name, str):
        raise BadRowError("has no metric")
    cells = [v for v in (found if isinstance(found, list) else [found]) if not is_blank(v)]
    if not cells:
        raise BadRowError(f"{name} has no value")
    beside = quantity_in(cells[0])
    told = unit_called((beside and beside.unit) or _text(_find(row.cells, "unit", "units")))
    stored_as = metric_in(told, name) if told and not unit_in(name) else metric_named(name)
    stored_as = name if fold(name) in kept else stored_as
    plan = Plan(name, "metric", stored_as, told or unit_in(stored_as), unit_in(stored_as))
    # The values may be iterations of one process, and those give no interval.
    return stored_as, median(plan.figure(numbers, cell, row.line)[0] for cell in cells)


def _outline(source: Source, row: Row, dates: Dates) -> Draft:
    cells = row.cells
    about = {role: _text(_find(cells, *paths)) for role, paths in _ABOUT.items()}
    backend, dtype = (_text(_find(cells, *paths)) for paths in _CONFIG)
    about["config"] = backend if dtype in backend else f"{backend}_{dtype}".strip("_")
    about["branch"] = about["branch"].removeprefix("refs/heads/")
    # What coldlap itself wrote keeps its id, so that its own store knows it again.
    about["id"] = _text(_find(cells, "benchmark.extra_info.result"))
    about["unit"] = about["unit"].rpartition(":")[2]
    at, status = _find(cells, *_TIME), _find(cells, "status")
    if not at and not source.is_json and _has(cells, *_TIME):
        raise BadRowError("has no time; fill it in, or remove the column")
    outcome = outcome_of("status", "status", status) if status else None
    return Draft(
        about={role: text for role, text in about.items() if text not in ("", "0")},
        at=dates.read(at, row.line) if at else None,
        failure=f"Its status is {status!r:.200}." if outcome == "failed" else None,
        doubt=f"Its status is {status!r:.200}." if outcome == "untrusted" else None,
        line=row.line,
        params=dict(_params(source, cells)),
    )


def _params(source: Source, cells: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if (mode := _text(_find(cells, "benchmark.mode"))).lower() not in ("", "inference"):
        yield "mode", mode
    for name in source.hints.params or ():
        places = ("", "benchmark.extra_info.", "model.extra_info.")
        if text := _text(_find(cells, *(place + name for place in places))):
            yield name, whole_or_text(text)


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
            is_object = isinstance(found, dict)
            found = found.get(_spellings(tuple(found)).get(fold(key))) if is_object else None
        if not is_blank(found):
            return found
    return None


@lru_cache(maxsize=256)
def _spellings(keys: tuple[str, ...]) -> dict[str, str]:
    return {fold(key): key for key in reversed(keys)}
