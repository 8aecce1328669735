"""hyperfine's JSON and CSV, which are in seconds. Each run is a fresh process, and so a lap."""

from collections.abc import Iterator
from typing import Any

from coldlap.imports.cells import rescaled, whole_or_text
from coldlap.imports.draft import Draft
from coldlap.imports.formats import keys_of, lap_of, tool_rows
from coldlap.imports.source import Source
from coldlap.judge.intervals import estimate
from coldlap.runners.log import Timings

_MARKS = {"command", "mean", "median", "user", "system"}
_OTHERS = ("mean", "min", "max", "user", "system")
_FIGURES = {"median": "latency_ms"} | {key: f"{key}_ms" for key in _OTHERS}
_PARAMETER = "parameter_"


def recognises(source: Source) -> bool:
    first = next(source.rows(), None) if "results" in source.first else None
    return keys_of(first.cells if first else source.first) >= _MARKS


def read(source: Source) -> Iterator[Draft]:
    for line, result in tool_rows(source, text=["command"]):
        with source.attempt(line, "a command"):
            yield _draft(source, line, result)


def _draft(source: Source, line: int, result: dict[str, Any]) -> Draft:
    columns = {k.removeprefix(_PARAMETER): v for k, v in result.items() if k.startswith(_PARAMETER)}
    draft = Draft({"model": str(result["command"]), "config": "hyperfine"}, line=line)
    draft.params = {k: whole_or_text(v) for k, v in (result.get("parameters") or columns).items()}
    # None stands for a signal.
    if failed := [code for code in result.get("exit_codes", ()) if code not in (0, "0")]:
        draft.failure = f"{len(failed)} of its runs failed, the first with exit code {failed[0]}."
        return draft
    draft.metrics = {name: rescaled(result[key], 1000) for key, name in _FIGURES.items()}
    if times_ms := [rescaled(each, 1000) for each in result.get("times") or ()]:
        draft.metrics["latency_ms"] = estimate(times_ms)
        draft.laps = tuple(lap_of(source, Timings(samples_ms=(ms,), values={})) for ms in times_ms)
    return draft
