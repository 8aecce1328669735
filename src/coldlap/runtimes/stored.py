"""Finds again the very build that a stored result was measured with."""

import re
from collections.abc import Iterable
from contextlib import suppress

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.runtime import RELEASE, Build, RuntimeSpec
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.cache import builds_in
from coldlap.runtimes.python import environment_of, interpreter_at
from coldlap.store.home import Home


def stored_build(build: Build, home: Home, runtimes: Iterable[RuntimeSpec]) -> Build:
    """`runtimes` are the lab's, of which one may be the same Python environment elsewhere."""
    cache = builds_in(home)
    if kept := cache.find(build.sha256):
        return build.but(path=kept)
    is_damaged = (cache.path / build.sha256).is_dir()
    # The same release, toolchain and coldlap give the same bytes on any machine. Other sources
    # have usually moved on, so they are tried only to mend a build that this machine made.
    sources = [each for each in runtimes if is_damaged and each.name == build.name.split("#")[0]]
    if build.architecture and re.fullmatch(RELEASE, build.version or ""):
        sources.append(RuntimeSpec(name="release", release=build.version))
    for spec in sources:
        with suppress(ColdlapError):
            commit = build.commit if spec.repository else None
            again = resolve_build(spec, home, commit, build.architecture or "aarch64")
            if again.sha256 == build.sha256:
                return build.but(path=again.path)
    if is_damaged:
        raise InputError(
            f"The kept copy of the runtime {build.name} ({build.sha256[:8]}) is damaged, and its "
            f"source no longer gives that build. Restore {cache.path / build.sha256} from a backup."
        )
    mend = "Run this on the machine that measured it."
    if build.version and not build.architecture:
        for python in (build.path, *(interpreter_at(s.python) for s in runtimes if s.python)):
            # An environment that was upgraded in place would pass for the old one by its path.
            if python.exists() and environment_of(python).sha256 == build.sha256:
                return build.but(path=python)
        mend = f"Add a runtime to the lab that has ExecuTorch {build.version} as it was then."
    raise InputError(f"The runtime {build.name} ({build.sha256[:8]}) is no longer here. {mend}")
