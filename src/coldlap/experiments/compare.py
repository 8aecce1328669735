"""`coldlap compare A B`: two programs, configs or runtimes, measured in pairs on one device."""

import logging
from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from coldlap.core.answer import Measured, Side
from coldlap.core.base import describe
from coldlap.core.comparison import (
    FEWEST_PAIRS,
    MARGIN,
    Comparison,
    StoppingRule,
    higher_is_better,
    percent,
)
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.job import Job
from coldlap.core.metric import Estimate
from coldlap.core.pool import Pool
from coldlap.core.quality import QualityChange
from coldlap.core.request import Amount, BaseRequest, Labelled, Option, Seconds, Share, Sides
from coldlap.core.result import Result
from coldlap.core.words import counted, figure, span, with_interval
from coldlap.experiments.base import Experiment, Group, Planner
from coldlap.experiments.profile import operators_that_grew
from coldlap.judge.differences import build_in_words
from coldlap.judge.ratios import all_ratios, deciding, pairs_of
from coldlap.judge.requirements import least_iterations
from coldlap.judge.speed import notes_on
from coldlap.lab.needs import require_metric
from coldlap.measure.quality import change_in_quality
from coldlap.measure.record import failure
from coldlap.measure.strategies import ENOUGH_PAIRS, Paired, default_budget_s, seed_of
from coldlap.measure.work import Work
from coldlap.output.blocks import Block, Chart, Dot, Facts, Note, Row, Sentence, Table, Tone
from coldlap.store.answers import save_answer
from coldlap.store.results import save_results
from coldlap.system.clock import now

log = logging.getLogger(__name__)

_TONES: dict[str, Tone] = {"slower": "bad", "faster": "good", "unsure": "warn", "same": "plain"}


class InPairs(BaseRequest):
    """What a comparison must tell apart, and what it may spend."""

    margin: Share = MARGIN
    """The least change that matters, as in 2% or 0.02. The default is 1%."""
    budget_s: Annotated[Seconds | None, Option("SECONDS", "--budget")] = None
    """The most time to spend, cooling included. By default 30 on the host, and else 1800."""
    pairs: Annotated[int | None, Field(ge=FEWEST_PAIRS), Option("N")] = None
    """Measure exactly this many pairs, at least 6. By default, it stops at a verdict."""
    metric: Annotated[str | None, Option(choices="metrics")] = None
    """The metric that decides. By default latency, or a language model's token rates."""

    @property
    def rule(self) -> StoppingRule:
        return StoppingRule(**{key: getattr(self, key) for key in StoppingRule.model_fields})


class CompareRequest(Sides, InPairs, Labelled):
    b: Annotated[str, Option("B", "", "side")]
    """The second side, written like A. The ratio is B over A."""
    accept_loss: Annotated[Amount | None, Option("LOSS")] = None
    """By how much B's quality may be lower than A's, as in 0.02 or 2% for two points of accuracy.
    By default, as B's file says, and else none."""


class Compare(Experiment[CompareRequest, Comparison]):
    """Measure two programs or runtimes against each other, until there is a verdict."""

    label = "Comparison"
    request, answer = CompareRequest, Comparison
    gates = ("slower", "unsure")

    def plan(self, planner: Planner, request: CompareRequest) -> list[Group]:
        jobs = planner.sides(request)
        if len({job.export.model.is_language for job in jobs.values()}) > 1:
            raise InputError(
                f"Only one of {request.a} and {request.b} is a language model, so their times mean "
                "different things. If a .pte file is one too, add --tokenizer."
            )
        # The labels are about side B.
        first = next(iter(jobs))
        jobs[first] = jobs[first].but(labels={})
        return [pair_group(jobs, request.rule)]

    def run(self, work: Work, request: CompareRequest, groups: Sequence[Group]) -> Comparison:
        """One that fails leaves a failed result, so that a report does not pass it over."""
        (group,) = groups
        jobs, sides = list(group.jobs.values()), list[Side]()
        try:
            for at, label in enumerate(group.jobs):
                jobs[at] = work.with_build(jobs[at])
                sides.append(work.side(jobs[at], label.strip()))
            quality = _quality_of(work, request, jobs, sides)
            found = measure_pairs(work, group.pool, sides, request.rule).but(quality=quality)
        except (ProgramError, DeviceError) as error:
            at_fault = error.slot if isinstance(error, ProgramError) else None
            job = jobs[min(len(sides), 1) if at_fault is None else at_fault]
            outline = Result.of(job.but(labels=request.labels), "failed", now())
            about = f"It was to be compared: {request.b} (B) against {request.a} (A)."
            save_results(work.home.db, [failure(outline, error).but(notes=(about,))])
            raise
        return with_operators(work, group.pool, found.but(labels=request.labels))

    def conclude_early(self, request: CompareRequest, measured: Sequence[Measured]) -> Comparison:
        found = _comparison_of(measured[0], request.rule).but(labels=request.labels)
        if measured[0].is_finished:
            return found
        note = f"It was stopped after {counted(len(found.laps), 'lap')}. Resume it for a whole one."
        return found.but(stopped=True, notes=(*found.notes, note))

    def blocks(self, answer: Comparison) -> Iterator[Block]:
        stopped = ", stopped" * answer.stopped
        said = f"{answer.title}: {answer.in_short}{stopped}"
        tone = "bad" if "slower" in answer.outcomes else _TONES[answer.verdict]
        yield Sentence(said, tone, in_short=answer.in_short)
        if answer.comparisons:
            yield Table([*_quality_rows(answer), *_ratio_rows(answer)])
            yield Note(
                f"The verdict on time rests on {' and '.join(answer.deciding)}. The other times "
                f"are for information. A change within {answer.margin * 100:g} % counts as the "
                f"same. It took {span(answer.spent_s)}."
            )
        yield from map(Note, answer.remarks)
        yield from (Note(line, "warn") for line in answer.about_programs)
        if answer.comparisons:
            yield _chart_of(answer)
        for letter, side in (("A", answer.a), ("B", answer.b)):
            workload = side.workload
            facts = {"side": side.label, "parameters": describe(workload.params)}
            facts |= {
                "program": workload.program.sha256[:12],
                "runtime": build_in_words(workload.build),
            }
            for each in answer.comparisons:
                if own := each.a if letter == "A" else each.b:
                    facts[each.metric] = with_interval(own)
            yield Facts(letter, facts | {"device": f"{answer.device.id} in {answer.pool}"})

    def outcomes(self, answer: Comparison) -> list[str]:
        return answer.outcomes


def _quality_of(
    work: Work, request: CompareRequest, jobs: Sequence[Job], sides: Sequence[Side]
) -> QualityChange | None:
    a, b = ((job.export, side.workload.program) for job, side in zip(jobs, sides, strict=True))
    accepted = b[0].model.accept_loss if request.accept_loss is None else request.accept_loss
    # Two models of the lab that take different inputs have no quality in common.
    are_unrelated = (
        len({job.export.model.name for job in jobs if not job.export.model.source.pte}) > 1
    )
    try:
        return change_in_quality(work.home, a, b, accepted)
    except ProgramError as error:
        if not are_unrelated:
            raise
        log.warning("Quality is not compared. %s", error)
        return None


def pair_group(jobs: dict[str, Job], rule: StoppingRule) -> Group:
    require_metric(jobs.values(), rule.metric)
    pool = next(iter(jobs.values())).pool
    return Group(jobs, _strategy(pool, rule, ""), 2 * (rule.pairs or ENOUGH_PAIRS))


def measure_pairs(work: Work, pool: Pool, sides: Sequence[Side], rule: StoppingRule) -> Comparison:
    """A `ProgramError` has the side that failed, 0 or 1, as its `slot`."""
    a, b = (side.needing(least_iterations([rule.metric])) for side in sides)
    strategy = _strategy(pool, rule, seed_of(pool, [a, b]))
    try:
        measured = work.measure(pool, [a, b], strategy, f"{b.label} against {a.label}")
    except ProgramError as error:
        error.args = (f"Side {'AB'[error.slot or 0]}: {error}",)
        raise
    taken, booked = len(pairs_of(measured.laps)), strategy.rule.pairs if strategy.at_once else 1
    if taken < (booked or 1):
        raise DeviceError(f"The pool gave {taken} of {booked} pairs. Compare again.")
    return _comparison_of(measured, rule)


def with_operators(work: Work, pool: Pool, found: Comparison) -> Comparison:
    """Names the operators that grew most in a slower verdict, where that costs no money."""
    if found.verdict != "slower" or found.headline.metric != "latency_ms" or pool.abilities.paid:
        return found
    try:
        return found.but(operators=operators_that_grew(work, pool, [found.a, found.b]))
    except (ProgramError, DeviceError) as error:
        return found.but(notes=(*found.notes, f"No operator is named: {error}"))


def keep(work: Work, found: Comparison, purpose: str) -> Comparison:
    """Stores a comparison that served another answer, so that this answer can link to it."""
    found = found.but(purpose=purpose)
    work.home.db.patiently(lambda: save_answer(work.home.db, found, found.laps, purpose))
    return found


def _strategy(pool: Pool, rule: StoppingRule, seed: str) -> Paired:
    at_once = pool.abilities.needs_one_batch
    return Paired(_fixed(rule) if at_once else rule, default_budget_s(pool), seed, at_once)


def _fixed(rule: StoppingRule) -> StoppingRule:
    return rule.but(pairs=rule.pairs or ENOUGH_PAIRS)


def _comparison_of(measured: Measured, rule: StoppingRule) -> Comparison:
    pairs, notes = pairs_of(measured.laps), list(_notes_on(measured, rule))
    marks = [pair.marks[0] for pair in pairs if pair.marks]
    if len(marks) == len(pairs):
        cause = marks[-1] if marks else "none was finished"
        raise DeviceError(f"No pair met the pool's conditions: {cause}.")
    if marks:
        notes.insert(0, f"{counted(len(marks), 'marked pair')} did not count: {marks[-1]}.")
    rule = _fixed(rule) if measured.in_one_batch else rule
    return Comparison(
        **measured.model_dump(include={"id", "pool", "device", "spent_s"}),
        a=measured.sides[0],
        b=measured.sides[1],
        margin=rule.margin,
        comparisons=all_ratios(pairs, rule, measured.spent_s),
        deciding=deciding(pairs, rule),
        pairs=tuple(pairs),
        laps=measured.all_laps,
        notes=tuple(notes),
    )


def _notes_on(measured: Measured, rule: StoppingRule) -> Iterator[str]:
    sides = [side.workload for side in measured.sides]
    if len({side.program.weights for side in sides}) > 1:
        yield "The two sides have different kinds of weights."
    if len({(s.program.sha256, s.build.sha256, describe(s.params)) for s in sides}) == 1:
        yield "Both sides are one program on one build. If that is not meant, check each."
    if measured.in_one_batch and rule.budget_s:
        yield f"{measured.pool} runs a fixed number of pairs, so it has no budget."
    yield from notes_on(measured.laps)
    if measured.could_not_take_turns:
        yield "The sides could not take turns, so each pair is two whole laps."


def _quality_rows(found: Comparison) -> Iterator[Row]:
    if quality := found.quality:
        change, _, interval = quality.size.removeprefix(quality.metric).strip(" )").partition(" (")
        yield {
            "metric": quality.metric,
            "A": f"{quality.a:.4g}",
            "B": f"{quality.b:.4g}",
            "B over A": change,
            "95 % interval": interval or "too few samples for an interval",
            "verdict": quality.verdict,
            "pairs": str(quality.samples),
        }


def _ratio_rows(found: Comparison) -> list[Row]:
    """The metrics that decide come first."""
    sizes = {"slower": "larger", "faster": "smaller"}
    return [
        {
            "metric": each.metric,
            "A": figure(each.a.median) if each.a else "-",
            "B": figure(each.b.median) if each.b else "-",
            "B over A": percent(each.ratio),
            "95 % interval": each.interval,
            "verdict": sizes.get(each.verdict, each.verdict)
            if each.metric.endswith("_mb")
            else each.verdict,
            "pairs": str(each.pairs),
        }
        for each in sorted(found.comparisons, key=lambda each: each.metric not in found.deciding)
    ]


def _chart_of(found: Comparison) -> Chart:
    metric, margin = found.headline.metric, 100 * found.margin
    dots = [
        Dot(
            " ".join([f"pair {number}: {percent(ratio)}", *pair.marks]),
            Estimate(median=number),
            Estimate(median=100 * (ratio - 1)),
            "warn" if pair.marks else "plain",
        )
        for number, pair in enumerate(found.pairs, 1)
        if (ratio := pair.ratios.get(metric))
    ]
    caption = "Each dot is a pair, and the dashed lines are the margin. A yellow pair was marked."
    caption += f" {'Higher' if higher_is_better(metric) else 'Lower'} is better."
    return Chart("pair", f"{metric}, B against A (%)", dots, caption, y_limits=(-margin, margin))
