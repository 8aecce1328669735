"""The form of any experiment. Its inputs follow from the request, and are read back into one."""

import filecmp
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import ValidationError

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.metric import METRICS
from coldlap.core.request import BaseRequest, Option
from coldlap.core.requirement import QUALITY
from coldlap.experiments.frame import AnyExperiment
from coldlap.lab.entries import explain
from coldlap.lab.lab import Lab
from coldlap.store import uploads
from coldlap.web.quote import Quote, quote
from coldlap.web.site import Site

Values = dict[str, list[str]]
"""What a form holds, by the name of each input. An empty one is left out."""

_NO_PROGRAM = "Choose a model or upload a program."
_WORDS = {"params": "parameters", "require": "requirements", "a": "A", "b": "B", "s": "(seconds)"}
_GROUPS = {"models": "What", "configs": "What", "pools": "Where", "runtimes": "Where"}
_SAME = {"models": "a", "program": "a_program", "pools": "pool", "runtime": "a_runtime"}
_PLANNED_FIRST = ("models", "configs", "pools", "runtimes", None)


class Input(NamedTuple):
    name: str
    field: str
    """The request's field. A side has several inputs."""
    group: str
    label: str
    hint: str = ""
    widget: Literal["text", "select", "boxes", "file", "program"] = "text"
    offers: Sequence[str] = ()
    example: str = ""
    usual: Sequence[str] = ()
    """What is chosen in a new form."""
    if_missing: str = ""
    """What to say if it is left empty. An optional one has nothing."""
    about: str | None = None
    """Which of the lab's things it names."""

    @property
    def takes_files(self) -> bool:
        return self.widget in ("file", "program")


class Form:
    def __init__(self, site: Site, experiment: AnyExperiment, values: Values) -> None:
        self.site, self.lab, self.experiment, self.values = site, site.lab, experiment, values
        self._kind: type[BaseRequest] = experiment.request
        self._options = self._kind.options()
        self._sides = [key for key in self._kind.model_fields if self._options[key].kind == "side"]
        fields = dict.fromkeys([*self._sides, *self._options])
        inputs = (each for field in fields for each in self._inputs_of(field))
        self.inputs = sorted(inputs, key=lambda each: _PLANNED_FIRST.index(each.about))
        """In the order in which they are blamed for a refusal."""

    def check(self) -> tuple[Quote | None, dict[str, str]]:
        """Returns the quote, or else the error of each input. One of the whole form is under ""."""
        errors: dict[str, str] = {}
        names = [each.name for each in self.inputs if each.name in self.values]
        while isinstance(found := self._attempt(names), str):
            # The input at fault is the first with which this very refusal appears.
            ends = (end for end in range(len(names)) if self._attempt(names[:end]) == found)
            if not (end := next(ends, len(names))):
                return None, errors or {"": found}
            errors[names.pop(end - 1)] = found
        told = {*self._read(names), *(each.field for each in self.inputs if each.name in errors)}
        missing = (each for each in self.inputs if each.if_missing and each.field not in told)
        errors |= {each.name: each.if_missing for each in missing}
        return None if errors else found, errors

    def worded(self, message: str) -> str:
        """A command's message, with the names of this form's fields in place of its flags."""
        labels = {
            self._options[each.field].flag or f"--{each.field.replace('_', '-')}": each.label
            for each in self.inputs
            if each.name == each.field
        }
        message = re.sub(r" To compare two values, write .*", " Give each side its own.", message)

        def named(found: re.Match[str]) -> str:
            if not found[1]:
                return found[0]
            return f"“{labels.get(found[1]) or found[1][2:].replace('-', ' ').capitalize()}”"

        return re.sub(r"`[^`]*`|(?<!\w)(--[a-z][a-z-]*)", named, message)

    def values_for(self, other: "Form") -> Values:
        """What this form holds, under the names that another experiment's form gives it."""
        values, names = dict(self.values), {each.name for each in other.inputs}
        for many, one in _SAME.items():
            if many in names and one in values:
                values[many] = [
                    each.partition(":")[0] if one == "a" else each for each in values.pop(one)
                ]
            elif one in names and many in values:
                values[one] = values.pop(many)[: None if many == "program" else 1]
        return values

    def _inputs_of(self, field: str) -> Iterator[Input]:
        option, declared = self._options[field], self._kind.model_fields[field]
        types = (declared.annotation, *get_args(declared.annotation))
        # A browser may send no code, and may name no file of the server.
        if option.carries_code or (Path in types and option.kind != "file"):
            return
        label = " ".join(_WORDS.get(word, word) for word in field.split("_"))
        offers = [
            value for each in types if get_origin(each) is Literal for value in get_args(each)
        ]
        offers = ["true", "false"] if bool in types else offers or _offers(self.lab, option.choices)
        group = _GROUPS.get(option.choices or "", "What" if declared.is_required() else "How")
        plain = Input(field, field, group, label[0].upper() + label[1:], declared.description or "")
        plain = plain._replace(
            offers=list(map(str, offers)),
            example=option.value or "",
            if_missing="Fill this in." * declared.is_required(),
            about=option.choices if option.choices in _GROUPS else None,
        )
        if option.kind == "side":
            yield from self._inputs_of_side(plain)
        elif option.kind == "models":
            plain = plain._replace(group="What", about="models", offers=list(self.lab.models))
            yield plain._replace(widget="boxes", if_missing=plain.if_missing and _NO_PROGRAM)
            yield _upload_beside(plain)
        elif option.kind == "file":
            yield plain._replace(widget="file")
        elif not offers or option.choices == "runtimes":  # Any release is a runtime too.
            yield plain
        elif not option.is_repeated:
            usual = [declared.default] if isinstance(declared.default, str) else []
            yield plain._replace(widget="select", usual=usual)
        elif declared.is_required() or declared.default:
            # With every box cleared, the default would be measured although it is not ticked.
            usual = [] if declared.is_required() else list(map(str, declared.default))
            yield plain._replace(widget="boxes", usual=usual, if_missing="Choose at least one.")
        else:
            yield plain._replace(widget="boxes")

    def _inputs_of_side(self, plain: Input) -> Iterator[Input]:
        field, models = plain.field, self.lab.models.items()
        group = f"Side {plain.label}" if self._sides[1:] else "What"
        missing = f"Give side {plain.label} a model, a program, a runtime or a ref of its own."
        side = Input(field, field, group, "Model and config", widget="select", about="models")
        yield side._replace(
            offers=[f"{name}:{each}" for name, m in models for each in self.lab.configs.of(m)],
            if_missing=plain.if_missing and (missing if self._sides.index(field) else _NO_PROGRAM),
        )
        yield _upload_beside(side)
        runtime = Input(f"{field}_runtime", field, group, "Runtime", about="runtimes")
        hint = "A runtime of the lab, or a release such as 1.6.0. By default, the pool's own."
        yield runtime._replace(hint=hint, offers=list(self.lab.runtimes))
        hint = "A branch, pull/123/head or a commit, if the runtime follows a repository."
        yield runtime._replace(name=f"{field}_ref", label="Ref", hint=hint)

    def _attempt(self, names: Sequence[str]) -> Quote | str | None:
        """Plans these inputs alone. Returns a refusal as text, and None if something is missing."""
        try:
            given = self._read(names)
            required = {key for key, each in self._kind.model_fields.items() if each.is_required()}
            if self._sides and (first := given.get(self._sides[0])):
                # The first side stands in for a missing one, so that the rest can be checked.
                given = dict.fromkeys(required.intersection(self._sides), first) | given
            if required - given.keys():
                return None
            return quote(self.site, self.experiment, self._kind(**given))
        except ValidationError as failure:
            return explain(failure.errors()[0], self._kind)
        except ColdlapError as error:
            return re.sub(r"(\S*/uploads/|upload:)[0-9a-f]{64}/", "", str(error))

    def _read(self, names: Sequence[str]) -> dict[str, Any]:
        """The values that these inputs give to the request's fields."""
        given: dict[str, Any] = {}
        for each in (each for each in self.inputs if each.name in names):
            option, typed = self._options[each.field], self._checked(each)
            if each.widget == "program":
                typed, tokenizer = typed[:1], typed[1:]
                if tokenizer:
                    self._add_file(given, "tokenizer", tokenizer[0])
            if option.kind == "models":
                given[each.field] = [*given.get(each.field, ()), *typed]
            elif option.kind == "file":
                self._add_file(given, each.field, typed[0])
            elif option.kind != "side":
                given[each.field] = option.read(_words(option, typed))
            elif each.about == "models":
                if each.field in given:
                    raise InputError("This side has both a model and a file. Keep one of them.")
                given[each.field] = typed[0]
        return given | dict(self._sides_with_runtimes(given, names))

    def _checked(self, each: Input) -> list[str]:
        """What was typed. It may name the lab's models and uploads, but no file of the server."""
        typed = self.values[each.name]
        if each.takes_files:
            if not all(map(uploads.is_upload, typed)):
                raise InputError("This is not an upload. Choose the file again.")
            return typed
        for text in typed if each.about == "models" else ():
            self.lab.model(re.split("[:@]", text)[0])
        if any(re.search(r"(?i)\.b?pte\b", text) for text in typed):
            raise InputError("A file of the server cannot be named here. Upload the program.")
        return typed

    def _add_file(self, given: dict[str, Any], field: str, upload: str) -> None:
        home, earlier = self.site.home, given.setdefault(field, upload)
        paths = uploads.local(home, earlier), uploads.local(home, upload)
        if earlier != upload and not filecmp.cmp(*paths, shallow=False):
            raise InputError(f"Another {field} was uploaded already. Keep one of them.")

    def _sides_with_runtimes(
        self, programs: dict[str, Any], names: Sequence[str]
    ) -> Iterator[tuple[str, str]]:
        """A side with a runtime or a ref takes from the first side what else it lacks."""

        def typed(name: str) -> str:
            return self.values[name][0] if name in names else ""

        for side in self._sides:
            first, runtime = self._sides[0], typed(f"{side}_runtime")
            if ref := typed(f"{side}_ref"):
                runtime = f"{runtime or typed(f'{first}_runtime')}#{ref}"
            if runtime and (program := programs.get(side) or programs.get(first)):
                yield side, f"{program}@{runtime}"


def _offers(lab: Lab, choices: str | None) -> list[str]:
    if choices == "configs":
        return list(
            dict.fromkeys(c for model in lab.models.values() for c in lab.configs.of(model))
        )
    if choices == "metrics":
        return [*METRICS, QUALITY]
    return list(getattr(lab, choices)) if choices else []


def _upload_beside(models: Input) -> Input:
    name = "program" if models.name == "models" else f"{models.name}_program"
    hint = "One .pte, with its .ptd weights and tokenizer if it has them."
    upload = Input(name, models.field, models.group, "Or upload a program", hint, "program")
    return upload._replace(about="models")


def _words(option: Option, typed: list[str]) -> list[str]:
    """Splits a line into the arguments that a command would get, as in `threads = 1, 2 big=no`."""
    if not option.is_repeated:
        return typed
    line = re.sub(r"\s*([<>=≤≥]+)\s*", r"\1", " ".join(typed))
    if option.kind == "list":
        return re.split(r"[,;\s]+(?=\w+[<>≤≥])", line)
    return re.sub(r"\s*,\s*", ",", line).split()
