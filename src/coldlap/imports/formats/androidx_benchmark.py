"""The `benchmarkData.json` of androidx.benchmark, from micro and macro benchmarks."""

import re
from collections.abc import Iterator
from typing import Any

from coldlap.core.base import Params
from coldlap.core.metric import unit_in
from coldlap.imports.cells import rescaled, whole_or_text
from coldlap.imports.draft import Draft
from coldlap.imports.names import metric_in
from coldlap.imports.source import Source

# The library puts each check that was suppressed before the test's name.
_SUPPRESSED = re.compile(r"(?:[A-Z]{3,}(?:-[A-Z]+)*_)+")


def recognises(source: Source) -> bool:
    context = source.first.get("context")
    return "benchmarks" in source.first and isinstance(context, dict) and "build" in context


def read(source: Source) -> Iterator[Draft]:
    for line, report in source.objects():
        build = report["context"]["build"]
        release = re.search(r":([^/]+)/", build.get("fingerprint", ""))
        os = f"Android {release[1] if release else ''}".strip()
        about = {"config": "androidx_benchmark", "os": os}
        about |= {"device": str(build["model"])} if "model" in build else {}
        for test in report["benchmarks"]:
            with source.attempt(line, "a benchmark"):
                draft = _draft(test)
                draft.about, draft.line = draft.about | about, line
                yield draft


def _draft(test: dict[str, Any]) -> Draft:
    params: Params = {k: whole_or_text(v) for k, v in test.get("params", {}).items()}
    name = (re.sub(r"\[[^[]*=.*\]", "", test["name"]) if params else test["name"]).strip()
    draft = Draft({"model": f"{test['className'].rpartition('.')[2]}.{name}"}, params=params)
    if suppressed := _SUPPRESSED.match(name):
        draft.notes += (f"androidx.benchmark warned of {suppressed[0].strip('_')}.",)
    if slept_s := test.get("thermalThrottleSleepSeconds"):
        draft.notes += (f"The device throttled, and the benchmark waited {slept_s} s for it.",)
    for metric, figures in test["metrics"].items():
        stored_as, factor = _named(metric)
        draft.metrics[stored_as] = rescaled(figures["median"], factor)
        if stored_as == "latency_ms":
            draft.samples_ms = [rescaled(each, factor) for each in figures.get("runs", ())]
    for metric, figures in test.get("sampledMetrics", {}).items():
        for percentile in ("P50", "P90", "P95", "P99"):
            stored_as, factor = _named(metric, f"{percentile.lower()}_")
            draft.metrics[stored_as] = rescaled(figures[percentile], factor)
    return draft


def _named(metric: str, prefix: str = "") -> tuple[str, float]:
    """`timeNs` is the latency, and `timeToInitialDisplayMs` is `time_to_initial_display_ms`."""
    unit = unit_in(metric)
    return (prefix + metric_in(unit, metric), unit.factor) if unit else (prefix + metric, 1)
