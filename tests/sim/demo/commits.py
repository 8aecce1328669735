"""The runtime's invented past: a commit a day, of which two mattered."""

import hashlib
import shutil

from coldlap.lab.runtimes import resolve_runtime
from tests.sim.demo.stage import RUNTIME
from tests.sim.phone import make_runtime

DAYS = 28
FASTER_DAYS_AGO, SLOWER_DAYS_AGO = 17, 2


def slowdown(days_ago, *, language):
    """Against today's runtime. Vision models got faster, and later language models slower."""
    if language:
        return 1 / 1.07 if days_ago > SLOWER_DAYS_AGO else 1.0
    return 1.1 if days_ago > FASTER_DAYS_AGO else 1.0


def builds_by_age(home, lab):
    """Each is kept in the home, so `reproduce` and `bisect` work. Today's stays in the lab."""
    spec, builds = lab.runtime(RUNTIME), {}
    for days_ago in reversed(range(DAYS)):
        commit = hashlib.sha1(f"simulated {days_ago}".encode()).hexdigest()
        make_runtime(spec.folder, slowdown(days_ago, language=False), commit)
        with_llama = make_runtime(home.path / "llama", slowdown(days_ago, language=True))
        shutil.copy(with_llama / "llama_main", spec.folder)
        builds[days_ago] = resolve_runtime(spec, home)
    return builds
