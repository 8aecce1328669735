"""The saved output of XCTest, as ExecuTorch's iPhone benchmark writes it."""

from statistics import median

from coldlap.imports.draft import Draft
from coldlap.imports.formats import lap_of, text_of
from coldlap.imports.names import PEAK_AT_LOAD
from coldlap.imports.source import Source
from coldlap.runners import xctest
from coldlap.runners.log import Timings

PRIORITY = 2
"""The app's own lines in such a log look like those of a runner."""

# XCTest's headings, with the metric that each is and the factor to its unit.
_TIMED = {
    xctest.CLOCK_S: ("latency_ms", 1000),
    xctest.PEAK_KB: ("peak_memory_mb", 0.001),
    xctest.TOKENS_PER_S: ("tokens_per_s", 1),
}
_LOADING = {xctest.CLOCK_S: ("load_ms", 1000), xctest.PEAK_KB: (PEAK_AT_LOAD, 0.001)}


def recognises(source: Source) -> bool:
    return bool(xctest.read_cases(source.log))


def read(source: Source) -> list[Draft]:
    """A draft for each test, except that a program's load test and timed test share one."""
    drafts: list[Draft] = []
    for case in xctest.read_cases(text_of(source)):
        draft = _test(case, source)
        if not draft.metrics and not draft.failure:
            source.skip(None, f"the test {case.name} measured nothing")
            continue
        alike = (each for each in drafts if each.about == draft.about and not each.failure)
        other = next((each for each in alike if not each.metrics.keys() & draft.metrics), None)
        if other and not draft.failure:
            other.metrics |= draft.metrics
            other.laps, other.params = other.laps or draft.laps, other.params or draft.params
        else:
            drafts.append(draft)
    return drafts


def _test(case: xctest.Case, source: Source) -> Draft:
    draft, subject = Draft(about={"model": case.name}), case.subject
    method = subject.method if subject else None
    if subject:
        os = f"iOS {subject.os_version}"
        draft.about = {"model": subject.stem, "device": subject.hardware, "os": os}
        draft.params = {"method": "generate"} if method == "generate" else {}
    if case.outcome in ("failed", "unfinished"):
        what = "failed" if case.outcome == "failed" else "hung or crashed"
        draft.failure = f"The test {case.name} {what}. {' '.join(case.errors[:2])}".strip()
    elif case.outcome == "passed":
        for heading, raw in case.measurements.items():
            known, prefix = (_LOADING, "Load ") if method == "load" else (_TIMED, "")
            name, factor = known.get(heading, (prefix + heading, 1))
            values = tuple(round(value * factor, 9) for value in raw)
            draft.metrics[name] = median(values)
            if name == "latency_ms":
                draft.laps = (lap_of(source, Timings(samples_ms=values, values={})),)
    return draft
