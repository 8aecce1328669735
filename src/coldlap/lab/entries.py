"""Turns a lab's files into checked settings, with errors that name the file, line and key."""

import logging
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, cast, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from coldlap.core.addresses import without_secrets
from coldlap.core.errors import InputError, suggest, unknown
from coldlap.core.model import QUALITY_METRICS
from coldlap.core.runtime import LATEST
from coldlap.lab.yamlfile import Where, YamlFile
from coldlap.plugins import POOLS, RECIPES, RUNNERS

# The keywords that no `Literal` lists, by their key.
_KEYWORDS: dict[str, Collection[str]] = {
    "kind": POOLS,
    "recipe": RECIPES,
    "runner": RUNNERS,
    "quality": QUALITY_METRICS,
    "release": (LATEST,),
}
S = TypeVar("S", bound=BaseModel)
log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    """The settings of one thing: a whole file, or a member of a family with what it inherits."""

    root: Path
    file: YamlFile
    data: dict[str, Any]
    inside: Where = ()

    def __post_init__(self) -> None:
        meant = deepcopy(self.data)
        for key in _KEYWORDS.keys() & meant.keys():
            meant[key] = _keyword(meant[key], _KEYWORDS[key])
        object.__setattr__(self, "data", meant)

    @property
    def names(self) -> list[str]:
        """Its name and then its aliases, as far as they can be told without parsing it."""
        aliases = self.data.get("aliases") or []
        given = aliases if isinstance(aliases, list) else [aliases]
        return [str(name) for name in (self.data.get("name", self.file.path.stem), *given)]

    def parse(self, kind: type[S]) -> S:
        try:
            spec = kind.model_validate({"name": self.file.path.stem} | self.data)
        except ValidationError as failure:
            if _mend_keywords(self.data, failure.errors()):
                return self.parse(kind)
            # A misspelt key is also a missing one, and the spelling is the better news.
            error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
            raise self.error(error["loc"], explain(error, kind)) from None
        anchored: S = self._anchored(spec)
        return anchored

    def error(self, where: Where, message: str) -> InputError:
        """An error at a key's line. It drops pydantic's own steps, such as a union's arm."""
        known = [
            (line, where[:depth])
            for depth in range(len(where), -1, -1)
            for start in (self.inside, ())
            if (line := self.file.line_of((*start, *where[:depth])))
        ]
        line, found = known[0]
        key = ".".join(map(str, found))
        return InputError(f"{self.file.path}:{line}: {key + ': ' if key else ''}{message}")

    def locate(self, path: Path) -> Path:
        """A relative path starts at the lab, unless only the file's own folder has it."""
        # Unlike pathlib's, these functions do not raise for an unknown user or an impossible name.
        given = os.path.expanduser(path)  # noqa: PTH111
        in_lab, beside = self.root / given, self.file.path.parent / given
        return beside if os.path.exists(beside) and not os.path.exists(in_lab) else in_lab  # noqa: PTH110

    def _anchored(self, value: Any) -> Any:
        if isinstance(value, Path):
            return self.locate(value)
        if isinstance(value, BaseModel):
            fields = {name: self._anchored(field) for name, field in value}
            changed = {name: new for name, new in fields.items() if new != getattr(value, name)}
            return value.model_copy(update=changed)
        return tuple(map(self._anchored, value)) if type(value) is tuple else value


class Folder(Generic[T]):
    """A lab's models, pools, runtimes or deployments. Only whoever names a broken one fails."""

    def __init__(
        self,
        what: str,
        path: Path,
        entries_in: Callable[[Path], Iterable[Entry]],
        read: Callable[[Entry], T],
    ) -> None:
        self._what = what
        self.usable: dict[str, T] = {}
        """By name, without aliases."""
        self.entries: dict[str, Entry] = {}
        """Where each name and alias was written."""
        self.problems: list[str] = []
        self._broken: dict[str, str] = {}
        self._unreadable: list[str] = []
        for file in yaml_files(path):
            try:
                entries = list(entries_in(file))
            except InputError as error:
                self._unreadable.append(str(error))
                self._refuse([file.stem], error)
            else:
                for entry in entries:
                    self._add(entry, read)
        for name in self._broken:
            self.usable.pop(name, None)

    def __contains__(self, name: str) -> bool:
        """Whether a file has this name, even a broken file."""
        return name in self.entries or name in self._broken

    def named(self, name: str, advice: str = "") -> T:
        """Finds one by its name or an alias. Naming a broken one raises its error."""
        own = self.entries[name].names[0] if name in self.entries else name
        if problem := self._broken.get(name) or self._broken.get(own):
            raise InputError(problem)
        if own not in self.usable:
            raise self.unknown(name, advice)
        return self.usable[own]

    def unknown(self, name: str, advice: str = "", also: Iterable[str] = ()) -> InputError:
        """The error for a name that no file has. `also` are the valid names that need no file."""
        fault = str(unknown(self._what, name, [*self.entries, *also]))
        hidden = [f"It may be in a file that cannot be read: {each}" for each in self._unreadable]
        return InputError(" ".join(filter(None, [fault, advice, *hidden])))

    def listed(self) -> dict[str, T]:
        """The usable ones, with a warning for each that is left out."""
        for problem in self.problems:
            log.warning("A broken %s is left out. %s", self._what, problem)
        return self.usable

    def _add(self, entry: Entry, read: Callable[[Entry], T]) -> None:
        names = entry.names
        try:
            self.usable[names[0]] = read(entry)
        except InputError as error:
            self._refuse(names, error)
        for name in names:
            if (other := self.entries.setdefault(name, entry)) is not entry:
                clash = f"{name!r} is already a name in {other.file.path}. Rename one."
                self._refuse(
                    [name], entry.error(("name" if name == names[0] else "aliases",), clash)
                )

    def _refuse(self, names: Iterable[str], error: InputError) -> None:
        self._broken = dict.fromkeys(names, str(error)) | self._broken
        # The members of a family share a mistake in what they inherit.
        if str(error) not in self.problems:
            self.problems.append(str(error))


def yaml_files(folder: Path) -> list[Path]:
    return [
        path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in (".yaml", ".yml")
    ]


def entry_at(root: Path, path: Path, arguments: str | None = None) -> Entry:
    """Reads one file. `arguments` is the key whose values go to a user's function."""
    file = YamlFile(path, arguments)
    return Entry(root, file, file.data)


def members_of(family: Entry, key: str) -> Iterator[Entry]:
    """Each item under `key`, laid over the rest of the file. With no such key, the file itself."""
    if key not in family.data:
        yield family
        return
    shared = dict(family.data)
    members = shared.pop(key)
    if not (isinstance(members, list) and members and all(isinstance(m, dict) for m in members)):
        raise family.error((key,), "give a list of one or more entries, each with a name.")
    for index, member in enumerate(members):
        yield Entry(family.root, family.file, _overlaid(shared, member), (key, index))


def from_parameters(
    kind: type[S], given: Mapping[str, Any], names: Mapping[str, str] | None = None
) -> S:
    """Makes a request. None means the default. `names` says what an error calls each key."""
    try:
        return kind(**{key: value for key, value in given.items() if value is not None})
    except ValidationError as failure:
        error = failure.errors()[0]
        key, *inside = map(str, error["loc"] or [""])
        # An entry's number would only puzzle, since the message quotes the entry.
        inside = [part for part in inside if not part.isdecimal()]
        where = ".".join([(names or {}).get(key, key), *inside])
        raise InputError(f"{where}: {explain(error, kind)}".removeprefix(": ")) from None


def explain(error: ErrorDetails, kind: type[BaseModel]) -> str:
    where, given = error["loc"], error["input"]
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key. {suggest(str(where[-1]), _keys_at(kind, where[:-1]))}"
        case "missing":
            return f"the key {where[-1]!r} is missing. Add it."
        case "literal_error":
            return f"{given!r} is not allowed. {suggest(str(given), _choices_in(error))}"
        case "too_short":
            return "the list is empty. Give at least one entry."
        case "tuple_type" | "list_type":
            return f"give a list, as in [{given if given is not None else 'a, b'}]."
        case "model_type" | "dict_type":
            keys = ", ".join(_keys_at(kind, where)) if error["type"] == "model_type" else ""
            return f"give `key: value` lines here{keys and f', with keys from: {keys}'}."
        case "string_pattern_mismatch" if ";,:@" in error["ctx"]["pattern"]:
            return f"{given!r} cannot be a name. Leave out spaces and the signs ; , : @"
        case "value_error":
            text = str(error["ctx"]["error"])
            return text if text.endswith(("?", ".")) else f"{text}."
    if given is None:
        return "it has no value. Give one, or remove the key."
    return f"{error['msg']}, not {without_secrets(str(given))[:80]!r}."


def _mend_keywords(data: dict[str, Any], errors: Sequence[ErrorDetails]) -> bool:
    """Respells the values that a `Literal` refused for their case. Says whether there was one."""
    mended = False
    for error in errors:
        choices = _choices_in(error) if error["type"] == "literal_error" else ()
        given, inside = error["input"], cast(Any, data)
        if (meant := _keyword(given, choices)) is given:
            continue
        for step in error["loc"]:
            has_step = step in (range(len(inside)) if isinstance(inside, list) else inside)
            if has_step and inside[step] == given:
                inside[step], mended = meant, True
            elif has_step and isinstance(inside[step], dict | list):
                inside = inside[step]
    return mended


def _choices_in(error: ErrorDetails) -> list[str]:
    return re.findall(r"'([^']*)'", error["ctx"]["expected"])


def _keyword(given: Any, choices: Collection[str]) -> Any:
    if not isinstance(given, str) or given in choices:
        return given
    return next((each for each in choices if each.casefold() == given.casefold()), given)


def _keys_at(kind: type[BaseModel], where: Where) -> list[str]:
    for step in where:
        if field := kind.model_fields.get(str(step)):
            kind = next(_models_in(field.annotation), kind)
    return [field.alias or name for name, field in kind.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _overlaid(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _overlaid(base.get(key), value) for key, value in over.items()}
    return over
