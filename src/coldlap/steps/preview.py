"""What a plan would do, and what it lacks, without doing any of it."""

from collections.abc import Collection

from coldlap.core.errors import ColdlapError
from coldlap.core.job import Export, Plan
from coldlap.core.pool import Pool
from coldlap.core.preview import PlannedJob, Preview
from coldlap.export import cache
from coldlap.export.key import key_of
from coldlap.lab.lab import Lab
from coldlap.lab.needs import missing_weights
from coldlap.lab.runtimes import missing_runtimes
from coldlap.pools.kinds import driver_for
from coldlap.runtimes.python import resolve_python
from coldlap.steps.fit import expected_s, schedule_fit
from coldlap.store.home import Home


def preview(lab: Lab, home: Home, plan: Plan) -> Preview:
    for name in {job.runtime for job in plan.jobs if not job.skip}:
        if (runtime := lab.runtime(name)).python:
            resolve_python(runtime)  # Which raises if the interpreter does not run.
    cached = {order.id for order in plan.exports if is_cached(home, order)}
    jobs = tuple(
        PlannedJob(
            model=job.export.model.name,
            config=job.export.config,
            weights=job.export.weights,
            pool=job.pool.name,
            runtime=job.runtime,
            params=job.params,
            cached=job.export.id in cached,
            skip=job.skip,
            expected_s=expected_s(home, job),
        )
        for job in plan.jobs
    )
    notes = missing_setup(lab, home, plan)
    for pool, wanted in plan.by_pool:
        notes += driver_for(pool, home).forecast(wanted)
    fit = schedule_fit(lab, home, plan.request.pools)
    notes += [f"The {each.subject}. {each.detail}" for each in fit]
    return Preview(jobs=jobs, notes=tuple(notes))


def is_cached(home: Home, order: Export) -> bool:
    return cache.read_entry(cache.folder_of(home, key_of(home, order))) is not None


def missing_setup(lab: Lab, home: Home, plan: Plan, elsewhere: Collection[str] = ()) -> list[str]:
    """The pools, runtimes and weights that are not set up. Other machines' pools are let be."""
    here = plan.but(jobs=tuple(job for job in plan.jobs if job.pool.name not in elsewhere))
    found: list[str | None] = []
    for pool, jobs in here.by_pool:
        found += [*pool_missing_setup(pool, home), *missing_runtimes(lab, jobs)]
    for order in here.exports:
        if (missing := missing_weights(order)) and not is_cached(home, order):
            found.append(missing)
    return list(dict.fromkeys(filter(None, found)))


def pool_missing_setup(pool: Pool, home: Home) -> list[str]:
    try:
        return driver_for(pool, home).missing_setup()
    except ColdlapError as error:
        return [str(error)]
