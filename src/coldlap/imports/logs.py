"""The saved output of executor_runner, llama_main and XCTest."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from statistics import median

from coldlap.core.errors import ProgramError
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.imports.draft import Draft
from coldlap.imports.names import PEAK_AT_LOAD
from coldlap.imports.source import Source
from coldlap.runners import executor_runner, llama_main, xctest
from coldlap.runners.log import Timings
from coldlap.verdicts.figures import metrics_of

# XCTest's headings, with the metric that each is and the factor to its unit.
_TIMED = {
    xctest.CLOCK_S: ("latency_ms", 1000),
    xctest.PEAK_KB: ("peak_memory_mb", 0.001),
    xctest.TOKENS_PER_S: ("tokens_per_s", 1),
}
_LOADING = {xctest.CLOCK_S: ("load_ms", 1000), xctest.PEAK_KB: (PEAK_AT_LOAD, 0.001)}


def read_log(source: Source, text: str) -> list[Draft] | None:
    """None if the text is no such log."""
    saved_at = datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # As in a log copied from a web page.
    try:
        if cases := xctest.read_cases(text):
            return _tests(source, cases, saved_at)
        if llama_main.recognises(text):
            return list(_generations(llama_main.read(text), saved_at))
        if executor_runner.recognises(text):
            return [_of_processes(executor_runner.read(text), saved_at)]
    except ProgramError as error:
        if str(error) != executor_runner.NO_TIMINGS:
            return [Draft(failure=str(error))]
        source.skip(None, str(error))
        return []
    return None


def _of_processes(processes: Sequence[Timings], at: datetime) -> Draft:
    laps = tuple(_lap(timings, at) for timings in processes)
    return Draft(
        metrics=metrics_of(laps),
        laps=laps,
        notes=tuple(dict.fromkeys(note for lap in laps for note in lap.notes)),
    )


def _lap(timings: Timings, at: datetime) -> Lap:
    return Lap(started_at=at, duration_s=sum(timings.samples_ms) / 1000, **timings.model_dump())


def _generations(reports: Sequence[llama_main.Report], at: datetime) -> Iterator[Draft]:
    alike: dict[tuple[int, int], list[Timings]] = {}
    for report in reports:
        alike.setdefault((report.prompt_tokens, report.generated_tokens), []).append(report.timings)
    for (prompt, generated), processes in alike.items():
        draft = _of_processes(processes, at)
        draft.params = {"prompt_tokens": prompt, "generated_tokens": generated}
        yield draft


def _tests(source: Source, cases: Sequence[xctest.Case], at: datetime) -> list[Draft]:
    """A draft for each test, but that a program's load test joins its next or last timed one."""
    drafts: list[Draft] = []
    for case in cases:
        draft = _test(case, at)
        if not draft.metrics and not draft.failure:
            source.skip(None, f"the test {case.name} measured nothing")
            continue
        alike = (each for each in drafts if each.about == draft.about and not each.failure)
        other = next((each for each in alike if _are_halves(each, draft)), None)
        if other and not draft.failure:
            other.metrics |= draft.metrics
            other.laps, other.params = other.laps or draft.laps, other.params or draft.params
        else:
            drafts.append(draft)
    return drafts


def _are_halves(one: Draft, other: Draft) -> bool:
    return one.metrics.keys().isdisjoint(other.metrics)


def _test(case: xctest.Case, at: datetime) -> Draft:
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
            draft.metrics[name] = Estimate(median=median(values))
            if name == "latency_ms":
                draft.laps = (_lap(Timings(samples_ms=values, values={}), at),)
    return draft
