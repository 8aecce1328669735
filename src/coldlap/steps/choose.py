"""`choose`: which of a model's configs and parameters to ship."""

from collections.abc import Sequence

from coldlap.core.base import describe
from coldlap.core.errors import InputError
from coldlap.core.job import Job, Plan, Request
from coldlap.core.metric import require_metric
from coldlap.core.requirement import QUALITY
from coldlap.experiments.choose.answer import (
    Aim,
    Candidate,
    Choice,
    PoolChoice,
    answer_for,
    best_for_all,
    closest_of,
    speed_metric,
    with_frontier,
)
from coldlap.lab.lab import Lab
from coldlap.lab.plan import exports_of, plan, resolved
from coldlap.pools.kinds import driver_for
from coldlap.steps.racing import PoolRace
from coldlap.store.choices import save_choice
from coldlap.store.home import Home
from coldlap.system.clock import now

MOST_CANDIDATES = 64


def choose(lab: Lab, home: Home, request: Request, aim: Aim, run: str | None = None) -> Choice:
    planned = plan_choice(lab, home, request, aim, run)
    for pool, _ in planned.by_pool:
        if missing := driver_for(pool, home).missing_setup():
            raise InputError(" ".join(missing))
    planned = resolved(lab, home, planned)
    language = planned.jobs[0].export.model.is_language
    metric = aim.metric or speed_metric(QUALITY, language=language)
    speed, answers, fields = speed_metric(metric, language=language), [], []
    for name in dict.fromkeys(job.pool.name for job in planned.jobs):
        race = PoolRace(home, _by_name(planned, name), aim, speed)
        found = race.run()
        fields.append(candidates := with_frontier([*race.candidates.values()], speed))
        answers.append(_answered(found, candidates, speed))
    best, answer = _overall(answers, fields, metric)
    choice = Choice(
        id=planned.run,
        model=", ".join(dict.fromkeys(job.export.model.name for job in planned.jobs)),
        metric=metric,
        speed=speed,
        margin=aim.margin,
        require=tuple(dict.fromkeys(text for job in planned.jobs for text in job.require)),
        best=best,
        answer=answer,
        candidates=tuple(each for candidates in fields for each in candidates),
        pools=tuple(answers),
        ended_at=now(),
    )
    save_choice(home.db, choice)
    return choice


def plan_choice(lab: Lab, home: Home, request: Request, aim: Aim, run: str | None = None) -> Plan:
    """All that is wrong with the request is found here, before anything is exported."""
    require_metric(aim.metric, [QUALITY])
    models = [order.model for order in exports_of(lab, request)]
    if aim.metric == QUALITY and not all(model.data.evaluation for model in models):
        raise InputError("To choose by quality, add data.evaluation to the model's file.")
    if len({model.is_language for model in models}) > 1:
        raise InputError("A language model cannot be compared with another kind of model.")
    listed = dict.fromkeys(config for model in models for config in model.configs)
    planned = plan(lab, home, request.but(configs=request.configs or [*listed]), run, resolve=False)
    jobs = [j for j in planned.jobs if request.configs or j.export.config in j.export.model.configs]
    if len({(job.feed.method, str(job.feed.shapes)) for job in jobs}) > 1:
        raise InputError("Candidates must do the same work. Name one --method and one --shape.")
    if len(jobs) > MOST_CANDIDATES * len(request.pools):
        raise InputError(
            f"That makes more than {MOST_CANDIDATES} candidates. Name fewer with --config or --set."
        )
    return planned.but(jobs=jobs)


def _by_name(planned: Plan, pool: str) -> dict[str, Job]:
    """A name has the parameters that were swept, and the model where there are several."""
    swept = [key for key, values in planned.request.params.items() if len(values) > 1]
    found: dict[str, Job] = {}
    for job in (job for job in planned.jobs if job.pool.name == pool):
        model = job.export.model
        chosen = describe({key: job.params[key] for key in swept if key in job.params})
        named = model.name if model.source.pte or planned.request.models[1:] else ""
        config = "" if model.source.pte else job.export.config
        name = " ".join(filter(None, (named, config, chosen)))
        found[f"{name} {job.export.config}" if name in found else name] = job
    return found


def _answered(found: PoolChoice, candidates: Sequence[Candidate], speed: str) -> PoolChoice:
    best = next((each for each in candidates if found.best and each.name == found.best.name), None)
    closest = None if best else closest_of(candidates)
    found = found.but(best=best, closest=closest and closest.name)
    return found.but(answer=answer_for(found, candidates, speed))


def _overall(
    answers: Sequence[PoolChoice], fields: Sequence[Sequence[Candidate]], metric: str
) -> tuple[Candidate | None, str]:
    if len(answers) == 1:
        return answers[0].best, answers[0].answer
    if answers[0].best and len({each.best and each.best.name for each in answers}) == 1:
        return answers[0].best, f"{answers[0].best.name} is the best on every pool."
    if best := best_for_all(fields, metric):
        return best, (
            f"For all pools together, ship {best.name}: of those that qualify on each, it has the "
            f"best geometric mean of {metric}."
        )
    return None, "No candidate qualifies on every pool."
