"""What comes before a run: refuse what cannot work, and start what is slow to start."""

from coldlap.core.errors import InputError
from coldlap.core.job import Request
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.pools.host import processes
from coldlap.pools.host.settings import Settings as HostPool
from coldlap.runtimes import builds
from coldlap.runtimes.python import resolve_python
from coldlap.store.home import Home


def prepare(lab: Lab, home: Home, request: Request) -> None:
    planned = plan(lab, home, request, resolve=False)
    home.require_addresses()
    for job in {job.pool.name: job for job in planned.jobs if not job.skip}.values():
        runtime = lab.runtime(job.runtime)
        if lack := builds.lacks(runtime):
            raise InputError(lack)
        if isinstance(job.pool, HostPool) and job.pool.forks:
            processes.warm(resolve_python(runtime))
