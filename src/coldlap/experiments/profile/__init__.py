"""`coldlap profile A [B]`: where the time of an inference goes, by operator."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median, median_low
from typing import Annotated, Any

from pydantic import Field

from coldlap.core.answer import Measured, Side
from coldlap.core.comparison import Growth
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.lap import Lap
from coldlap.core.pool import Pool
from coldlap.core.request import Option, Sides
from coldlap.core.words import counted, figure, with_interval
from coldlap.experiments.base import Experiment, Group, OutputFile, Planner
from coldlap.experiments.profile.answer import (
    Breakdown,
    Instance,
    Operator,
    OperatorChange,
    Profile,
    by_instance,
    by_kind,
    changes_between,
    grown_most,
    typical,
)
from coldlap.export.modules import modules_of
from coldlap.judge.intervals import estimate
from coldlap.judge.speed import notes_on
from coldlap.measure.strategies import Rounds, believed_rounds, seed_of
from coldlap.measure.work import Work
from coldlap.output.blocks import Bars, Block, Facts, Heading, Note, Row, Sentence, Table
from coldlap.runners.base import runner_named, runner_of
from coldlap.runners.etdump import Traced, instruction_names, iterations_in

_LAPS_TO_NAME_OPERATORS = 3
_MOST_BARS = 15


class ProfileRequest(Sides):
    laps: Annotated[int, Field(ge=1, le=200), Option("N")] = 6
    """How many traced laps each side gets, and as many untraced ones. The default is 6."""


def trace_of(profile: Profile) -> dict[str, Any]:
    """Chrome's trace event format. Each side is a process, with its operators at their medians."""
    events = [each for at, side in enumerate(profile.sides, 1) for each in _events(side, at)]
    return {"traceEvents": events, "displayTimeUnit": "ms"}


class Profiling(Experiment[ProfileRequest, Profile]):
    """Show the time of each operator, or what grew between two sides."""

    label = "Profile"
    request, answer = ProfileRequest, Profile
    files = {
        "trace": OutputFile(
            "Also write a trace that Perfetto opens, at ui.perfetto.dev.",
            "a trace",
            rb'\s*\{\s*"traceEvents"',
            lambda profile: json.dumps(trace_of(profile)),
        )
    }

    def plan(self, planner: Planner, request: ProfileRequest) -> list[Group]:
        jobs = planner.sides(request)
        for job in jobs.values():
            if job.runner and not runner_named(job.runner).abilities.profile:
                raise InputError(
                    f"The {job.runner} runner of the runtime {job.runtime} gives no profile. Use "
                    "one with coldlap's own runner, as in MODEL@installed on a phone or a board."
                )
        rounds = Rounds.on(planner.lab.pool(request.pool), request.laps, 2 * len(jobs))
        return [Group(jobs, rounds, rounds.count * rounds.sides)]

    def run(self, work: Work, request: ProfileRequest, groups: Sequence[Group]) -> Profile:
        (group,) = groups
        sides = [work.side(job, label.strip()) for label, job in group.jobs.items()]
        measured, laps = _take_rounds(
            work, group.pool, [*map(_traced, sides), *sides], request.laps
        )
        traces = list(map(_traces_in, sides, laps))
        a, *b = map(_breakdown, sides, traces, laps[len(sides) :])
        warnings = (f"{s.label}: {line}" for s in sides for line in s.workload.program.warnings)
        return Profile(
            **dict(a),
            pool=measured.pool,
            device=measured.device,
            laps=len(laps[0]),
            b=b[0] if b else None,
            changes=tuple(changes_between(*traces)) if b else (),
            notes=(*warnings, *notes_on(measured.laps)),
        )

    def blocks(self, answer: Profile) -> Iterator[Block]:
        yield Sentence(f"Profile of {answer.title}")
        if answer.b:
            yield Heading("What grew and shrank from A to B")
            largest = sorted(answer.changes, key=lambda each: -abs(each.ms))
            yield Table(list(map(_change_row, largest)), is_long=True)
        for letter, side in zip("AB", answer.sides, strict=False):
            whose = f"{letter}, {side.label}: " if answer.b else ""
            yield Heading(f"{whose}By kind")
            slowest = side.operators[:_MOST_BARS]
            yield Bars(
                "ms",
                [(each.name, each.time, "plain" if each.delegated else "warn") for each in slowest],
                "Each bar is a kind of operator. No back end took the yellow ones.",
            )
            yield Table(list(map(_row, side.operators)), is_long=True)
            yield from map(Note, side.remarks)
            yield Heading(f"{whose}By instance")
            yield Table(_instance_rows(side.instances), is_long=True)
        yield from (Note(note, "warn") for note in answer.notes)
        yield Note(f"Medians over {counted(answer.laps, 'lap')}, with 95 % intervals in brackets.")
        yield Facts("Device", {"device": answer.device.id, "pool": answer.pool})


def operators_that_grew(work: Work, pool: Pool, sides: Sequence[Side]) -> tuple[Growth, ...]:
    """Those that grew most from the first side to the second. Empty if a runner cannot trace."""
    if not all(runner_of(side.workload).abilities.profile for side in sides):
        return ()
    _, laps = _take_rounds(work, pool, list(map(_traced, sides)), _LAPS_TO_NAME_OPERATORS)
    return grown_most(changes_between(*map(_traces_in, sides, laps)))


def _traced(side: Side) -> Side:
    return side.but(workload=side.workload.but(profile=True))


def _take_rounds(
    work: Work, pool: Pool, sides: Sequence[Side], count: int
) -> tuple[Measured, list[tuple[Lap, ...]]]:
    """Returns the job, and the laps of each side from the rounds in which none was marked."""
    title = f"a profile of {' and '.join(dict.fromkeys(side.label for side in sides))}"
    strategy = Rounds.on(pool, count, len(sides), seed_of(pool, sides))
    measured = work.measure(pool, sides, strategy, title)
    if not (believed := believed_rounds(measured.laps, len(sides))):
        marks = dict.fromkeys(mark for lap in measured.laps for mark in lap.marks)
        raise DeviceError(
            f"No round of laps met the pool's conditions ({'; '.join(marks)}). "
            f"See `coldlap doctor --pool {pool.name}`."
        )
    return measured, list(zip(*believed, strict=True))


def _traces_in(side: Side, laps: Sequence[Lap]) -> list[Traced]:
    workload, found = side.workload, []
    names = instruction_names(workload.program.path, workload.method)
    for lap in laps:
        if not lap.etdump:
            raise ProgramError(
                f"The runtime {workload.build.name} gave no ETDump. Profile with a release, or "
                "build ExecuTorch with -DEXECUTORCH_ENABLE_EVENT_TRACER=ON."
            )
        generations = len(lap.samples_ms) if workload.program.tokenizer else None
        found.append(typical(iterations_in(lap.etdump, names, generations)))
    return found


def _breakdown(side: Side, traced: Sequence[Traced], plain: Sequence[Lap]) -> Breakdown:
    program, operators = side.workload.program, by_kind(traced)
    return Breakdown(
        label=side.label,
        program_sha256=program.sha256,
        method=side.workload.method,
        latency_ms=estimate([lap.figures["latency_ms"] for lap in plain]),
        total_ms=sum(each.ms for each in operators),
        operators=tuple(operators),
        instances=tuple(by_instance(traced, modules_of(program, list(traced[0].ms)))),
        delegate_calls=median_low(lap.delegate_calls for lap in traced),
        between_delegates_ms=median(lap.between_delegates_ms for lap in traced),
    )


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
    """Its time in whole nanoseconds, so that rounding never lets one span overlap the next."""
    return round(instance.ms * 1e6)


def _row(operator: Operator) -> dict[str, str]:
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
        for each in sorted(instances, key=lambda each: -each.ms)
    ]


def _change_row(change: OperatorChange) -> Row:
    ms, low, high = (
        None if each is None else f"{'+' * (each > 0)}{figure(each)}"
        for each in (change.ms, change.low, change.high)
    )
    return {
        "operator": change.name,
        "delegated": "yes" if change.delegated else "no",
        "A": f"{figure(change.a_ms)} ms",
        "B": f"{figure(change.b_ms)} ms",
        "change": f"{ms} ms" + (f" ({low} to {high})" if low and high else ""),
        "verdict": change.verdict,
    }
