"""Reads the report of the lap protocol, which the C++ and the Python runner both write."""

import re
from collections.abc import Iterator
from itertools import repeat
from statistics import median
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt, ValidationError

from coldlap.core.abilities import RunnerAbilities
from coldlap.core.base import Record
from coldlap.core.errors import ProgramError
from coldlap.core.lap import Window
from coldlap.runners.base import Runner
from coldlap.runners.log import Timings, cause_in, first_problem
from coldlap.runners.order import Order

_REPORT = re.compile(r"coldlap-lap (\{.*\})")

EVERYTHING = RunnerAbilities(
    inputs=True,
    outputs=True,
    profile=True,
    turns=True,
    sustains=True,
    fills_cache=True,
    any_method=True,
    data_files=True,
    language_models=True,
)


class Report(Record):
    load_ns: NonNegativeInt = 0
    first_inference_ns: NonNegativeInt = 0
    warmup_ns: tuple[NonNegativeInt, ...] = ()
    samples_ns: tuple[NonNegativeInt, ...] = ()
    queued_ns: tuple[NonNegativeInt, ...] = ()
    first_token_ns: tuple[NonNegativeInt, ...] = ()
    windows: tuple[tuple[PositiveInt, int, int], ...] = ()
    checks: tuple[tuple[str, PositiveInt], ...] = ()
    queued_total_ns: NonNegativeInt | None = None
    peak_memory_bytes: NonNegativeInt = 0
    cpu_ns: NonNegativeInt | None = None
    threads: int | None = None
    error: str | None = None


class ProtocolRunner(Runner):
    """A runner that speaks the lap protocol."""

    abilities: ClassVar[RunnerAbilities] = EVERYTHING

    def read(self, output: str, order: Order) -> Timings:
        report = _report_in(output)
        if report and report.error:
            raise ProgramError(report.error)
        if not report or not report.samples_ns:
            cause = cause_in(output) or output.strip().rpartition("\n")[2][:300]
            raise ProgramError(
                f"The {self.name} runner reported no timings: {cause or 'it wrote nothing'}"
            )
        return _timings_of(report, order)

    def cause(self, output: str) -> str | None:
        report = _report_in(output)
        return (report and report.error) or cause_in(output)


def _timings_of(report: Report, order: Order) -> Timings:
    values = {
        "load_ms": report.load_ns / 1e6,
        "peak_memory_mb": report.peak_memory_bytes / 1e6,
        # A language model warms up on a shorter generation than those that are timed.
        "first_inference_ms": 0 if order.new_tokens else report.first_inference_ns / 1e6,
        **_token_values(report, order),
    }
    notes = []
    if report.threads not in (None, order.threads):
        notes.append(
            f"The runtime used {report.threads} threads, not {order.threads}. "
            "Set threads to what it can give."
        )
    queued_ns = sum(report.queued_ns) if report.queued_ns else report.queued_total_ns
    spent_ns = report.windows[-1][0] if report.windows else sum(report.samples_ns)
    # A device that slows is what such a lap is for, so it is not held against the usual speed.
    checks = () if order.window_s else sorted(report.checks)
    return Timings(
        windows=tuple(_windows(report, order)),
        samples_ms=_in_ms(report.samples_ns),
        warmup_ms=_in_ms(report.warmup_ns),
        queued_ms=_in_ms(report.queued_ns),
        # Of two times of one kind, the later entry wins, which is the slower one.
        check_ms={kind: ns / 1e6 for kind, ns in checks},
        queued_share=None if queued_ns is None else min(queued_ns / (spent_ns or 1), 1),
        # What is too small to be measured is unknown, not 0.
        values={name: value for name, value in values.items() if value > 0},
        notes=tuple(notes),
        cpu_s=None if report.cpu_ns is None else report.cpu_ns / 1e9,
    )


def _windows(report: Report, order: Order) -> Iterator[Window]:
    count = max(order.new_tokens - 1, 1)
    firsts_ns = report.first_token_ns if order.new_tokens > 1 else repeat(0)
    for (end_ns, tenths, status), ns, first_ns in zip(
        report.windows, report.samples_ns, firsts_ns, strict=False
    ):
        rate = 1e9 * count / max(ns - first_ns, 1)
        yield Window(
            end_s=end_ns / 1e9, rate=rate, celsius=tenths / 10 or None, thermal_status=status
        )


def _token_values(report: Report, order: Order) -> dict[str, float]:
    """Returns the token rates. As in ExecuTorch, the first token belongs to the prefill."""
    if not report.first_token_ns:
        return {}
    prefill_ns = median(report.first_token_ns)
    spans = zip(report.samples_ns, report.first_token_ns, strict=False)
    decode_ns = median(whole - first for whole, first in spans)
    return {
        "first_token_ms": prefill_ns / 1e6,
        "prefill_tokens_per_s": prefill_ns and 1e9 * order.prompt_tokens / prefill_ns,
        "decode_tokens_per_s": decode_ns and 1e9 * (order.new_tokens - 1) / decode_ns,
    }


def _report_in(output: str) -> Report | None:
    reports = _REPORT.findall(output)
    try:
        return Report.model_validate_json(reports[-1]) if reports else None
    except ValidationError as error:
        return Report(error=f"The runner's report is unreadable: {first_problem(error)}.")


def _in_ms(times_ns: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(ns / 1e6 for ns in times_ns)
