"""pytest-benchmark's JSON, and the CSV of its `compare` command. Both are in seconds."""

from collections.abc import Iterator
from typing import Any

from coldlap.core.metric import Estimate
from coldlap.imports.cells import rescaled
from coldlap.imports.draft import Draft
from coldlap.imports.formats import keys_of, tool_rows
from coldlap.imports.notation import Dates
from coldlap.imports.source import Source

_CONFIG = "pytest_benchmark"
_FIGURES = {"median": "latency_ms", "mean": "mean_ms", "min": "min_ms", "max": "max_ms"}
_COLUMNS = {"name", "iqr", "outliers", "rounds", *_FIGURES}
_NOT_KNOWN = (None, "", "unversioned", "unknown", "(unknown)", "(detached head)")


def recognises(source: Source) -> bool:
    return {"machine_info", "benchmarks"} <= source.first.keys() or _is_csv(source)


def read(source: Source) -> Iterator[Draft]:
    return _rows(source) if _is_csv(source) else _reports(source)


def _is_csv(source: Source) -> bool:
    return keys_of(source.first) >= _COLUMNS


def _rows(source: Source) -> Iterator[Draft]:
    for line, row in tool_rows(source, text=["name", "outliers"]):
        with source.attempt(line, "a benchmark"):
            yield Draft({"model": row["name"], "config": _CONFIG}, _figures(row), line=line)


def _reports(source: Source) -> Iterator[Draft]:
    for line, report in source.objects():
        about = _about(report["machine_info"], report.get("commit_info") or {})
        at = Dates(source).read(report["datetime"])
        names = [test.get("name") for test in report["benchmarks"]]
        are_unique = len(set(names)) == len(names)
        for test in report["benchmarks"]:
            with source.attempt(line, "a benchmark"):
                stats = test["stats"]
                yield Draft(
                    {"model": str(test["name" if are_unique else "fullname"])} | about,
                    _figures(stats),
                    at,
                    samples_ms=[rescaled(each, 1000) for each in stats.get("data", ())],
                    line=line,
                )


def _figures(stats: dict[str, Any]) -> dict[str, float | Estimate]:
    return {name: rescaled(stats[key], 1000) for key, name in _FIGURES.items()}


def _about(machine: dict[str, Any], commit: dict[str, Any]) -> dict[str, str]:
    cpu = machine.get("cpu") or {}
    about = {
        "config": _CONFIG,
        # The processor names the pool, since a CI host's own name changes with each run.
        "device": cpu.get("brand_raw") or cpu.get("brand") or machine.get("machine"),
        "unit": machine.get("node"),
        "os": machine.get("system"),
        "commit": commit.get("id"),
        "branch": commit.get("branch"),
    }
    return {role: str(text) for role, text in about.items() if text not in _NOT_KNOWN}
