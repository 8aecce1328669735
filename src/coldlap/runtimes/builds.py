"""Resolves a runtime of built files (a folder, an archive, a URL or a commit) to one build."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from coldlap.core.base import digest
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.runtime import Build, RuntimeSpec
from coldlap.runtimes.archives import unpack
from coldlap.runtimes.download import download, published_checksum, verify, without_secrets
from coldlap.runtimes.repository import checkout_of
from coldlap.runtimes.shelf import Shelf
from coldlap.store.home import Home
from coldlap.system.files import files_in, sha256_of
from coldlap.system.text import read_text

log = logging.getLogger(__name__)

COMMIT_FILE = "commit.txt"
"""A build may name its own commit in this file, which suits a folder or URL that moves on."""


def lacks(spec: RuntimeSpec) -> str | None:
    """What must be set up before the runtime can be resolved, as far as this machine can tell."""
    mend = f"or name another source in runtimes/{spec.name}.yaml."
    if spec.folder and not (spec.folder.is_dir() and files_in(spec.folder)):
        return f"The runtime {spec.name} has no files. Put its build in {spec.folder}, {mend}"
    if spec.archive and not spec.archive.is_file():
        return f"The runtime {spec.name} has no archive. Put it at {spec.archive}, {mend}"
    return None


def resolve_build(spec: RuntimeSpec, home: Home, commit: str | None = None) -> Build:
    """The build that the runtime stands for now, or that of one commit of its repository.

    A commit that does not build raises `ProgramError`.
    """
    if missing := lacks(spec):
        raise InputError(missing)
    shelf = Shelf(home)
    with _naming(spec):
        if spec.repository or commit:
            with checkout_of(spec, shelf) as checkout:
                commit = checkout.commit_of(commit or spec.commit or spec.branch)
                recipe = digest(spec.repository, commit, spec.build)
                path = shelf.keep_once(recipe, partial(checkout.build, commit))
        else:
            path = _keep_files(spec, shelf)
            commit = _commit_in(path) or spec.commit
    return Build(
        name=spec.name, sha256=path.name, path=path, commit=commit, export_python=spec.export_python
    )


def commits_between(spec: RuntimeSpec, home: Home, old: str, new: str) -> list[str]:
    """The full hashes from `old` to `new`, both included, oldest first, along first parents."""
    with _naming(spec), checkout_of(spec, Shelf(home)) as checkout:
        return checkout.between(old, new)


def _keep_files(spec: RuntimeSpec, shelf: Shelf) -> Path:
    if spec.folder:
        return shelf.keep_folder(spec.folder)
    if spec.archive:
        if spec.sha256:
            verify(spec.archive, spec.sha256, str(spec.archive))
        return shelf.keep_once(sha256_of(spec.archive), partial(unpack, spec.archive))
    if spec.url:
        sha256 = (spec.sha256 or published_checksum(spec.sha256_url or "")).lower()
        return shelf.keep_once(sha256, partial(_fetch, spec.url, sha256))
    raise InputError("It is a Python environment, which only the host can use.")


def _fetch(url: str, sha256: str, out: Path) -> None:
    log.info("Fetching %s", without_secrets(url))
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
    try:
        yield
    except ColdlapError as error:
        raise type(error)(f"Runtime {spec.name}: {error}") from None
    except OSError as error:
        raise InputError(f"Runtime {spec.name}: its files cannot be copied: {error}") from None
