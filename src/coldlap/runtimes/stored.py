"""Finds again the very build that a stored result was measured with."""

from collections.abc import Iterable
from contextlib import suppress

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.runtime import Build, RuntimeSpec
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.cache import builds_in
from coldlap.runtimes.python import environment_of, interpreter_at
from coldlap.store.home import Home


def stored_build(build: Build, home: Home, runtimes: Iterable[RuntimeSpec]) -> Build:
    """`runtimes` are the lab's, of which one may be the same Python environment elsewhere."""
    if (kept := builds_in(home).path / build.sha256).is_dir():
        return build.but(path=kept)
    mend = "Run this on the machine that measured it."
    if build.architecture:
        # The same release, toolchain and coldlap give the same bytes on any machine.
        with suppress(ColdlapError, ValueError):
            release = RuntimeSpec(name=build.name, release=build.version)
            again = resolve_build(release, home, architecture=build.architecture)
            if again.sha256 == build.sha256:
                return build.but(path=again.path)
    elif build.version:
        for python in (build.path, *(interpreter_at(s.python) for s in runtimes if s.python)):
            # An environment that was upgraded in place would pass for the old one by its path.
            if python.exists() and environment_of(python).sha256 == build.sha256:
                return build.but(path=python)
        mend = f"Add a runtime to the lab that has ExecuTorch {build.version} as it was then."
    raise InputError(f"The runtime {build.name} ({build.sha256[:8]}) is no longer here. {mend}")
