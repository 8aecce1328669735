"""`bisect`: over a list of runtimes, a range of commits, or the results around a change."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby

from coldlap.core.change import Change
from coldlap.core.comparison import Side, StoppingRule
from coldlap.core.errors import InputError
from coldlap.core.job import Job
from coldlap.core.metric import require_metric
from coldlap.core.requirement import QUALITY
from coldlap.core.result import Point
from coldlap.judge.history import software
from coldlap.lab.lab import Lab
from coldlap.runtimes.builds import commits_between, resolve_build
from coldlap.steps.bisection import Bisection, Bisector, Candidate
from coldlap.steps.sides import SideOptions, plan_side, side_of, stored_side
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.series import points_of
from coldlap.store.trends import get_change


class BisectRequest(SideOptions):
    """Where to look for the first slow runtime: exactly one of three ways."""

    model: str | None = None
    """`MODEL[:CONFIG]` or a `.pte` file; with `commits`, `@RUNTIME` may follow."""
    runtimes: tuple[str, ...] = ()
    """Oldest first."""
    commits: str | None = None
    """`OLD..NEW` in the runtime's repository."""
    change: str | None = None
    build: str | None = None
    """A shell command in place of the runtime's own."""
    rule: StoppingRule = StoppingRule()


def bisect(lab: Lab, home: Home, request: BisectRequest) -> Bisection:
    ways = sum(map(bool, (request.runtimes, request.commits, request.change)))
    if (
        ways != 1
        or bool(request.model) == bool(request.change)
        or (request.build and not request.commits)
    ):
        raise InputError(
            "Give MODEL with --runtime OLDEST,…,NEWEST, or MODEL with --commits OLD..NEW "
            "(and --build, if you like), or --change ID alone."
        )
    require_metric(request.rule.metric)
    pool, rule = request.pool, request.rule
    if request.change:
        change = get_change(home, request.change)
        if change.metric == QUALITY:
            raise InputError(
                f"The change {change.id} is in quality, and came with the program of the result "
                f"{change.result}, so it needs no bisecting. See `coldlap changes`."
            )
        pool, rule = change.pool, rule.but(metric=rule.metric or change.metric)
        candidates = stored_candidates(lab, home, arrivals(home, change))
    else:
        candidates = (_commits if request.commits else _runtimes)(lab, home, request)
    if len(candidates) < 2:
        raise InputError("There is only one candidate, and bisecting takes two. Widen the range.")
    return Bisector(home, lab.pool(pool), rule).first_slow(candidates)


def arrivals(home: Home, change: Change) -> list[Point]:
    """The first result with each program and runtime, from one end of a change to the other."""
    points = points_of(home.db, change.series, since=change.span.old_at)
    within = (p for p in points if p.ended_at <= change.span.new_at and all(software(p)))
    return [next(same) for _, same in groupby(within, software)]


def stored_candidates(lab: Lab, home: Home, points: Sequence[Point]) -> list[Candidate]:
    def side(point: Point) -> Side:
        result, *span = (get_result(home.db, each.id) for each in (point, points[0], points[-1]))
        return stored_side(lab, home, result, span)

    return [Candidate(name_of(point), cache(partial(side, point))) for point in points]


def name_of(point: Point) -> str:
    program, build = ((sha256 or "")[:8] for sha256 in software(point))
    commit = f"{point.commit[:12]}, " if point.commit else ""
    return f"{commit}runtime {build}, program {program} (result {point.id})"


def _runtimes(lab: Lab, home: Home, request: BisectRequest) -> list[Candidate]:
    def side(name: str) -> Side:
        return side_of(home, plan_side(lab, home, f"{request.model}@{name}", request), name)

    for name in request.runtimes:
        plan_side(lab, home, f"{request.model}@{name}", request, resolve=False)
    return [Candidate(name, cache(partial(side, name))) for name in request.runtimes]


def _commits(lab: Lab, home: Home, request: BisectRequest) -> list[Candidate]:
    old, _, new = (request.commits or "").partition("..")
    if not old or not new or new.startswith("."):
        raise InputError(f"--commits {request.commits!r} is no range. Write OLD..NEW.")
    job: Job = plan_side(lab, home, request.model or "", request, resolve=False)
    spec = lab.runtime(job.runtime)
    if not spec.repository:
        raise InputError(
            f"The runtime {spec.name} has no repository, so it has no commits. Write "
            "MODEL@RUNTIME with a runtime whose file gives repository and build."
        )
    spec = spec.but(build=request.build or spec.build)

    def side(commit: str) -> Side:
        return side_of(home, job.but(build=resolve_build(spec, home, commit)), commit[:12])

    commits = commits_between(spec, home, old, new)
    return [Candidate(commit, cache(partial(side, commit))) for commit in commits]
