"""What a plan would do and what it lacks, and what of the catalog is cached."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from statistics import median
from typing import NamedTuple

from coldlap.core.base import Params, Record
from coldlap.core.deployment import Deployment
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.job import Export, Job, Plan, PlannedJob, Preview, by_pool
from coldlap.core.model import Model, Needs
from coldlap.core.pool import Pool
from coldlap.core.program import Weights
from coldlap.export import cache
from coldlap.lab.lab import Lab
from coldlap.lab.needs import is_gated, missing_weights
from coldlap.lab.runtimes import missing_runtimes
from coldlap.lab.schedules import HOW_TO_AGREE, missing_consent, schedule_fit, series_of
from coldlap.pools.kinds import driver_for
from coldlap.runtimes.python import resolve_python
from coldlap.store import devices
from coldlap.store.home import Home
from coldlap.store.results import iter_results


class Readiness(NamedTuple):
    plan: Plan
    """What the deployment would measure now."""
    missing: list[str]
    """What keeps a new deployment paused."""
    skipped: list[str]
    """Why jobs are left out of a deployment that can measure others."""


class Listed(Record):
    name: str
    aliases: tuple[str, ...]
    description: str
    weights: Weights
    configs: tuple[str, ...]
    params: Params
    needs: Needs
    cached: dict[str, list[Weights]]
    """For each config, the kinds of weights whose program a run would find in the cache."""


def preview(lab: Lab, home: Home, jobs: Sequence[Job], bookings: Sequence[Job]) -> Preview:
    """`bookings` has a job for each lease, with all the laps under that lease."""
    able = [job for job in jobs if not job.skip]
    for name in {job.runtime for job in able if not job.build}:
        if (runtime := lab.runtime(name)).python:
            resolve_python(runtime)  # Which raises if the interpreter does not run.
    exports = {job.export.id: job.export for job in able if not job.build}
    uncached = {key for key, order in exports.items() if not is_cached(home, order)}
    planned = tuple(
        PlannedJob(
            model=job.export.model.name,
            config=job.export.config,
            weights=job.export.weights,
            pool=job.pool.name,
            runtime=job.runtime,
            params=job.params,
            cached=not job.skip and job.export.id not in uncached,
            skip=job.skip,
            laps=job.sampling.min_laps,
            expected_s=_held_s(home, job),
        )
        for job in jobs
    )
    notes = missing_setup(lab, home, jobs)
    for pool, wanted in by_pool(bookings):
        notes += driver_for(pool, home).forecast(wanted)
    fit = schedule_fit(lab, home, {job.pool.name for job in jobs})
    notes += [each.detail for each in fit]
    return Preview(jobs=planned, notes=tuple(notes))


def is_cached(home: Home, order: Export) -> bool:
    key = cache.current_key(home, order)
    return bool(key and cache.read_entry(cache.folder_of(home, key)))


def skip_without_weights(
    home: Home, plan: Plan, elsewhere: Collection[str] = (), *, ask_hub: bool = False
) -> Plan:
    """Skips the jobs whose weights this machine cannot get, unless their program exists already.

    The pools `elsewhere` are left alone, since their machines may have a token of their own.
    """
    reasons = {
        order.id: reason
        for order in _here(plan, elsewhere).exports
        if is_gated(order) and not _is_exported(home, order)
        if (reason := missing_weights(order, ask_hub=ask_hub))
    }
    jobs = (
        job if job.skip or job.pool.name in elsewhere else job.but(skip=reasons.get(job.export.id))
        for job in plan.jobs
    )
    return plan.but(jobs=tuple(jobs)) if reasons else plan


def readiness_of(
    lab: Lab, home: Home, deployment: Deployment, planned: Plan, elsewhere: Collection[str] = ()
) -> Readiness:
    """Finds what a deployment lacks. The pools `elsewhere` belong to other machines."""
    able = skip_without_weights(home, planned, elsewhere)
    here = _here(able, elsewhere)
    missing = missing_setup(lab, home, here.jobs) or list(_never_seen(home, here))
    missing += missing_consent(deployment, planned)
    if deployment.schedule and not deployment.pay_for_language_models:
        # Earlier releases paused such a schedule, and an upgrade must not make it start paying.
        missing += [
            f"{now.skip} To pay for the other models now, and for this one once its weights can "
            f"be read, {HOW_TO_AGREE}"
            for asked, now in zip(planned.jobs, able.jobs, strict=True)
            if now.pool.abilities.paid and now.skip and not asked.skip
        ]
    skipped = list(dict.fromkeys(job.skip for job in able.jobs if job.skip))
    if not able.by_pool:
        missing, skipped = missing or skipped, []
    return Readiness(able, list(dict.fromkeys(missing)), skipped)


def missing_setup(lab: Lab, home: Home, jobs: Iterable[Job]) -> list[str]:
    """The pools and runtimes that are not set up."""
    found = []
    for pool, own in by_pool(jobs):
        found += [*pool_missing_setup(pool, home), *missing_runtimes(lab, own)]
    return list(dict.fromkeys(found))


def pool_missing_setup(pool: Pool, home: Home) -> list[str]:
    try:
        return driver_for(pool, home).missing_setup()
    except ColdlapError as error:
        return [str(error)]


def catalog(lab: Lab, home: Home) -> list[Listed]:
    return [
        Listed(
            **model.model_dump(include=set(Listed.model_fields)),
            cached={
                name: found
                for name in lab.configs.of(model)
                if (found := _cached(lab, home, model, name))
            },
        )
        for model in lab.models.values()
    ]


def _held_s(home: Home, job: Job) -> float | None:
    """How long its laps will hold a device, going by the last five results of its series."""
    laps = job.sampling.min_laps if job.sampling.min_laps == job.sampling.max_laps else None
    if job.lap_s:
        return job.lap_s * job.sampling.min_laps
    recent = iter_results(
        home.db, series_id=series_of(job), status="measured", limit=5, laps=bool(laps)
    )
    times = [
        each.held_s * (laps / len(each.laps) if laps and each.laps else 1)
        for each in recent
        if each.held_s is not None
    ]
    return median(times) if times else None


def _is_exported(home: Home, order: Export) -> bool:
    return is_cached(home, order) or bool(cache.shared_key(home, order))


def _never_seen(home: Home, plan: Plan) -> Iterator[str]:
    """Names each pool whose last scan listed only devices that have never said what they are."""
    for pool, _ in plan.by_pool:
        listed = devices.sightings(home.db, pool.name)
        if listed and all(each.state == "unavailable" and not each.product for each in listed):
            yield (
                f"No device of {pool.name} has answered yet ({listed[0].id}: {listed[0].reason}). "
                f"Connect one, and check it with `coldlap devices --pool {pool.name}`."
            )


def _here(plan: Plan, elsewhere: Collection[str]) -> Plan:
    return plan.but(jobs=tuple(job for job in plan.jobs if job.pool.name not in elsewhere))


def _cached(lab: Lab, home: Home, model: Model, config: str) -> list[Weights]:
    kinds: list[Weights] = [model.weights] if model.source.pte else ["pretrained", "seeded"]
    with suppress(OSError, InputError):
        orders = [lab.export(model, config, kind, model.export_params) for kind in kinds]
        return [order.weights for order in orders if is_cached(home, order)]
    return []
