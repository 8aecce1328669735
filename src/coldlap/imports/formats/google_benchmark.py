"""Google Benchmark's JSON, CSV and console output. Repetitions make one result."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import groupby
from statistics import median
from typing import Any

from coldlap.core.metric import unit_called
from coldlap.imports.cells import BadRowError, Row, is_number, rescaled
from coldlap.imports.draft import Draft
from coldlap.imports.formats import keys_of, known, tool_rows
from coldlap.imports.notation import Dates
from coldlap.imports.source import Source

Run = dict[str, Any]

_MARKS = {"name", "iterations", "real_time", "cpu_time"}
_CONSOLE = re.compile(r"^Benchmark +Time +CPU +Iterations", re.MULTILINE)
_HEADER = re.compile(r"Benchmark +Time +CPU|.*\bcpu[ _]time\b", re.IGNORECASE)
_DATE = re.compile(r"\W*(\d{4}-\d\d-\d\d[T ][\d:+-]+)\W*$")
_CONSOLE_RUN = re.compile(
    r"^(?P<name>\S.*?) +(?:(?P<real_time>[\d.]+) (?P<time_unit>[num]?s) +(?P<cpu_time>[\d.]+) "
    r"[num]?s +\d+|ERROR OCCURRED: '(?P<error_message>.*)')"
)
_AGGREGATES = ("mean", "median", "stddev", "cv")
_COMPLEXITY = ("BigO", "RMS")
_NO_COUNTER = re.compile(
    r"(run_|aggregate_)?name|.*_index|repetitions|threads|iterations|(real|cpu)_time|label"
)


def recognises(source: Source) -> bool:
    runs = source.first.get("benchmarks")
    run = runs[0] if runs and isinstance(runs, list) else source.first
    is_run = isinstance(run, dict) and keys_of(run) >= _MARKS
    is_its_file = isinstance(context := source.first.get("context"), dict) and "num_cpus" in context
    return is_run or (is_its_file and runs is not None) or bool(_CONSOLE.search(source.log))


def read(source: Source) -> Iterator[Draft]:
    for line, context, runs in _reports(source):
        at = Dates(source).read(context["date"]) if context.get("date") else None
        device, commit = context.get("host_name"), context.get("commit")
        about = known(config="google_benchmark", device=device, commit=commit)
        for name, kinds in _by_benchmark(runs).items():
            with source.attempt(line, name):
                draft = _draft(kinds.get("") or kinds.get("median") or kinds["mean"], "" in kinds)
                draft.about, draft.at, draft.line = {"model": name} | about, at, line
                yield draft


def _reports(source: Source) -> Iterator[tuple[int | None, dict[str, Any], Iterable[Run]]]:
    if "benchmarks" in source.first:
        for line, report in source.objects():
            yield line, report.get("context", {}), report["benchmarks"]
        return
    if _CONSOLE.search(source.log):
        found = ((at, _CONSOLE_RUN.match(text)) for at, text in enumerate(source.lines(), 1))
        rows: Iterator[Row] = (Row(line, run.groupdict()) for line, run in found if run)
    else:
        rows = tool_rows(source, text=["name", "run_name"])
    dates = _dates_by_header(source)
    headers = list(dates)
    for place, group in groupby(rows, key=lambda row: bisect(headers, row.line)):
        header = headers[place - 1] if place else None
        yield header, {"date": header and dates[header]}, (row.cells for row in group)


def _dates_by_header(source: Source) -> dict[int, str | None]:
    """The date above each header's line. A log has one for each start of the program."""
    dates, date = {}, None
    for line, text in enumerate(source.lines(), 1):
        if dated := _DATE.match(text):
            date = dated[1]
        elif _HEADER.match(text):
            dates[line], date = date, None
    return dates


def _by_benchmark(runs: Iterable[Run]) -> dict[str, dict[str, list[Run]]]:
    """Each benchmark's repetitions under "", and their aggregates under their names."""
    found: dict[str, dict[str, list[Run]]] = {}
    runs = list(runs)
    names = {run.get("name") for run in runs}
    for run in runs:
        name, kind = run.get("run_name"), run.get("aggregate_name", "")
        if not name:
            name, _, kind = run["name"].rpartition("_")
            # `BM_reduce_mean` may be a benchmark. A mean of repetitions has their deviation too.
            if not (kind in _COMPLEXITY or (kind in _AGGREGATES and f"{name}_stddev" in names)):
                name, kind = run["name"], ""
        if kind in ("", "mean", "median"):
            found.setdefault(str(name), {}).setdefault(kind, []).append(run)
    return found


def _draft(runs: list[Run], are_repetitions: bool) -> Draft:
    for run in runs:
        if run.get("error_message") or run.get("error_occurred") in (True, "true"):
            return Draft(failure=f"The benchmark failed: {run.get('error_message')}")
        if run.get("skipped"):
            raise BadRowError(f"was skipped: {run.get('skip_message')}")
    times_ms = [_ms(run, "real_time") for run in runs]
    if not median(times_ms):
        raise BadRowError("took 0 in its unit; give it a finer Unit(), or import the JSON")
    draft = Draft(samples_ms=times_ms if are_repetitions else ())
    draft.metrics["latency_ms"] = median(times_ms)
    draft.metrics["cpu_time_ms"] = median(_ms(run, "cpu_time") for run in runs)
    for counter in runs[0]:
        if not _NO_COUNTER.fullmatch(counter) and all(is_number(run.get(counter)) for run in runs):
            draft.metrics[counter] = median(float(run[counter]) for run in runs)
    return draft


def _ms(run: Run, key: str) -> float:
    unit = unit_called(run.get("time_unit", "ns"))
    if not unit or unit.suffix != "ms":
        raise BadRowError(f"has the unknown time unit {run['time_unit']!r}")
    return rescaled(run[key], unit.factor)
