"""`coldlap choose`: which of a model's configs and parameters to ship."""

import logging
from collections.abc import Iterator, Sequence
from typing import Annotated

from coldlap.core.answer import Measured, Side
from coldlap.core.base import describe
from coldlap.core.errors import InputError, ProgramError
from coldlap.core.job import Job
from coldlap.core.lap import Lap
from coldlap.core.pool import Pool
from coldlap.core.request import Models, Names, Option, Request, Seconds, Share
from coldlap.core.requirement import KNOWN_BEFORE_LAPS, QUALITY, Check, Requirement
from coldlap.core.words import counted
from coldlap.experiments.base import Experiment, Group, Planner, jobs_in
from coldlap.experiments.choose.answer import (
    Candidate,
    Choice,
    PoolChoice,
    answered,
    cost_in,
    overall,
    speed_metric,
    with_frontier,
)
from coldlap.experiments.choose.blocks import blocks_of
from coldlap.experiments.choose.race import FINAL_ROUNDS, FIRST_ROUNDS, Final, Race
from coldlap.judge.figures import metrics_of
from coldlap.judge.ratios import pairs_of, ratio_over
from coldlap.judge.requirements import check, figures_of, least_iterations
from coldlap.lab.needs import require_metric
from coldlap.measure.strategies import default_budget_s
from coldlap.measure.work import Work
from coldlap.output.blocks import Block

log = logging.getLogger(__name__)

MOST_CANDIDATES = 64


class ChooseRequest(Models):
    configs: Annotated[Names | None, Option("NAME", "--config", "names", "configs")] = None
    """The configs to try. By default, all that the model lists."""
    metric: Annotated[str | None, Option(choices="metrics")] = None
    """The metric to optimize, or quality. By default latency, or the decode rate."""
    margin: Share = 0.02
    """The least lead that matters. The default is 2%."""
    budget_s: Annotated[Seconds | None, Option("SECONDS", "--budget")] = None
    """The most time to race before the final rounds. By default 60 on the host, and else 3600."""


class Choose(Experiment[ChooseRequest, Choice]):
    """Find the fastest of a model's configs that meets your requirements."""

    label = "Choice"
    request, answer = ChooseRequest, Choice
    gates = ("unsure",)

    def plan(self, planner: Planner, request: ChooseRequest) -> list[Group]:
        asked = Request(**{key: getattr(request, key) for key in Models.model_fields})
        jobs = planner.jobs(asked)
        if not request.configs:
            listed = dict.fromkeys(config for job in jobs for config in job.export.model.configs)
            every = planner.jobs(asked.but(configs=list(listed)))
            jobs = [job for job in every if job.export.config in job.export.model.configs]
        if len({job.export.model.is_language for job in jobs}) > 1:
            raise InputError("A language model cannot be compared with another kind of model.")
        required = (Requirement.parse(text).metric for text in request.require)
        for metric in (request.metric, *required):
            require_metric(jobs, metric, or_quality=True)
        if len({(job.feed.method, str(job.feed.shapes)) for job in jobs}) > 1:
            raise InputError("Candidates must do the same work. Name one --method and one --shape.")
        if len(jobs) > MOST_CANDIDATES * len(request.pools):
            raise InputError(
                f"That makes more than {MOST_CANDIDATES} candidates. "
                "Name fewer with --config or --set."
            )
        groups = []
        for pool in dict.fromkeys(request.pools):
            named = _by_name(request, [job for job in jobs if job.pool.name == pool])
            able = [job for job in named.values() if not job.skip]
            race = _race(request, planner.lab.pool(pool), able, [0] * len(able))
            groups.append(Group(named, race, FIRST_ROUNDS * len(able) + 2 * FINAL_ROUNDS))
        return groups

    def run(self, work: Work, request: ChooseRequest, groups: Sequence[Group]) -> Choice:
        jobs = jobs_in(groups)
        speed, answers, fields = _speed(request, jobs), [], []
        for group in groups:
            contest = _Contest(work, request, group)
            found = contest.run()
            fields.append(candidates := with_frontier([*contest.candidates.values()], speed))
            answers.append(answered(found, candidates, speed, request.metric or speed))
        best, answer = overall(answers, fields, request.metric or speed)
        return Choice(
            model=", ".join(dict.fromkeys(job.export.model.name for job in jobs)),
            metric=request.metric or speed,
            speed=speed,
            margin=request.margin,
            require=tuple(dict.fromkeys(text for job in jobs for text in job.require)),
            best=best,
            answer=answer,
            candidates=tuple(each for candidates in fields for each in candidates),
            pools=tuple(answers),
        )

    def blocks(self, answer: Choice) -> Iterator[Block]:
        return blocks_of(answer)

    def outcomes(self, answer: Choice) -> list[str]:
        if any(each.doubt for each in answer.pools):
            return ["failed"]
        if answer.best:
            return [each.gate_outcome for each in answer.best.requirements]
        return ["broken" if any(each.requirements for each in answer.candidates) else "failed"]


def _by_name(request: ChooseRequest, jobs: Sequence[Job]) -> dict[str, Job]:
    """A name has the parameters that were swept, and the model where there are several."""
    swept = [key for key, values in request.params.items() if len(values) > 1]
    found: dict[str, Job] = {}
    for job in jobs:
        model = job.export.model
        chosen = describe({key: job.params[key] for key in swept if key in job.params})
        named = model.name if model.source.pte or request.models[1:] else ""
        config = "" if model.source.pte else job.export.config
        name = " ".join(filter(None, (named, config, chosen)))
        found[f"{name} {job.export.config}" if name in found else name] = job
    return found


def _speed(request: ChooseRequest, jobs: Sequence[Job]) -> str:
    is_language = any(job.export.model.is_language for job in jobs)
    return speed_metric(request.metric or QUALITY, language=is_language)


def _requirements(job: Job, *, before_laps: bool) -> list[Requirement]:
    every = map(Requirement.parse, job.require)
    return [each for each in every if (each.metric in KNOWN_BEFORE_LAPS) == before_laps]


def _race(request: ChooseRequest, pool: Pool, jobs: Sequence[Job], costs: Sequence[float]) -> Race:
    """`costs` are each job's figure for an aim that is known before any lap."""
    return Race(
        ranks=[sorted(costs).index(cost) for cost in costs],
        metric=_speed(request, jobs),
        margin=request.margin,
        requirements=[_requirements(job, before_laps=False) for job in jobs],
        most_rounds=max(pool.sampling.max_laps, 30),
        budget_s=request.budget_s or 2 * default_budget_s(pool),
        seed=" ".join(job.title for job in jobs),
        at_once=pool.abilities.needs_one_batch,
    )


def _doubt_about(measured: Measured) -> str | None:
    """A candidate that lost most of its laps may be the best, so no other can be called that."""
    for at, side in enumerate(measured.sides):
        own = [lap for lap in measured.laps if lap.side == at]
        marks = [lap.marks[0] for lap in own if lap.marks]
        if marks and (2 * len(marks) > len(own) or len(own) - len(marks) < FIRST_ROUNDS):
            lost = f"{len(marks)} of the {counted(len(own), 'lap')} of {side.label}"
            return f"{lost} did not count ({marks[-1]})."
    return None


class _Contest:
    """Races the candidates of one pool on one device."""

    def __init__(self, work: Work, request: ChooseRequest, group: Group) -> None:
        self._work, self._request, self._pool = work, request, group.pool
        self._jobs = {name: work.with_build(job) for name, job in group.jobs.items()}
        self._speed = _speed(request, list(self._jobs.values()))
        self.candidates = {
            name: Candidate(
                name=name,
                model=job.export.model.name,
                config=job.export.config,
                params=job.params,
                pool=job.pool.name,
                ruled_out=job.skip,
            )
            for name, job in self._jobs.items()
        }

    def run(self) -> PoolChoice:
        """A candidate that fails on the device is ruled out, and the others start again."""
        sides = [
            side for name, job in self._jobs.items() if not job.skip if (side := self._enter(name))
        ]
        while sides:
            jobs = [self._jobs[side.label] for side in sides]
            costs = [
                cost_in(self.candidates[s.label], self._request.metric or "") or 0 for s in sides
            ]
            race = _race(self._request, self._pool, jobs, costs)
            title = f"the candidates for {jobs[0].export.model.name}"
            try:
                return self._decide(race, self._work.measure(self._pool, sides, race, title))
            except ProgramError as error:
                self._fail(sides.pop(error.slot or 0).label, error)
        return PoolChoice(pool=self._pool.name)

    def _enter(self, name: str) -> Side | None:
        """Exports a candidate, and rules it out at once for all that is known without a device."""
        job = self._jobs[name]
        try:
            side = self._work.side(job, name)
        except ProgramError as error:
            self._fail(name, error)
            return None
        program = side.workload.program
        size = {"size_mb": figures_of(program)["size_mb"]}
        self._update(name, program=program, quality=program.quality, metrics=size)
        self._judge(name, [check(r, {}, 0, program) for r in _requirements(job, before_laps=True)])
        metrics = [self._speed, *(each.metric for each in _requirements(job, before_laps=False))]
        return None if self.candidates[name].ruled_out else side.needing(least_iterations(metrics))

    def _decide(self, race: Race, measured: Measured) -> PoolChoice:
        laps, final = measured.laps, race.replay(measured.batches)
        assert isinstance(final, Final)
        if not any(self._speed in lap.figures for lap in laps):
            raise InputError(f"The runner gives no {self._speed} here. Name another --metric.")
        ranked = [
            self._sum_up(side.label, at, laps, final.laps) for at, side in enumerate(measured.sides)
        ]
        top = [at for at in final.ranking if not ranked[at].ruled_out][:2]
        workload = measured.sides[0].workload
        found = PoolChoice(
            pool=measured.pool,
            best=ranked[top[0]] if top else None,
            device=measured.device,
            clocks=self._pool.clock_mode,
            build=workload.build,
            runner=workload.runner,
            laps=laps,
            inputs=" and ".join(map(str, workload.inputs.types)) if workload.inputs else "",
        )
        if doubt := _doubt_about(measured):
            return found.but(best=None, doubt=doubt)
        # If the fresh laps show the runner-up to be the better one, the two change places.
        for best, other in (top, top[::-1]) if len(top) == 2 else ():
            pairs = pairs_of(final.laps, best, other) or pairs_of(laps, best, other)
            if not (ratios := [pair.ratios[self._speed] for pair in pairs if not pair.marks]):
                break
            lead = ratio_over(self._speed, ratios, race.margin, fixed=True)
            if lead.verdict != "faster" or race.ranks[best] != race.ranks[other]:
                return found.but(best=ranked[best], runner_up=ranked[other].name, lead=lead)
        return found

    def _sum_up(self, name: str, side: int, laps: Sequence[Lap], fresh: Sequence[Lap]) -> Candidate:
        own, fresh = ([lap for lap in each if lap.side == side] for each in (laps, fresh))
        found = self._update(name, laps=len(own), finalist=bool(fresh))
        if not (good := [lap for lap in fresh or own if not lap.marks]):
            return found
        found = self._update(name, metrics=metrics_of(good) | found.metrics)
        requirements = map(Requirement.parse, self._jobs[name].require)
        return self._judge(
            name, [check(r, found.metrics, len(good), found.program) for r in requirements]
        )

    def _judge(self, name: str, checks: Sequence[Check]) -> Candidate:
        broken = " ".join(each.in_words for each in checks if not each.holds)
        return self._update(name, requirements=checks, ruled_out=broken or None)

    def _fail(self, name: str, error: ProgramError) -> None:
        log.warning("%s is ruled out: %s", name, error)
        self._update(name, ruled_out=str(error), failed=True)

    def _update(self, name: str, **fields: object) -> Candidate:
        self.candidates[name] = self.candidates[name].but(**fields)
        return self.candidates[name]
