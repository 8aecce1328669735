"""Reads what XCTest prints, and the figures of ExecuTorch's Benchmark app in it."""

import math
import re
from collections.abc import Sequence
from statistics import median
from typing import Literal

from coldlap.core.abilities import RunnerAbilities
from coldlap.core.base import Record
from coldlap.core.errors import ProgramError
from coldlap.runners.base import Runner
from coldlap.runners.log import Timings
from coldlap.runners.order import Order

CLOCK_S = "Clock Monotonic Time, s"
PEAK_KB = "Memory Peak Physical, kB"
TOKENS_PER_S = "Tokens Per Second, t/s"

_NEVER_RESET = (
    "The app never resets its runner, so the program probably ran out of positions. Export it with "
    "a context of 512 or more, or add `[runner reset];` as the first line of the measured block in "
    "the app's LLMTests.mm."
)
_EVENT = re.compile(
    r"Test Case '-\[(?P<suite>\S+) (?P<name>[^\]]+)\]' "
    r"(?P<event>started|passed|failed|skipped|measured)\b(?P<rest>.*)"
)
# The printed average has three decimals, which is whole milliseconds. The values have six.
_VALUES = re.compile(r" \[(?P<metric>[^\]]+)\] .*?\bvalues: \[(?P<values>[^\]]*)\]")
_ERROR = re.compile(r"error: -\[(?P<suite>\S+) (?P<name>[^\]]+)\] : (?P<text>.*)")
_METHOD = r"test_(?P<method>load|forward|generate)_(?P<files>.+?)"
_NAMINGS = (
    re.compile(_METHOD + r"_(?:iOS|iPadOS)_(?P<os>[\d_]+)_(?P<hardware>[A-Za-z]+\d+_\d+)"),
    # The app's naming until late 2024.
    re.compile(_METHOD + r"_(?:iPhone|iPad)_(?P<hardware>[A-Za-z]+\d+,\d+)_iOS_(?P<os>[\d.]+)"),
)


class Subject(Record):
    """What the name of a Benchmark test tells. A model and its config are not among it."""

    method: str
    stem: str
    """The program's file name without `.pte`, its punctuation turned into `_`."""
    os_version: str
    hardware: str
    """Such as "iPhone15,4"."""


class Case(Record):
    """One start of one test. Only the measurements of one that passed may be used."""

    suite: str
    name: str
    outcome: Literal["passed", "failed", "skipped", "unfinished"] = "unfinished"
    measurements: dict[str, tuple[float, ...]] = {}
    """The raw values under XCTest's own heading, such as `CLOCK_S`."""
    errors: tuple[str, ...] = ()

    @property
    def subject(self) -> Subject | None:
        """None for a test that is not the Benchmark app's."""
        for naming in _NAMINGS:
            if found := naming.fullmatch(self.name):
                return Subject(
                    method=found["method"],
                    stem=re.sub(r"_pte(_tokenizer_[a-z]+)?$", "", found["files"]),
                    os_version=found["os"].replace("_", "."),
                    hardware=found["hardware"].replace("_", ","),
                )
        return None


class BenchmarkApp(Runner):
    """ExecuTorch's iOS app. Its pools install and start it, so it has no command line."""

    name = "xctest"
    abilities = RunnerAbilities(lap_params=False, language_models=True, needs_tokenizer=True)

    def read(self, output: str, order: Order) -> Timings:
        return figures_of(read_cases(output), "generate" if order.tokenizer else "forward")


def read_cases(log: str) -> list[Case]:
    """Every test in the log, in the order of starting. A test that was restarted stands twice."""
    cases: list[Case] = []
    running: dict[tuple[str, str], int] = {}
    for line in log.splitlines():
        if found := _EVENT.search(line):
            test, event = (found["suite"], found["name"]), found["event"]
            if event == "started" or test not in running:
                running[test] = len(cases)
                cases.append(Case(suite=test[0], name=test[1]))
            at = running[test]
            if event == "measured":
                cases[at] = _with_measurement(cases[at], found["rest"])
            elif event != "started":
                cases[at] = cases[at].but(outcome=event)
                del running[test]
        elif (found := _ERROR.search(line)) and (found["suite"], found["name"]) in running:
            at = running[found["suite"], found["name"]]
            cases[at] = cases[at].but(errors=(*cases[at].errors, found["text"].strip()))
    return cases


def figures_of(cases: Sequence[Case], method: Literal["forward", "generate"]) -> Timings:
    """The figures in the tests of one launch of one program, whose latency `method` gives."""
    timed = _only(cases, method)
    if timed is None:
        raise ProgramError(f"The Benchmark app ran no {method} test, so it measured nothing.")
    values = {}
    if load := _only(cases, "load"):
        values["load_ms"] = median(load.measurements[CLOCK_S]) * 1000
    if peaks_kb := timed.measurements.get(PEAK_KB):
        values["peak_memory_mb"] = max(peaks_kb) / 1000
    if rates := timed.measurements.get(TOKENS_PER_S):
        # Taken over the whole call, prefill included, so it is not a decode rate.
        values["tokens_per_s"] = median(rates)
    samples_ms = tuple(round(seconds * 1000, 6) for seconds in timed.measurements[CLOCK_S])
    return Timings(samples_ms=samples_ms, values=values)


def _only(cases: Sequence[Case], method: str) -> Case | None:
    """The one test of a method, which has to have passed with a time."""
    found = [case for case in cases if case.name.startswith(f"test_{method}_")]
    for case in found:
        if case.outcome != "passed":
            what = "hung or crashed" if case.outcome == "unfinished" else case.outcome
            said = f"The {method} test {what}. {' '.join(case.errors[:2])}".strip()
            refused = method == "generate" and any("(status) is true" in e for e in case.errors)
            raise ProgramError(f"{said} {_NEVER_RESET}" if refused else said)
        if not case.measurements.get(CLOCK_S):
            raise ProgramError(f"The {method} test passed but printed no times.")
    if len(found) > 1:
        raise ProgramError(f"One launch ran {len(found)} {method} tests, where one is expected.")
    return found[0] if found else None


def _with_measurement(case: Case, text: str) -> Case:
    found = _VALUES.match(text)
    try:
        values = tuple(map(float, found["values"].split(","))) if found else ()
    except ValueError:
        values = ()
    if not found or not values or not all(map(math.isfinite, values)):
        return case.but(errors=(*case.errors, f"Unreadable measurement:{text[:80]}"))
    return case.but(measurements={**case.measurements, found["metric"]: values})
