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
    for pool, jobs in planned.by_pool:
        runtime = lab.runtime(jobs[0].runtime)
        if lack := builds.lacks(runtime):
            raise InputError(f"{lack} {lab.whereabouts}")
        if isinstance(pool, HostPool) and pool.forks:
            processes.warm(resolve_python(runtime))
