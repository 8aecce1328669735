"""The key of a program: a hash of its definition, and of all that its export really read.

Nothing about this machine goes into it. An export that runs the user's code or reads a hub leaves a
record of its reads: code, weights, data, folder listings, variables and commits. Its key is then
half the hash of its definition and half that of its reads. So the programs of one definition are
found together, and an earlier one stays for comparing.
"""

import ast
import os
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from coldlap.core.base import Record, digest
from coldlap.core.config import Function
from coldlap.core.errors import CannotExportError
from coldlap.core.job import Export
from coldlap.export.given import weights_of
from coldlap.plugins import RECIPES
from coldlap.runtimes.python import environment_of, interpreter_at
from coldlap.store.home import Home, known_sha256
from coldlap.system.child import run_command

REVISION = 1
"""Raised whenever a change to `export.child` changes the programs that it makes."""

Kind = Literal["content", "listing", "status", "variable"]
DEFINITION_DIGITS = 32
"""How much of a key comes from the definition, where the rest comes from the reads."""

_PRINT_VERSION = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"
_NOT_OF_THE_PROGRAM: dict[str, Any] = {
    "function": True,
    "pte": True,
    "language": {"folder", "gated", "expect"},
}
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
    """What one export read. Its program is used only while all of this is unchanged."""

    key: str
    """The key of the program."""
    folder: Path | None
    """Where the model's code lay, since a lab may be moved or copied."""
    reads: tuple[Read, ...]
    hubs: tuple[HubRead, ...]


def key_of(home: Home, export: Export) -> str:
    """The hash of all that is known to go into a program before it is exported."""
    model, source, config = export.model, export.model.source, export.lowering
    definition = model.model_dump(
        mode="json",
        include={"source", "inputs", "dynamic"},
        exclude={"source": _NOT_OF_THE_PROGRAM},
        exclude_defaults=True,
    )
    data = dict(model.data) | {"quality": model.data.evaluation and model.quality}
    definition |= {name: _name_of(value) for name, value in data.items() if value}
    function = source.function.rpartition(":")[2] if source.function else None
    return digest(
        REVISION,
        (model.name, definition, function, export.params, export.weights),
        (export.config, config and (config.recipe or _name_of(config.function), config.settings)),
        [known_sha256(home, file) for file in named_files(export)],
        versions_for(export),
    )


def is_self_contained(export: Export) -> bool:
    """Whether an export runs none of the user's code and reads no hub, so needs no record."""
    model, config = export.model, export.lowering
    if not config:
        return True
    is_ours = config.recipe and RECIPES.reference(config.recipe).startswith("coldlap.")
    source = model.source
    # A release of torchvision fixes its weights, and a name with a colon is timm's for a hub.
    is_built = source.torchvision or (
        export.weights == "seeded"
        and ((source.language and source.language.shape) or ":" not in (source.timm or ":"))
    )
    return bool(is_ours and is_built and not model.data_reads)


def versions_for(export: Export) -> dict[str, str]:
    """The versions of the packages that shape this program."""
    source = export.model.source
    wanted = {
        "torch": True,
        "torchao": True,
        "executorch": True,
        "torchvision": source.torchvision,
        "timm": source.timm,
        "transformers": source.huggingface,
    }
    installed = environment_of(export.python).versions
    versions = {name: version for name, version in installed.items() if wanted.get(name)}
    toolchain = export.lowering and export.lowering.toolchain
    if toolchain and (version := version_of(toolchain, export.python)):
        versions[toolchain] = version
    return versions


def version_of(package: str, python: Path | None) -> str | None:
    """The version of a toolchain in the environment that exports, where None is coldlap's own."""
    if not python:
        return next((found.version for found in metadata.distributions(name=package)), None)
    finished = run_command([interpreter_at(python), "-I", "-c", _PRINT_VERSION, package], 60)
    return finished.output.split()[-1] if finished.status == 0 else None


def named_files(export: Export) -> Iterator[Path]:
    """The files that the model and the config name, and those that their code plainly imports."""
    model, config = export.model, export.lowering
    language = model.source.language
    unused = language.folder if language and export.weights != "pretrained" else None
    for path in [*model.reads, *(config.reads if config else ())]:
        if path.suffix == ".py" and path not in model.files:
            yield from _with_neighbours(path, set())
        elif path.is_file():
            yield path
        elif path != unused:
            # In this order, and without links, as the keys of cached programs were made.
            yield from sorted({*files_of(path)} & {*path.rglob("*")})
    if model.source.pte:
        yield from weights_of(model.source.pte)
    if config and config.recipe:
        yield from _code_of_plugin(config.recipe)


def files_of(path: Path) -> Iterator[Path]:
    """A file, or those in a folder and behind its links. Hidden ones are left out."""
    if path.is_file():
        yield path
    seen = set()
    for folder, folders, names in os.walk(path, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in seen
        seen.add(real)
        folders[:] = sorted(n for n in folders if is_new and not n.startswith((".", "__pycache__")))
        files = (Path(folder, name) for name in names if is_new and not name.startswith("."))
        yield from sorted(filter(Path.is_file, files))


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
    key = definition[:DEFINITION_DIGITS] + states[:DEFINITION_DIGITS]
    return Reads(key=key, folder=_folder_of(export), reads=tuple(reads), hubs=tuple(hubs))


def reads_in(file: Path) -> Reads | None:
    with suppress(OSError, ValueError):
        return Reads.model_validate_json(file.read_bytes())
    return None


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


def _name_of(value: Function | Path | str | None) -> str | None:
    """Leaves paths out, since files count by their content wherever they lie."""
    if isinstance(value, Function):
        return value.name
    return "folder" if isinstance(value, Path) else value


def _code_of_plugin(recipe: str) -> Iterator[Path]:
    """The files of a plugin's recipe. The shipped recipes count through `REVISION` instead."""
    module = RECIPES.reference(recipe).partition(":")[0]
    if not module.startswith("coldlap.") and (spec := find_spec(module)) and spec.origin:
        file = Path(spec.origin)
        depth = module.count(".") + (file.name == "__init__.py")
        yield from _with_neighbours(file, set(), file.parents[depth], module.partition(".")[0])


def _with_neighbours(
    file: Path, seen: set[Path], root: Path | None = None, package: str = ""
) -> Iterator[Path]:
    """A Python file, and those in its folder or its package that it imports, directly or not."""
    if file in seen or not file.is_file():
        return
    seen.add(file)
    yield file
    root = root or file.parent
    for folder, module in _imports(file, root):
        if package and folder == root and module.partition(".")[0] != package:
            continue
        for part in filter(None, module.split(".")):
            folder /= part
            yield from _with_neighbours(folder.with_suffix(".py"), seen, root, package)
            yield from _with_neighbours(folder / "__init__.py", seen, root, package)


def _imports(file: Path, root: Path) -> Iterator[tuple[Path, str]]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # The export itself will say what is wrong with it.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((root, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else root
            yield from ((start, f"{node.module or ''}.{alias.name}") for alias in node.names)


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
