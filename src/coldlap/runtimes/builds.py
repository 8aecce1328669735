"""Resolves a runtime to one build, and finds again the build of a stored result."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import get_args

from coldlap.core.base import digest
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.pool import Architecture
from coldlap.core.runtime import RELEASE, Build, RuntimeSpec
from coldlap.runtimes.cache import BuildCache, builds_in
from coldlap.runtimes.download import download, published_checksum, unpack, verify
from coldlap.runtimes.python import environment_of, interpreter_at
from coldlap.runtimes.repository import checkout_of
from coldlap.runtimes.sdk import COMMIT_FILE, VERSION_FILE
from coldlap.runtimes.wheels import keep_runner
from coldlap.store.home import Home
from coldlap.system.files import files_in, sha256_of
from coldlap.system.text import read_text


def missing_files(spec: RuntimeSpec) -> str | None:
    """Says which of the runtime's files this machine lacks, if any, and how to mend that."""
    mend = f"or name another source in runtimes/{spec.name}.yaml."
    if spec.folder and not (spec.folder.is_dir() and files_in(spec.folder)):
        return f"The runtime {spec.name} has no files. Put its build in {spec.folder}, {mend}"
    if spec.archive and not spec.archive.is_file():
        return f"The runtime {spec.name} has no archive. Put it at {spec.archive}, {mend}"
    for python in filter(None, (spec.python, spec.export_python)):
        if not interpreter_at(python).exists():
            return f"The runtime {spec.name} has no interpreter at {python}. Create it, {mend}"
    wheels = {str(spec.wheel).replace("{architecture}", name) for name in get_args(Architecture)}
    if isinstance(spec.wheel, Path) and not any(Path(each).is_file() for each in wheels):
        return f"The runtime {spec.name} has no wheel. Put it at {spec.wheel}, {mend}"
    return None


def resolve_build(
    spec: RuntimeSpec, home: Home, commit: str | None = None, architecture: Architecture = "aarch64"
) -> Build:
    """Returns the build that the runtime stands for now, or that of a commit of its repository.

    `architecture` counts only for a release or a wheel. A commit that does not build raises
    `ProgramError`.
    """
    if missing := missing_files(spec):
        raise InputError(missing)
    cache = builds_in(home)
    with _naming(spec):
        if spec.repository or commit:
            with checkout_of(spec, cache) as checkout:
                commit = checkout.commit_of(commit) if commit else checkout.wanted()
                recipe = digest(spec.repository, commit, spec.build)
                path = cache.keep_once(recipe, partial(checkout.build, commit))
        else:
            path = _keep_files(spec, architecture, cache)
            commit = _commit_in(path) or spec.commit
    build = Build(
        name=spec.name, sha256=path.name, path=path, commit=commit, export_python=spec.export_python
    )
    if spec.from_wheel:
        return build.but(version=(path / VERSION_FILE).read_text(), architecture=architecture)
    return build


def stored_build(build: Build, home: Home, runtimes: Iterable[RuntimeSpec]) -> Build:
    """Finds a stored result's build on this machine, or makes it again from the lab's runtimes."""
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


def commit_of(spec: RuntimeSpec, home: Home) -> str:
    """The full hash that a runtime from a repository stands for now. Nothing is built."""
    with _naming(spec), checkout_of(spec, builds_in(home)) as checkout:
        return checkout.wanted()


def commits_between(spec: RuntimeSpec, home: Home, old: str, new: str) -> list[str]:
    """The full hashes from `old` to `new`, both included, oldest first, along first parents."""
    with _naming(spec), checkout_of(spec, builds_in(home)) as checkout:
        return checkout.between(old, new)


def _keep_files(spec: RuntimeSpec, architecture: Architecture, cache: BuildCache) -> Path:
    if spec.from_wheel:
        return keep_runner(spec, architecture, cache)
    if spec.folder:
        return cache.keep_folder(spec.folder)
    if spec.archive:
        if spec.sha256:
            verify(spec.archive, spec.sha256, str(spec.archive))
        return cache.keep_once(sha256_of(spec.archive), partial(unpack, spec.archive))
    if spec.url:
        sha256 = (spec.sha256 or published_checksum(spec.sha256_url or "")).lower()
        return cache.keep_once(sha256, partial(_fetch, spec.url, sha256))
    raise InputError("It is a Python environment, which only the host can use.")


def _fetch(url: str, sha256: str, out: Path) -> None:
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        archive = Path(scratch) / "The download"
        download(url, sha256, archive)
        unpack(archive, out)


def _commit_in(folder: Path) -> str | None:
    file = next((path for path in files_in(folder) if path.name == COMMIT_FILE), None)
    if file is None:
        return None
    text = read_text(file, max_bytes=1000).strip()
    if not re.fullmatch(r"[\w.+/-]{1,200}", text):
        raise InputError(f"Its {COMMIT_FILE} should hold one commit hash and nothing else.")
    return text


@contextmanager
def _naming(spec: RuntimeSpec) -> Iterator[None]:
    """Puts the runtime's name before any error of the block."""
    try:
        yield
    except ColdlapError as error:
        raise type(error)(f"Runtime {spec.name}: {error}") from None
    except OSError as error:
        raise InputError(f"Runtime {spec.name}: its files cannot be copied: {error}") from None
