"""`coldlap bisect`: the first slow one of some runtimes, commits or stored results."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Annotated, NamedTuple, Self

from pydantic import model_validator

from coldlap.core.answer import Answer, Side
from coldlap.core.base import Record
from coldlap.core.change import Change
from coldlap.core.comparison import Comparison, Ratio, StoppingRule, Verdict
from coldlap.core.errors import InputError, ProgramError
from coldlap.core.job import Job
from coldlap.core.pool import Pool
from coldlap.core.request import OnOnePool, Option
from coldlap.core.requirement import QUALITY
from coldlap.core.result import Point
from coldlap.core.runtime import RuntimeSpec
from coldlap.experiments.base import Experiment, Group, Planner
from coldlap.experiments.compare import InPairs, keep, measure_pairs, pair_group
from coldlap.judge.history import software
from coldlap.judge.search import Outcome, narrow
from coldlap.lab.lab import Lab
from coldlap.measure.strategies import default_budget_s
from coldlap.measure.work import Work, stored_job
from coldlap.output.blocks import Block, Sentence, Table
from coldlap.runtimes.builds import commits_between, resolve_build
from coldlap.store.changes import get_change
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.series import points_of

log = logging.getLogger(__name__)

HARDER = 3
"""How many times the budget an unsure step gets when it is repeated."""


class BisectRequest(OnOnePool, InPairs):
    model: Annotated[str | None, Option("MODEL", "", "side")] = None
    """MODEL[:CONFIG][@RUNTIME], or a .pte file."""
    runtimes: Annotated[tuple[str, ...], Option("OLDEST,…,NEWEST", "--runtime", "names")] = ()
    """Search these runtimes."""
    commits: Annotated[str | None, Option("OLD..NEW", carries_code=True)] = None
    """Search these commits of the runtime's repository."""
    build: Annotated[str | None, Option("COMMAND", carries_code=True)] = None
    """A command that builds a commit into $COLDLAP_OUT. By default, the runtime's own."""
    change: Annotated[str | None, Option("ID")] = None
    """Search the stored programs and runtimes around this change."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = sum(map(bool, (self.runtimes, self.commits, self.change)))
        if ways != 1 or bool(self.model) == bool(self.change) or (self.build and not self.commits):
            raise ValueError(
                "Give MODEL with --runtime OLDEST,…,NEWEST, or MODEL with --commits OLD..NEW "
                "(and --build, if you like), or --change ID alone"
            )
        return self


class Step(Record):
    candidate: str
    ratio: Ratio | None = None
    """Against the oldest candidate."""
    comparison: str | None = None
    simulated: bool = False
    skipped: str | None = None
    """Why it could not be built or run."""


class Bisection(Answer):
    experiment = "bisect"

    verdict: Verdict
    """Of the newest candidate against the oldest."""
    last_good: str | None = None
    first_slow: str | None = None
    """The first that is known to have the change."""
    undecided: tuple[str, ...] = ()
    """Those that gave no answer, and with any of which the change may have come."""
    steps: tuple[Step, ...]

    @property
    def title(self) -> str:
        undecided = ", ".join(self.undecided)
        if self.first_slow:
            others = f", or one of {undecided} before it" if undecided else ""
            return f"The first {self.verdict} one is {self.first_slow}{others}."
        finding = "the same" if self.verdict == "same" else self.verdict
        advice = " Raise --budget or --margin." if self.verdict == "unsure" else ""
        if undecided:
            return (
                f"No slow one was found, but {undecided} could not be measured and may hide one. "
                f"The verdict on the rest is {finding}.{advice}"
            )
        return f"Nothing to bisect: the verdict on the two ends is {finding}.{advice}"


class Candidate(NamedTuple):
    name: str
    side: Callable[[], Side]
    """Builds it, which is put off until it is needed."""


class Bisect(Experiment[BisectRequest, Bisection]):
    """Find the first slow runtime."""

    label = "Bisection"
    request, answer = BisectRequest, Bisection
    gates = ("slower", "unsure")

    def plan(self, planner: Planner, request: BisectRequest) -> list[Group]:
        """One comparison of the two ends, and one for each time that the range is halved."""
        jobs = _jobs(planner, request)
        if len(jobs) < 2:
            raise InputError(
                "There is only one candidate, and bisecting takes two. Widen the range."
            )
        oldest, *_, newest = jobs
        group = pair_group({name: jobs[name] for name in (oldest, newest)}, request.rule)
        return [group] * (1 + math.ceil(math.log2(len(jobs) - 1)))

    def run(self, work: Work, request: BisectRequest, groups: Sequence[Group]) -> Bisection:
        pool, rule = groups[0].pool, request.rule
        if request.change:
            change = get_change(work.home, request.change)
            rule = rule.but(metric=rule.metric or change.metric)
            candidates = stored_candidates(work, pool, arrivals(work.home, change))
            return Bisector(work, pool, rule).first_slow(candidates)

        def side(name: str, job: Job) -> Side:
            if not request.commits:
                return work.side(job, name)
            build = resolve_build(_repository(work.lab, job, request), work.home, name)
            return work.side(job.but(build=build), name[:12])

        jobs = _jobs(Planner(work.lab, work.home), request)
        candidates = [Candidate(name, cache(partial(side, name, jobs[name]))) for name in jobs]
        return Bisector(work, pool, rule).first_slow(candidates)

    def blocks(self, answer: Bisection) -> Iterator[Block]:
        yield Sentence(answer.title, "bad" if answer.verdict == "slower" else "plain")
        yield Table(
            [
                {
                    "candidate": step.candidate + " (simulated)" * step.simulated,
                    "verdict": step.ratio.verdict if step.ratio else "skipped",
                    "against the oldest": step.ratio.in_words if step.ratio else step.skipped or "",
                }
                for step in answer.steps
            ]
        )

    def outcomes(self, answer: Bisection) -> list[str]:
        return ["unmeasured" if answer.undecided and not answer.first_slow else answer.verdict]


def _jobs(planner: Planner, request: BisectRequest) -> dict[str, Job]:
    """The job of each candidate by its name, oldest first."""
    lab, home, model = planner.lab, planner.home, request.model or ""
    if request.runtimes:
        return {name: planner.side(f"{model}@{name}", request) for name in request.runtimes}
    if request.commits:
        old, _, new = request.commits.partition("..")
        if not old or not new or new.startswith("."):
            raise InputError(f"--commits {request.commits!r} is not a range. Write OLD..NEW.")
        # Each is built from its own commit, so the runtime's branch need not exist.
        job = planner.side(model, request).but(request=None)
        return dict.fromkeys(commits_between(_repository(lab, job, request), home, old, new), job)
    change = get_change(home, request.change or "")
    if change.metric == QUALITY:
        raise InputError(
            f"The change {change.id} is in quality, and came with the program of the result "
            f"{change.result}, so it needs no bisecting. See `coldlap changes`."
        )
    pool, points = lab.pool(change.pool), arrivals(home, change)
    return {name_of(each): stored_job(lab, get_result(home.db, each.id), pool) for each in points}


def _repository(lab: Lab, job: Job, request: BisectRequest) -> RuntimeSpec:
    spec = lab.runtime(job.runtime)
    if not spec.repository:
        raise InputError(
            f"The runtime {spec.name} has no repository, so it has no commits. Write "
            "MODEL@RUNTIME with a runtime whose file gives repository and build."
        )
    return spec.but(build=request.build or spec.build)


def arrivals(home: Home, change: Change) -> list[Point]:
    """The first result with each program and runtime, from one end of a change to the other."""
    points = points_of(home.db, change.series, since=change.span.old_at)
    within = (p for p in points if p.ended_at <= change.span.new_at and all(software(p)))
    return [next(same) for _, same in groupby(within, software)]


def stored_candidates(work: Work, pool: Pool, points: Sequence[Point]) -> list[Candidate]:
    def side(point: Point) -> Side:
        result, *span = (get_result(work.home.db, p.id) for p in (point, points[0], points[-1]))
        return work.stored_side(result, pool, span)

    return [Candidate(name_of(point), cache(partial(side, point))) for point in points]


def name_of(point: Point) -> str:
    program, build = ((sha256 or "")[:8] for sha256 in software(point))
    commit = f"{point.commit[:12]}, " if point.commit else ""
    return f"{commit}runtime {build}, program {program} (result {point.id})"


class Bisector:
    """Finds the first of an ordered list of candidates that differs from the oldest."""

    def __init__(self, work: Work, pool: Pool, rule: StoppingRule) -> None:
        self._work, self._pool, self._rule = work, pool, rule
        self._steps: list[Step] = []

    def first_slow(self, candidates: Sequence[Candidate]) -> Bisection:
        """Measures the two ends first. An end that does not build gives way to its neighbour."""
        left, whole = list(candidates), None
        while len(left) > 1 and not (whole := self._against(left[0], left[-1], self._rule)):
            del left[0 if self._steps[-1].candidate == left[0].name else -1]
        if not whole:
            causes = "".join(f" {s.candidate}: {s.skipped}" for s in self._steps)
            raise ProgramError(f"Fewer than two of the candidates build and run.{causes}")
        if whole.verdict == "unsure":
            whole = self._again(left[0], left[-1], self._rule) or whole
        if whole.verdict != "slower":
            lost = tuple(each.name for each in candidates if each not in left)
            return Bisection(verdict=whole.verdict, undecided=lost, steps=tuple(self._steps))
        return self.within(left, whole.headline)

    def within(self, candidates: Sequence[Candidate], whole: Ratio) -> Bisection:
        """Halves the range. `whole` is how its two ends differ."""
        # A step need only tell none of the change from a good part of it, which takes few pairs.
        margin = max(self._rule.margin, min(abs(whole.ratio - 1) / 3, 0.5))
        rule = self._rule.but(margin=margin, metric=whole.metric)

        def ask(at: int, harder: bool) -> Outcome:
            found = (self._again if harder else self._against)(candidates[0], candidates[at], rule)
            if not found or found.verdict == "unsure":
                return "unsure" if found else "skipped"
            return "changed" if found.verdict == whole.verdict else "unchanged"

        low, high = narrow(len(candidates), ask)
        names = [candidate.name for candidate in candidates]
        return Bisection(
            verdict=whole.verdict,
            last_good=names[low],
            first_slow=names[high],
            undecided=tuple(names[low + 1 : high]),
            steps=tuple(self._steps),
        )

    def _again(self, oldest: Candidate, other: Candidate, rule: StoppingRule) -> Comparison | None:
        """Repeats an unsure step with more laps, unless that would cost more than was quoted."""
        if self._pool.abilities.paid:
            return None
        if rule.pairs:
            return self._against(oldest, other, rule.but(pairs=HARDER * rule.pairs))
        budget_s = HARDER * (rule.budget_s or default_budget_s(self._pool))
        return self._against(oldest, other, rule.but(budget_s=budget_s))

    def _against(
        self, oldest: Candidate, other: Candidate, rule: StoppingRule
    ) -> Comparison | None:
        """None if one of the two does not build or run, which the last step then names."""
        sides: list[Side] = []
        try:
            sides.extend(each.side() for each in (oldest, other))
            found = keep(self._work, measure_pairs(self._work, self._pool, sides, rule), "bisect")
        except (ProgramError, InputError) as error:
            if isinstance(error, InputError) and len(sides) == 2:
                raise
            side = error.slot if isinstance(error, ProgramError) and sides[1:] else len(sides)
            name = (oldest, other)[side or 0].name
            log.warning("Skipping %s: %s", name, error)
            self._steps.append(Step(candidate=name, skipped=str(error)))
            return None
        log.info("%s: %s, %s", other.name, found.verdict, found.headline.in_words)
        step = Step(candidate=other.name, ratio=found.headline, comparison=found.id)
        self._steps.append(step.but(simulated=found.device.simulated))
        return found
