"""What an export really read: code, weights, data, folder listings, variables and hub commits.

The record lies beside the cached program, which is used only while all of it is unchanged. The
program's key is half the hash of its definition and half that of its reads. So the programs of one
definition are found together, and an earlier one stays for comparing.
"""

import os
import sysconfig
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from coldlap.core.base import Record, digest
from coldlap.core.errors import CannotExportError
from coldlap.core.job import Export
from coldlap.export import cache
from coldlap.export.key import is_self_contained, key_of, named_files
from coldlap.store.home import Home, known_sha256
from coldlap.system.files import replacing

Kind = Literal["content", "listing", "status", "variable"]

_HALF = 32
_ABSENT = "absent"
_PLACES = {"$PACKAGES/": f"{sysconfig.get_path('purelib')}/", "~/": f"{Path.home()}/"}
"""Folders that lie elsewhere on another machine."""
_HUB_TIMEOUT_S, _HUB_ASKED_EVERY_S = 5, 10


class Read(NamedTuple):
    kind: Kind
    name: str
    state: str
    """A hash of what was found."""
    stamp: str | None = None
    """While a file has this stamp, its content need not be hashed again."""


class HubRead(Record):
    kind: str
    repository: str
    revision: str
    commit: str
    file: str
    """One of the files that were read, by which the hub is asked for the revision's commit."""


class Reads(Record):
    key: str
    """That of the program."""
    folder: Path | None
    """Where the model's code lay, since a lab may be moved or copied."""
    reads: tuple[Read, ...]
    hubs: tuple[HubRead, ...]


def current_key(home: Home, export: Export, *, ask_hub: bool = False) -> str | None:
    """The key of the program that exporting now would give, if that is known."""
    definition = key_of(home, export)
    if is_self_contained(export):
        return definition
    files = cache.folder_of(home, definition).parent.glob(f"{definition[:_HALF]}*/{cache.READS}")
    for file in sorted(files, key=lambda file: -file.stat().st_mtime):
        if (then := reads_in(file)) and (now := if_unchanged(home, export, then, ask_hub=ask_hub)):
            if now != then:
                with replacing(file) as scratch:
                    scratch.write_text(now.model_dump_json())
            return now.key
    return None


def reads_in(file: Path) -> Reads | None:
    with suppress(OSError, ValueError):
        return Reads.model_validate_json(file.read_bytes())
    return None


def recorded(home: Home, export: Export, definition: str, found: dict[str, Any]) -> Reads:
    """Turns what the exporting process saw into a record."""
    if found["changed"]:
        raise CannotExportError(
            f"{found['changed'][0]} changed during the export of {export.title}. Run again."
        )
    named = set(map(str, named_files(export)))
    reads = [
        _as_it_is(home, Read(kind, _portable(name), ""))
        for kind in get_args(Kind)
        for name in found[kind]
        if name not in named
    ]
    hubs = [HubRead(**each) for each in found["hubs"]]
    states = digest([read[:3] for read in reads], [each.commit for each in hubs])
    key = definition[:_HALF] + states[:_HALF]
    return Reads(key=key, folder=_folder_of(export), reads=tuple(reads), hubs=tuple(hubs))


def if_unchanged(home: Home, export: Export, then: Reads, *, ask_hub: bool) -> Reads | None:
    """The record with today's stamps, or None if anything in it has changed."""
    reads, folder = [], _folder_of(export)
    for read in then.reads:
        reads.append(now := _as_it_is(home, read))
        states = [now.state]
        if folder and then.folder and folder != then.folder and read.kind != "variable":
            # The code may have found the file by its own place, or by a fixed path.
            moved = str(folder / os.path.relpath(path := _local(read.name), then.folder))
            states.append(_as_it_is(home, Read(read.kind, moved, "")).state)
            states = states[::-1] if Path(path).is_relative_to(then.folder.parent) else states
            reads[-1] = now if now.state == read.state else read
        if states[0] != read.state or states[-1] not in (read.state, _ABSENT):
            return None
    for hub in then.hubs:
        if ((ask_hub and _commit_on_hub(hub)) or _commit_last_fetched(hub)) != hub.commit:
            return None
    return then.but(reads=reads)


def hub_notes(reads: Reads) -> list[str]:
    """Says which commit was used, for each hub that could not be asked."""
    return [
        f"Hugging Face could not be asked for {each.repository} at {each.revision}, so this is its "
        f"commit {each.commit[:12]}, as last fetched."
        for each in reads.hubs
        if not _commit_on_hub(each)
    ]


def _as_it_is(home: Home, read: Read) -> Read:
    if read.kind == "variable":
        return read._replace(state=digest(os.environ.get(read.name)))
    path = _local(read.name)
    try:
        if read.kind == "listing":
            names = (n for n in os.listdir(path) if n != "__pycache__")  # noqa: PTH208
            return read._replace(state=digest(sorted(names)))
        found = os.stat(path)  # noqa: PTH116 (a Path for each of many files takes too long)
        stamp = f"{found.st_ino} {found.st_size} {found.st_ctime_ns}"
        if stamp == read.stamp:
            return read
        if not Path(path).is_file():
            return read._replace(state="folder", stamp=None)
        if read.kind == "status":
            return read._replace(state=f"{found.st_size} {found.st_mtime_ns}")
        # A file that has only just changed could change again within one tick of its timestamp.
        is_settled = time.time() - found.st_ctime > 2
        state = known_sha256(home, Path(path))
        return read._replace(state=state, stamp=stamp if is_settled else None)
    except OSError:
        return read._replace(state=_ABSENT, stamp=None)


def _folder_of(export: Export) -> Path | None:
    paths = [*export.model.reads, *(export.lowering.reads if export.lowering else ())]
    return paths[0].parent if paths else None


def _portable(path: str) -> str:
    places = _PLACES.items()
    return next((name + path[len(at) :] for name, at in places if path.startswith(at)), path)


def _local(name: str) -> str:
    places = _PLACES.items()
    return next((at + name[len(word) :] for word, at in places if name.startswith(word)), name)


def _commit_on_hub(hub: HubRead) -> str | None:
    """The commit that the revision names now. None if the hub cannot be asked."""
    if hub.revision == hub.commit:
        return hub.commit
    return _ask(hub.kind, hub.repository, hub.revision, hub.file, time.time() // _HUB_ASKED_EVERY_S)


@lru_cache(maxsize=64)
def _ask(kind: str, repository: str, revision: str, file: str, _period: float) -> str | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repository, file, repo_type=kind, revision=revision)
    try:
        commit: str | None = get_hf_file_metadata(url, timeout=_HUB_TIMEOUT_S).commit_hash
    except Exception as error:  # Its errors have no common base. A file that is gone has a commit.
        commit = getattr(getattr(error, "response", None), "headers", {}).get("x-repo-commit")
    return commit


def _commit_last_fetched(hub: HubRead) -> str:
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = f"{hub.kind}s--{hub.repository.replace('/', '--')}"
    ref = Path(HF_HUB_CACHE, folder, "refs", hub.revision)
    return ref.read_text() if ref.is_file() else hub.commit
