"""Records what an export reads, as a compiler writes a dependency file. See `export/reads.py`."""

import importlib.util
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from coldlap.export.child.opens import Open, Watcher, stamp_of

_PACKAGES = tuple(f"{each}/" for each in (*site.getsitepackages(), site.getusersitepackages()))
_PYTHON = (f"{sysconfig.get_path('stdlib')}/", "<")
_OURS = f"{Path(__file__).parents[2]}/"
_SYSTEM = re.compile(
    r"/(proc|sys|dev(?!/shm)|etc|lib(64)?|usr/(lib(64)?|share/(locale|zoneinfo)))/"
)
_HUB_PLACES = ("HF_HUB_CACHE", "HF_XET_CACHE", "HF_TOKEN_PATH")
_KNOWN_BY_VERSION = {"torch", "torchao", "executorch"}
_IN_A_HUB = re.compile(
    r".*/(?P<kind>model|dataset)s--(?P<name>[^/]+)(?=/|$)"
    r"(/refs/(?P<revision>.+)|/snapshots/(?P<commit>\w{40})/(?P<file>.+))?"
)


class Recording:
    """It begins when it is made, and changes the process for good, so each export needs its own."""

    def __init__(self) -> None:
        self._scratch, self._watcher, self._is_on = f"{Path.cwd()}/", Watcher(), True
        self._opens: list[Open] = []
        self._listed: set[str] = set()
        self._looked_at: set[str] = set()
        self._variables: set[str] = set()
        self._users_packages: set[str | None] = set()
        sys.addaudithook(self._audit)
        # Python audits neither `Path.exists` nor `os.getenv`.
        real_stat, real_get = os.stat, type(os.environ).__getitem__

        def stat(path: Any, **options: Any) -> os.stat_result:
            self._looked_at.update(_absolute(path) if self._is_on else ())
            return real_stat(path, **options)

        def get(environment: Any, name: str) -> Any:
            if _is_users(next((f for f in _callers() if not f.startswith("<")), "<")):
                self._variables.add(os.fsdecode(name))
            return real_get(environment, name)

        for takers in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            takers.add(stat)
        os.stat, type(os.environ).__getitem__ = stat, get  # type: ignore[method-assign]

    def finish(self) -> dict[str, Any]:
        """The names under each kind of read, and the files that someone else changed meanwhile."""
        self._is_on = False
        opens = [*self._opens, *self._watcher.opens()]
        written = {path for path, flags, _ in opens if flags & os.O_ACCMODE != os.O_RDONLY}
        read = [(p, stamp) for p, flags, stamp in opens if flags & os.O_ACCMODE != os.O_WRONLY]
        files = [(p, stamp) for p, stamp in read if self._counts(p) and not Path(p).is_dir()]
        content = {_source_of(path) for path, _ in files} - {*sys.path}
        looked_at = set(map(_source_of, self._looked_at)) - content - written - {*sys.path}
        return {
            "content": sorted(content),
            "listing": sorted(p for p in self._listed if self._counts(p) and not _package_of(p)),
            "status": sorted(p for p in looked_at if self._counts(p) and not _package_of(p)),
            "variable": sorted(self._variables - {"HOME"}),
            "hubs": _hubs_in({*self._looked_at, *(path for path, _ in read)}),
            "changed": sorted(
                path
                for path, stamp in files
                if stamp and path not in written and stamp_of(path) not in (stamp, None)
            ),
        }

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_on or event not in ("open", "os.listdir", "os.scandir"):
            return
        for path in _absolute(arguments[0] or "."):
            if event == "open":
                self._opens.append((path, arguments[2], stamp_of(path)))
                if (package := _package_of(path)) and any(map(_is_users, _callers())):
                    self._users_packages.add(package)
            # Python lists each folder that it imports from, and a new file there changes nothing.
            elif "importlib" not in next(_callers(), ""):
                self._listed.add(path)

    def _counts(self, path: str) -> bool:
        """Of installed packages, only those count that the user's code imports."""
        if package := _package_of(path):
            return package in self._users_packages - _KNOWN_BY_VERSION
        hub = vars(sys.modules.get("huggingface_hub.constants", sys))
        caches = [hub[name] for name in _HUB_PLACES if name in hub]
        others = (*_PYTHON, *_PACKAGES, _OURS, self._scratch, *caches)
        is_other = f"{path}/".startswith(others)
        return not (is_other or _SYSTEM.match(f"{path}/") or _IN_A_HUB.match(path))


def _absolute(path: Any) -> list[str]:
    """Empty for a file descriptor. Links and `..` stay, since where they lead may change."""
    return [] if isinstance(path, int) else [str(Path(os.fsdecode(path)).absolute())]


def _callers() -> Iterator[str]:
    """The file of each calling function outside this module, the nearest first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame.f_code.co_filename
        frame = frame.f_back


def _is_users(file: str) -> bool:
    return not file.startswith((*_PYTHON, *_PACKAGES, _OURS))


def _package_of(path: str) -> str | None:
    names = (_source_of(path).removeprefix(each) for each in _PACKAGES if path.startswith(each))
    return next((name.partition("/")[0] for name in names), None)


def _source_of(path: str) -> str:
    """Python reads a module's compiled form in place of its source, while the two agree."""
    is_compiled = re.search(r"/__pycache__/[^/.]+\.[^/.]+\.pyc$", path)
    return importlib.util.source_from_cache(path) if is_compiled else path


def _hubs_in(paths: set[str]) -> list[dict[str, str]]:
    """Each branch or tag that was followed on Hugging Face, and each commit that was read."""
    found = [m for m in map(_IN_A_HUB.fullmatch, sorted(paths)) if m and Path(m[0]).is_file()]
    revisions = {(m["name"], Path(m[0]).read_text()): m["revision"] for m in found if m["revision"]}
    read = {(m["name"], m["commit"]): m for m in found if m["commit"]}
    return [
        {
            "kind": match["kind"],
            "repository": name.replace("--", "/"),
            "revision": revisions.get((name, commit), commit),
            "commit": commit,
            "file": match["file"],
        }
        for (name, commit), match in read.items()
    ]
