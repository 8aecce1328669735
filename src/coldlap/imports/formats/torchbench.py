"""The `metrics-TIME.json` of TorchBench's userbenchmark. Its keys name model and metric."""

import re
from collections.abc import Iterator
from statistics import median
from typing import Any

from coldlap.core.base import Params
from coldlap.imports.cells import is_number, samples_in, whole_or_text
from coldlap.imports.draft import Draft
from coldlap.imports.formats import known
from coldlap.imports.notation import Dates
from coldlap.imports.source import Source

_SHORT = re.compile(r"(?P<model>.+)-(?P<test>eval|train)_(?P<metric>.+)")
_NIGHTLY = re.compile(
    r"test_(?P<test>eval|train)\[(?P<model>.+)-(?P<device>\w+)-(?P<mode>\w+)\]_(?P<metric>.+)"
)
_LONG = re.compile(
    r"model=(?P<model>.*), test=(?P<test>.*), device=(?P<device>.*), bs=(?P<batch>.*), "
    r"extra_args=(?P<args>.*), metric=(?P<metric>.*)"
)
_DEFAULTS = ("None", "[]", "eval", "eager")
_METRICS = {
    name: stored_as
    for stored_as, names in {
        "latency_ms": "latency latencies iter_latencies",
        "throughput_per_s": "throughput throughputs iter_throughputs",
        "cpu_peak_memory_gb": "cmem cpu_peak_mem",
        "gpu_peak_memory_gb": "gmem gpu_peak_mem",
    }.items()
    for name in names.split()
}


def recognises(source: Source) -> bool:
    return all(isinstance(source.first.get(key), dict) for key in ("environ", "metrics"))


def read(source: Source) -> Iterator[Draft]:
    dates, named = Dates(source), re.search(r"metrics-(\d{14})", source.path.name)
    for line, report in source.objects():
        with source.attempt(line):
            environ, when = report["environ"], report.get("timestamp") or (named and named[1])
            commit = environ.get("git_commit_hash") or environ.get("pytorch_git_version")
            config = f"torchbench_{report['name']}"
            for draft in _drafts(source, line, report):
                draft.about |= known(config=config, commit=commit, device=environ.get("device"))
                draft.at = dates.read(when, line) if when else None
                yield draft


def _drafts(source: Source, line: int, report: dict[str, Any]) -> Iterator[Draft]:
    drafts: dict[object, Draft] = {}
    for key, value in report["metrics"].items():
        found = _LONG.fullmatch(key) or _NIGHTLY.fullmatch(key) or _SHORT.fullmatch(key)
        parts = found.groupdict() if found else {"model": str(report["name"]), "metric": key}
        model, metric = parts.pop("model"), parts.pop("metric")
        params: Params = {k: whole_or_text(v) for k, v in parts.items() if v not in _DEFAULTS}
        draft = Draft({"model": model}, params=params, line=line)
        draft = drafts.setdefault((model, *params.items()), draft)
        name = _METRICS.get(metric, metric)
        if samples := list(map(float, samples_in(value))):
            draft.metrics.setdefault(name, median(samples))
            draft.samples_ms = samples if name == "latency_ms" else draft.samples_ms
        elif is_number(value):
            draft.metrics[name] = float(value)
        else:
            source.skip(line, f"{key} is {value!r:.60}, which is not a number")
    return iter(drafts.values())
