"""A profile as rows, as Markdown, and as a trace that Perfetto opens."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from coldlap.core.words import figure, with_interval
from coldlap.experiments.profile.answer import (
    Breakdown,
    Instance,
    Operator,
    OperatorChange,
    Profile,
)
from coldlap.output.results import Row, as_markdown, escaped

SHOWN = 10


def tables_of(profile: Profile, limit: int = SHOWN) -> Iterator[tuple[str, list[Row], list[str]]]:
    """The heading, the rows and the remarks of each table."""
    for letter, side in zip("AB", profile.sides, strict=False):
        whose = f"{letter}, {side.label}: " if profile.b else ""
        slowest = sorted(side.instances, key=lambda each: -each.ms)[:limit]
        left_out = len(side.operators) - limit
        more = [f"{left_out} faster kinds are not shown; --top shows more."] * (left_out > 0)
        yield f"{whose}By kind", list(map(_row, side.operators[:limit])), more + side.remarks
        if not profile.b:
            yield "By instance", _instance_rows(slowest), []
    if profile.b:
        largest = sorted(profile.changes, key=lambda each: -abs(each.ms))[:limit]
        rows = [_change_row(each) for each in profile.changes if each in largest]
        yield "What grew and shrank from A to B", rows, []


def profile_markdown(profile: Profile, limit: int = SHOWN) -> str:
    parts = [f"### Profile of {escaped(profile.title)}\n"]
    for heading, rows, remarks in tables_of(profile, limit):
        parts += [f"**{escaped(heading)}**\n", as_markdown(rows)]
        parts += [f"{escaped(remark)}\n" for remark in remarks]
    return "\n".join([*parts, *(f"{escaped(note)}\n" for note in profile.notes)])


def trace_of(profile: Profile) -> dict[str, Any]:
    """Chrome's trace event format. Each side is a process, with its operators at their medians."""
    events = [each for at, side in enumerate(profile.sides, 1) for each in _events(side, at)]
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _events(side: Breakdown, process: int) -> Iterator[dict[str, Any]]:
    def span(name: str, kind: str, start_ns: int, ns: int, **args: object) -> dict[str, Any]:
        times = {"ts": start_ns / 1000, "dur": ns / 1000}
        return {
            "ph": "X",
            "name": name,
            "cat": kind,
            "pid": process,
            "tid": 1,
            "args": args,
        } | times

    yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": side.label}}
    yield span(side.method, "method", 0, sum(map(_ns, side.instances)))
    at_ns = 0
    places = groupby(side.instances, lambda each: (each.instruction, each.delegated))
    for (instruction, delegated), found in places:
        instances = list(found)
        if delegated:
            yield span("delegate call", "delegate", at_ns, sum(map(_ns, instances)))
        for each in instances:
            details = {"instruction": instruction, "module": each.module, "calls": each.calls}
            kind = "delegated" if delegated else "not delegated"
            yield span(each.name, kind, at_ns, _ns(each), **details)
            at_ns += _ns(each)


def _ns(instance: Instance) -> int:
    """Whole, so that rounding never lets one span overlap the next."""
    return round(instance.ms * 1e6)


def _row(operator: Operator) -> Row:
    return {
        "operator": operator.name,
        "delegated": "yes" if operator.delegated else "no",
        "calls": str(operator.calls),
        "time": with_interval(operator.time, "ms"),
        "share": f"{operator.share * 100:.1f} %",
    }


def _instance_rows(instances: Sequence[Instance]) -> list[Row]:
    has_modules = any(each.module for each in instances)
    return [
        {"instruction": str(each.instruction)}
        | _row(each)
        | ({"module": each.module or "-"} if has_modules else {})
        for each in instances
    ]


def _change_row(change: OperatorChange) -> Row:
    interval = ""
    if change.low is not None and change.high is not None:
        interval = f" ({_signed(change.low)} to {_signed(change.high)})"
    return {
        "operator": change.name,
        "delegated": "yes" if change.delegated else "no",
        "A": f"{figure(change.a_ms)} ms",
        "B": f"{figure(change.b_ms)} ms",
        "change": f"{_signed(change.ms)} ms{interval}",
        "verdict": change.verdict,
    }


def _signed(ms: float) -> str:
    return f"{'+' * (ms > 0)}{figure(ms)}"
