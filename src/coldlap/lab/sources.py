"""Refuses a run whose ref or labels are wrong before any of its jobs is stored or uploaded."""

from contextlib import suppress

from coldlap.core.errors import DeviceError
from coldlap.core.job import Plan
from coldlap.lab.lab import Lab
from coldlap.lab.labels import are_about, require_true
from coldlap.lab.runtimes import resolve_runtime, runtime_on
from coldlap.runtimes.builds import commit_of, missing_files
from coldlap.store.home import Home


def require_sources(lab: Lab, home: Home, planned: Plan) -> None:
    """Nothing is built from a repository here."""
    labels = planned.request.labels
    for job in {job.runtime: job for job in planned.jobs if not job.skip}.values():
        spec = runtime_on(lab, job.pool, job.runtime)
        # What this machine lacks or cannot reach is checked where the job is measured.
        if (spec.ref or are_about(labels, spec)) and not missing_files(spec):
            with suppress(DeviceError):
                if spec.repository:
                    require_true(labels, spec, commit_of(spec, home))
                else:
                    build = resolve_runtime(spec, home, job.pool)
                    require_true(labels, spec, build.commit, build.version)
