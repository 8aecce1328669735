"""`coldlap sustain MODEL --for 10m`: how much speed is left after minutes of work without rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import median
from typing import Annotated

import numpy as np
from pydantic import Field

from coldlap.core.answer import Answer, Measured
from coldlap.core.base import Params, Record, describe
from coldlap.core.errors import DeviceError, InputError
from coldlap.core.lap import SEVERE, Lap
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device
from coldlap.core.request import Models, Option, Request, Seconds
from coldlap.core.requirement import KNOWN_BEFORE_LAPS, Check, Requirement, RequirementText
from coldlap.core.words import counted, figure, span, with_interval
from coldlap.experiments.base import Experiment, Group, Planner, jobs_in
from coldlap.judge.drift import running_median
from coldlap.judge.intervals import estimate
from coldlap.judge.requirements import check
from coldlap.measure.strategies import Batch, Batches, unmarked
from coldlap.measure.work import Work
from coldlap.output.blocks import Block, Chart, Dot, Facts, Heading, Note, Sentence, Table
from coldlap.runners.base import runner_named

FIGURES = ("cold", "sustained", "retained", "slows_after_s")
SLOWER = 0.95
"""Below this share of the cold rate, a device has slowed."""
_COLD_WINDOWS, _SUSTAINED_SHARE = 3, 0.2
_MOST_POINTS = 120
_UNITS = {"decode_tokens_per_s": "tokens/s", "inferences_per_s": "inferences/s"}


class SustainRequest(Models):
    duration: Annotated[Seconds, Field(ge=1, le=3600), Option("TIME", "--for")] = 600
    """How long each repeat works without rest, as in 90s or 10m. The default is 10m."""
    repeats: Annotated[int, Field(ge=1, le=20), Option("N")] = 3
    """How often to do that, each time from cold. Intervals come from these. The default is 3."""
    require: Annotated[tuple[RequirementText, ...], Option("LIMIT", kind="list")] = ()
    """A limit on cold, sustained, retained or slows_after_s, such as 'retained>=0.8'. If it is
    broken, the exit status is 3."""


class Point(Record):
    s: float
    value: float
    celsius: float | None


class Sustained(Record):
    """One program on one device. Each figure is the median over repeats."""

    model: str
    config: str
    params: Params
    pool: str
    device: Device
    metric: str
    cold: Estimate
    """The rate of the first moments."""
    sustained: Estimate
    """The rate over the last fifth of the time."""
    retained: Estimate
    slows_after_s: float | None
    """None if it did not clearly slow."""
    stopped_after_s: float | None
    """Set if the device reported a severe thermal status."""
    repeats: int
    curve: tuple[Point, ...]
    requirements: tuple[Check, ...]
    notes: tuple[str, ...]

    @property
    def title(self) -> str:
        label = f"{self.model} {self.config} {describe(self.params)}".strip()
        return f"{label} on {self.pool}{' (simulated)' * self.device.simulated}"


class Sustaining(Answer):
    experiment = "sustain"

    duration_s: float
    results: tuple[Sustained, ...]
    skipped: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        more = f" and {len(self.results) - 1} more" if self.results[1:] else ""
        return f"{self.results[0].title}{more}, for {span(self.duration_s)}"


@dataclass(frozen=True)
class Repeats:
    """So many unmarked laps, and none after one that met a severe thermal status."""

    count: int
    at_once: bool

    def __call__(self, batches: Batches, spent_s: float) -> Batch | None:
        if self.at_once:
            return None if batches else Batch([[0]] * self.count)
        is_done = len(unmarked(batches)) >= self.count or len(batches) > self.count
        return None if is_done or any(map(_was_stopped, chain(*batches))) else Batch([[0]])


class Sustain(Experiment[SustainRequest, Sustaining]):
    """Work without rest from cold, and show how much of the speed is left."""

    label = "Sustained run"
    request, answer = SustainRequest, Sustaining

    def plan(self, planner: Planner, request: SustainRequest) -> list[Group]:
        own = [text for text in request.require if Requirement.parse(text).metric in FIGURES]
        others = [text for text in request.require if text not in own]
        for text in others:
            if Requirement.parse(text).metric not in KNOWN_BEFORE_LAPS:
                raise InputError(f"sustain cannot check {text}. Its figures: {', '.join(FIGURES)}.")
        shared = {name: getattr(request, name) for name in Models.model_fields}
        groups = []
        for job in planner.jobs(Request(**shared | {"require": others})):
            if not job.skip and not runner_named(str(job.runner)).abilities.sustains:
                raise InputError(
                    f"The {job.runner} runner of the runtime {job.runtime} cannot work for a set "
                    "time. On an Android phone or a board, add --runtime installed."
                )
            repeats = Repeats(request.repeats, job.pool.abilities.needs_one_batch)
            job = job.but(pool=job.pool.sustaining(request.duration), lap_s=request.duration)
            groups.append(Group({job.title: job}, repeats, request.repeats))
        if all(job.skip for job in jobs_in(groups)):
            raise InputError(" ".join(_skipped(groups)))
        return groups

    def run(self, work: Work, request: SustainRequest, groups: Sequence[Group]) -> Sustaining:
        measured = []
        for group in groups:
            for job in (job for job in group.jobs.values() if not job.skip):
                side = work.side(job)
                side = side.but(workload=side.workload.but(sustain_s=request.duration))
                title = f"a sustained run of {job.title}"
                measured.append(work.measure(group.pool, [side], group.strategy, title))
        return self.conclude(request, measured).but(skipped=_skipped(groups))

    def conclude(self, request: SustainRequest, measured: Sequence[Measured]) -> Sustaining:
        results = tuple(_sustained(request, each) for each in measured)
        return Sustaining(duration_s=request.duration, results=results)

    def conclude_early(
        self, request: SustainRequest, measured: Sequence[Measured]
    ) -> Sustaining | None:
        usable = [each for each in measured if unmarked([each.laps])]
        return self.conclude(request, usable) if usable else None

    def outcomes(self, answer: Sustaining) -> Iterator[str]:
        return (each.gate_outcome for result in answer.results for each in result.requirements)

    def blocks(self, answer: Sustaining) -> Iterator[Block]:
        for result in answer.results:
            if answer.results[1:]:
                yield Heading(result.title)
            yield from _blocks_of(result, answer.duration_s)
        yield from (Note(line, "warn") for line in answer.skipped)


def _skipped(groups: Sequence[Group]) -> list[str]:
    return [f"{job.title} is skipped: {job.skip}" for job in jobs_in(groups) if job.skip]


def _was_stopped(lap: Lap) -> bool:
    return any(each.thermal_status >= SEVERE for each in lap.windows[-1:])


def _sustained(request: SustainRequest, measured: Measured) -> Sustained:
    if not (laps := unmarked([measured.laps])):
        marks = dict.fromkeys(mark for lap in measured.laps for mark in lap.marks)
        raise DeviceError(f"No repeat met the pool's conditions: {'; '.join(marks)}.")
    cold, sustained, slows_s = zip(*map(_figures_of, laps), strict=True)
    retained = estimate([late / early for early, late in zip(cold, sustained, strict=True)])
    has_slowed = retained.median < SLOWER and (retained.high or 0) < 1
    ended_s = min(lap.windows[-1].end_s for lap in laps)
    figures = {"cold": estimate(cold), "sustained": estimate(sustained), "retained": retained}
    never = Estimate(median=ended_s, low=ended_s, high=ended_s)
    known = figures | {"slows_after_s": estimate(slows_s) if has_slowed else never}
    workload, is_stopped = measured.sides[0].workload, any(map(_was_stopped, laps))
    checks = [
        check(each, known, len(laps), workload.program)
        for each in map(Requirement.parse, request.require)
    ]
    if is_stopped:
        advice = "The device grew too hot to work for the whole time."
        checks = [
            Check(requirement=each.requirement, advice=advice)
            if each.requirement.startswith(("sustained", "retained"))
            else each
            for each in checks
        ]
    notes = [*workload.program.warnings, *(note for lap in laps for note in lap.notes)]
    if (waited := max(lap.queued_share or 0 for lap in laps)) > 1 - SLOWER:
        notes.append(
            f"Other processes kept it waiting for up to {waited:.0%} of the time, so these rates "
            "are too low. Stop them, and run it again."
        )
    return Sustained(
        model=workload.program.model,
        config=workload.program.config,
        params=workload.params,
        pool=measured.pool,
        device=measured.device,
        metric="decode_tokens_per_s" if workload.program.tokenizer else "inferences_per_s",
        slows_after_s=median(slows_s) if has_slowed else None,
        stopped_after_s=ended_s if is_stopped else None,
        repeats=len(laps),
        curve=_curve(laps),
        requirements=tuple(checks),
        notes=tuple(dict.fromkeys(notes)),
        **figures,
    )


def _figures_of(lap: Lap) -> tuple[float, float, float]:
    """A repeat's cold and sustained rate, and the time that best parts fast windows from slow."""
    ends_s, rates = np.array([(each.end_s, each.rate) for each in lap.windows]).T
    cold, lengths_s = float(np.median(rates[:_COLD_WINDOWS])), np.diff(ends_s, prepend=0)
    is_late = ends_s > (1 - _SUSTAINED_SHARE) * ends_s[-1]
    is_slow = running_median(rates, 3) < SLOWER * cold
    last_fast = int(np.cumsum(np.where(is_slow, -1, 1)).argmax())
    return cold, float(np.average(rates[is_late], weights=lengths_s[is_late])), ends_s[last_fast]


def _curve(laps: Sequence[Lap]) -> tuple[Point, ...]:
    """The median over the repeats, at times that all of them reached."""
    shortest = min((lap.windows for lap in laps), key=lambda windows: windows[-1].end_s)
    times_s = np.linspace(shortest[0].end_s, shortest[-1].end_s, min(len(shortest), _MOST_POINTS))

    def over_time(name: str) -> list[float | None]:
        read = (
            [(w.end_s, getattr(w, name)) for w in lap.windows if getattr(w, name)] for lap in laps
        )
        lines = [np.interp(times_s, *np.array(each).T) for each in read if each]
        return list(np.median(lines, axis=0)) if lines else [None] * len(times_s)

    points = zip(times_s.round(2), over_time("rate"), over_time("celsius"), strict=True)
    return tuple(Point(s=s, value=rate or 0, celsius=celsius) for s, rate, celsius in points)


def _blocks_of(result: Sustained, duration_s: float) -> Iterator[Block]:
    unit, share, after_s = _UNITS[result.metric], result.retained.median, result.slows_after_s
    rates = f"from {figure(result.cold.median)} to {figure(result.sustained.median)} {unit}"
    time = span(result.stopped_after_s or duration_s)
    if after_s is not None:
        said = f"slows after {span(after_s)}, and keeps {share:.0%} of its speed after {time}"
        yield Sentence(f"{result.title} {said}: {rates}.", "warn")
    elif share < SLOWER:
        said = f"went {rates} in {time}, but its repeats disagree. Run it with more --repeats"
        yield Sentence(f"{result.title} {said}.", "warn")
    else:
        yield Sentence(f"{result.title} does not slow in {time}: it goes {rates}.", "good")
    if result.stopped_after_s:
        yield Note(f"It was stopped after {time}, at a severe thermal status.", "bad")
    yield Table(
        [
            {"speed": name, "median": with_interval(getattr(result, name), each)}
            for name, each in (("cold", unit), ("sustained", unit), ("retained", ""))
        ]
    )
    yield from (
        Note(each.in_words, "good" if each.holds else "bad") for each in result.requirements
    )
    for label, name in ((f"Speed, {unit}", "value"), ("Temperature, °C", "celsius")):
        points = ((each.s, getattr(each, name)) for each in result.curve)
        dots = [Dot("", Estimate(median=s), Estimate(median=y)) for s, y in points if y]
        caption = "The dashed line is where it begins to slow." if after_s else ""
        yield Chart("Seconds", label, dots, caption, [after_s] if after_s else [], is_line=True)
    yield from (Note(note, "warn") for note in result.notes)
    yield Note(
        f"Medians over {counted(result.repeats, 'repeat')} from cold, with 95 % intervals in "
        "brackets. The sustained rate is that of the last fifth of the time."
    )
    yield Facts("Device", {"device": result.device.id, "pool": result.pool})
