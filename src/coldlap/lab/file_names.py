"""Names `.pte` files in results, so that a file keeps its series and no other file joins it.

A file is named after its stem. If that name belongs to another file, it gets folders in front, as
in `b/model`. The store tells which file a name belongs to: the last one measured under it.
"""

# An earlier file may lie in a folder that is closed to this user, where pathlib would raise.
# Links are not followed, so that a linked build folder stays inside its checkout.
# ruff: noqa: PTH100, PTH110, PTH112

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from coldlap.core.base import Params, digest
from coldlap.core.errors import InputError
from coldlap.core.model import AS_GIVEN, Model
from coldlap.core.request import is_program
from coldlap.lab.entries import Folder
from coldlap.store import jobs, runs, uploads
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from coldlap.store.series import matching, series_where

_NOT_IN_NAMES = r"[\x00-\x20;,:@]"
_LONGEST = 200
_RESULTS_TRIED = 10
"""Imported results and those of failed comparisons do not tell their file."""


def plain_name(file: Path) -> str:
    return re.sub(_NOT_IN_NAMES, "_", file.stem)[:_LONGEST]


def job_id(run: str, name: str, file: str | None, config: str, pool: str, params: Params) -> str:
    """`file` is the path or upload that the request named, and None for a lab's model."""
    return digest(run, name, file, config, pool, params)[:16]


def names_of_files(
    files: Sequence[Path], models: Folder[Model], home: Home | None, commit: str | None = None
) -> list[str]:
    """The name of each file. With no `home`, earlier runs are not taken into account."""
    # A CI job may have its files without the repository. It starts in its own folder all the same.
    workspace = Path.cwd() if commit or os.environ.get("CI") else None
    files = [Path(os.path.abspath(file)) for file in files]
    choices = {file: _choices(file, workspace, plain_name(file) in models) for file in files}
    owner_of = cache(lambda name: _owner(home, name) if home else None)
    names: dict[Path, str] = {}
    # A file keeps the name that it has. The very same path has the first claim to it.
    claims = [(file, name) for file, own in choices.items() for name in reversed(own)]
    for is_same in (Path.__eq__, lambda earlier, file: _is_same(earlier, file, workspace)):
        for file, name in claims:
            if file in names or name in names.values() or _is_labs_file(models, name, file):
                continue
            if (owner := owner_of(name)) and is_same(owner, file):
                names[file] = name
    new = {file: own for file, own in choices.items() if file not in names}
    for file, own in new.items():
        taken = {*names.values(), *chain(*(new[other] for other in new if other != file))}
        free = (name for name in own if not (name in taken or name in models or owner_of(name)))
        names[file] = next(free, own[-1])
    return [names[file] for file in files]


def _choices(file: Path, workspace: Path | None, is_like_a_model: bool) -> list[str]:
    """The names that a file may have, best first. The last one is its whole path."""
    parts = (
        (file.parent.name, f"upload-{file.parent.name[:6]}", file.name)
        if _is_upload(file)
        else file.parts[1:]
    )
    tails = ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]
    # Folders above the checkout change from one CI job to the next, so they come last.
    checkout = None if _is_upload(file) else _checkout_of(file, workspace)
    inside = len(file.relative_to(checkout).parts) if checkout else 2
    stems = [] if is_like_a_model else [tail.removesuffix(file.suffix) for tail in tails[1:inside]]
    names = [
        plain_name(file),
        *(re.sub(_NOT_IN_NAMES, "_", stem) for stem in stems),
        *(re.sub(f"%|{_NOT_IN_NAMES}", lambda sign: quote(sign[0]), tail) for tail in tails),
    ]
    return [name[-_LONGEST:] for name in names]


def _is_labs_file(models: Folder[Model], name: str, file: Path) -> bool:
    """Whether the lab's model of this name is another `.pte`, whose series the file would join."""
    theirs = models.usable[name].source.pte if name in models.usable else None
    return theirs is not None and theirs.resolve() != file.resolve()


def _owner(home: Home, name: str) -> Path | None:
    """The file that is being measured under this name, or else the last one that was."""
    listed = series_where(home.db, matching(model=name, config=AS_GIVEN))
    stored = (
        reversed(list(iter_results(home.db, series_id=each.id, limit=_RESULTS_TRIED, laps=False)))
        for each in sorted(listed, key=lambda each: -each.last_at)
    )
    under_way = (each for each in jobs.unfinished(home.db) if each.model == name)
    for result in chain(under_way, chain.from_iterable(stored)):
        for given, file in _files_of(home, result.run):
            if result.id == job_id(result.run, name, given, AS_GIVEN, result.pool, result.params):
                return file
    return None


def _files_of(home: Home, run: str) -> Iterator[tuple[str, Path]]:
    """The files that a run was asked for, each as its jobs' ids name it and as a path."""
    with suppress(InputError):
        for name in filter(is_program, runs.request_of(home.db, run).models):
            if uploads.is_upload(name):
                yield name, home.path / "uploads" / name.removeprefix("upload:")
            else:
                file = Path(name).expanduser().absolute()
                yield uploads.portable(file), Path(os.path.abspath(file))


def _is_same(earlier: Path, file: Path, workspace: Path | None) -> bool:
    """Whether `file` is a later build of `earlier`, perhaps in another checkout."""
    if _is_upload(earlier) or _is_upload(file):
        # Anyone may upload a model.pte, so only its hash says that it is the same file.
        return _is_upload(earlier) and _is_upload(file) and earlier.parts[-2:] == file.parts[-2:]
    if os.path.realpath(earlier) == os.path.realpath(file):
        return True
    checkout, other = _checkout_of(file, workspace), _checkout_of(earlier, workspace)
    place = file.relative_to(checkout or file.parent)
    if checkout and other:
        projects = {_project_of(checkout), _project_of(other)} - {None}
        return earlier.relative_to(other) == place and len(projects) < 2
    has_moved = not other and not os.path.exists(earlier.parent)
    is_another_job = checkout is not None and checkout == workspace
    return (has_moved or is_another_job) and earlier.parts[-len(place.parts) :] == place.parts


def _checkout_of(file: Path, workspace: Path | None) -> Path | None:
    """The nearest folder around a file that is a git checkout or a lab, or else the workspace."""
    for folder in file.parents:
        is_lab = os.path.isdir(folder / "models") and os.path.isdir(folder / "devices")
        if is_lab or os.path.exists(folder / ".git"):
            return folder
    return workspace if workspace in file.parents else None


def _project_of(checkout: Path) -> str | None:
    """The last part of the address that a checkout was cloned from. The rest may hold a token."""
    with suppress(OSError):
        config = (checkout / ".git/config").read_text(errors="replace")
        if found := re.search(r'\[remote "origin"\]\s*url\s*=\s*(.+)', config):
            return Path(found[1].strip()).name.removesuffix(".git")
    return None


def _is_upload(file: Path) -> bool:
    return uploads.is_upload(uploads.portable(file))
