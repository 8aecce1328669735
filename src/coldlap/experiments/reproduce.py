"""`coldlap reproduce`: measures a stored result again, and says what was not as it was then.

The new result joins no series: an old runtime measured today would look like a step in it.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated

from coldlap.core.answer import Answer
from coldlap.core.base import Record
from coldlap.core.change import Difference
from coldlap.core.comparison import percent
from coldlap.core.errors import InputError
from coldlap.core.metric import Estimate
from coldlap.core.pool import Pool
from coldlap.core.request import BaseRequest, Option
from coldlap.core.requirement import Requirement
from coldlap.core.result import Result
from coldlap.core.words import with_interval
from coldlap.experiments.base import Experiment, Group, Planner
from coldlap.judge.differences import differences
from coldlap.judge.figures import summed_up
from coldlap.judge.ratios import unpaired
from coldlap.judge.requirements import checks_of, least_iterations
from coldlap.measure.strategies import Fixed
from coldlap.measure.work import Work, stored_job
from coldlap.measure.workloads import described
from coldlap.output.blocks import Block, Note, Sentence, Table
from coldlap.output.results import result_notes
from coldlap.pools.kinds import driver_for
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.system.clock import now

_OVERLAP = {True: "overlap", False: "do not overlap", None: "unknown"}


class ReproduceRequest(BaseRequest):
    result: Annotated[str, Option("RESULT", "")]
    """An id from `coldlap results`."""
    pool: Annotated[str | None, Option("NAME", choices="pools")] = None
    """Another pool of the same platform. By default, the original one."""


class Agreement(Record):
    metric: str
    then: Estimate
    now: Estimate
    ratio: float
    agrees: bool | None
    """Whether the two intervals overlap. None where one is unknown."""


class Reproduction(Answer):
    experiment = "reproduce"

    original: Result
    result: Result
    metrics: tuple[Agreement, ...]
    differences: tuple[Difference, ...]

    @property
    def title(self) -> str:
        return f"{self.result.title}{' (simulated)' * self.result.simulated}, measured again"


class Reproduce(Experiment[ReproduceRequest, Reproduction]):
    """Measure a stored result again, on the same device if it is there."""

    label = "Reproduction"
    request, answer = ReproduceRequest, Reproduction

    def plan(self, planner: Planner, request: ReproduceRequest) -> list[Group]:
        original = get_result(planner.home.db, request.result)
        pool = planner.lab.pool(request.pool or original.pool)
        job = stored_job(planner.lab, original, pool)
        if pool.platform != original.platform:
            raise InputError(f"The pool {pool.name} cannot run a runtime for {original.platform}.")
        return [Group({original.title: job}, Fixed(laps := _laps(original, pool)), laps)]

    def run(self, work: Work, request: ReproduceRequest, groups: Sequence[Group]) -> Reproduction:
        (group,), original = groups, get_result(work.home.db, request.result)
        pool, title = group.pool, f"{original.title} again"
        requirements = [Requirement.parse(each.requirement) for each in original.requirements]
        least = least_iterations(each.metric for each in requirements)
        side = work.stored_side(original, pool).needing(least)
        measured = work.measure(
            pool, [side], group.strategy, title, _others(work.home, pool, original)
        )
        job = group.jobs[original.title].but(id=measured.id, run=work.run, labels=original.labels)
        outline = described(Result.of(job, "failed", now()), side.workload).but(
            program=side.workload.program,
            device=measured.device.id,
            unit=measured.device,
            laps=measured.all_laps,
            output=measured.outputs[0],
            held_s=measured.held_s,
            waited_s=measured.waited_s,
        )
        result = summed_up(outline, measured.laps, pool.sampling.exactly(_laps(original, pool)))
        result = result.but(requirements=checks_of(result, requirements))
        return Reproduction(
            original=original,
            result=result,
            metrics=tuple(
                _agreement(name, then, result.metrics[name])
                for name, then in original.metrics.items()
                if name in result.metrics and then.median
            ),
            differences=differences(original, result),
        )

    def blocks(self, answer: Reproduction) -> Iterator[Block]:
        yield Sentence(answer.title)
        yield Table(
            [
                {
                    "metric": each.metric,
                    "then": with_interval(each.then),
                    "now": with_interval(each.now),
                    "change": percent(each.ratio),
                    "intervals": _OVERLAP[each.agrees],
                }
                for each in answer.metrics
            ]
        )
        yield from result_notes([answer.result.but(notes=())])
        found = answer.differences
        yield Sentence("The surroundings differ:" if found else "Nothing that is recorded differs.")
        yield from (Note(each.in_words) for each in found)


def _laps(original: Result, pool: Pool) -> int:
    return max(original.counted_laps, pool.sampling.min_laps)


def _others(home: Home, pool: Pool, original: Result) -> frozenset[str]:
    """The devices to avoid, so that the original one is taken if it can be used."""
    states = [] if pool.abilities.paid else driver_for(pool, home).devices()
    usable = {each.id for each in states if each.state not in ("unavailable", "set_aside")}
    return frozenset(usable - {original.device} if original.device in usable else ())


def _agreement(metric: str, then: Estimate, now: Estimate) -> Agreement:
    found = unpaired(metric, then, now, margin=0)
    agrees = None if found.low is None else found.verdict not in ("slower", "faster")
    return Agreement(metric=metric, then=then, now=now, ratio=found.ratio, agrees=agrees)
