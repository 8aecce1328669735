"""Requests: what an experiment is asked.

Each field is declared once, with its sentence. The command's flag, the flow's parameter and the
form's field all follow from it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from coldlap.core.addresses import without_secrets
from coldlap.core.base import Params, Spec, Value
from coldlap.core.errors import InputError
from coldlap.core.requirement import RequirementText
from coldlap.core.words import seconds_in

Kind = Literal["text", "file", "side", "models", "names", "list", "sweep", "settings"]


@dataclass(frozen=True)
class Option:
    """How a field is typed. A field with none is `--NAME VALUE`, and a line of text in the form."""

    value: str | None = None
    """What stands for its value in the help."""
    flag: str | None = None
    """In place of `--NAME`. An empty one makes it an argument with no flag."""
    kind: Kind = "text"
    """`file`, `side` and `models` may name files, which a browser uploads. `names` are separated
    by commas, a `list` is not, a `sweep` is KEY=A,B, and `settings` are KEY=VALUE."""
    choices: Literal["models", "configs", "pools", "runtimes", "metrics"] | None = None
    """What a form offers for it."""
    carries_code: bool = False
    """If so, only a command on this machine may give it, and no server takes it."""

    @property
    def is_repeated(self) -> bool:
        return self.kind in ("models", "names", "list", "sweep", "settings")

    def read(self, typed: Sequence[str]) -> Any:
        """The value of what was typed, in a command or a form."""
        if self.kind in ("models", "names"):
            names = [name.strip() for text in typed for name in text.split(",")]
            if not all(names):
                raise InputError("A name in the list is empty. Give one, or remove the comma.")
            return names
        if self.kind in ("sweep", "settings"):
            return self._read_settings(typed)
        return list(typed) if self.kind == "list" else typed[-1]

    def _read_settings(self, typed: Sequence[str]) -> dict[str, Any]:
        found: dict[str, list[str]] = {}
        for setting in typed:
            key, _, listed = setting.partition("=")
            values = [value.strip() for value in listed.split(",")]
            if not key.strip() or not all(values):
                raise InputError(f"{setting!r} lacks a name or a value. Write {self.value}.")
            found.setdefault(key.strip(), []).extend(values)
        if self.kind == "sweep":
            return found
        for key, (first, *others) in found.items():
            if others:
                raise InputError(
                    f"{key} takes one value here. To compare two values, write "
                    f"compare A A --set-a {key}={first} --set-b {key}={others[0]}."
                )
        return {key: values[0] for key, values in found.items()}


def is_program(name: str) -> bool:
    return name.lower().endswith((".pte", ".bpte"))


def _share(given: object) -> object:
    """Reads `2%`, `2` and `0.02` as 2 %. Between 0.25 and 1 a bare number could mean either."""
    if not isinstance(given, str):
        return given
    number = _number(given.strip().removesuffix("%"))
    if given.strip().endswith("%") or number >= 1:
        number /= 100
    elif number > 0.25:
        raise ValueError(f"write {given}% or {number:.0%}, whichever you mean")
    if not 0 < number < 1:
        raise ValueError(f"{given!r} is not between 0% and 100%. Write it like 2%")
    return number


def _amount(given: object) -> object:
    is_percent = isinstance(given, str) and given.strip().endswith("%")
    return _number(str(given).strip()[:-1]) / 100 if is_percent else given


def _seconds(given: object) -> object:
    return seconds_in(given) if isinstance(given, str) and math.isnan(_number(given)) else given


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _public(label: object) -> object:
    """A CI job's address of its repository holds a token, which may be longer than a label."""
    return without_secrets(label) if isinstance(label, str) else label


Label = Annotated[
    str, StringConstraints(max_length=200, pattern=r"^[^\x00]*$"), BeforeValidator(_public)
]
Names = Annotated[tuple[str, ...], Field(min_length=1)]
Share = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_share)]
Amount = Annotated[float, Field(ge=0), BeforeValidator(_amount)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(_seconds)]
Sweep = dict[str, Annotated[tuple[Value, ...], Field(min_length=1)]]


class Labels(Spec):
    """What a run is said to measure. They go into its v3 records."""

    repo: Label | None = None
    branch: Label | None = None
    commit: Label | None = None


def with_public_labels(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Drops the labels' secrets before Prefect stores the parameters.

    Any other address stays whole, because a lab's own flow may need its secret.
    """
    return {k: _public(v) if k in Labels.model_fields else v for k, v in parameters.items()}


def without_emptied(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Prefect's form sends an empty list or text for what was filled in and emptied again."""

    def kept(value: Any) -> Any:
        if isinstance(value, list):
            value = [each for each in value if each not in (None, "")]
        elif isinstance(value, dict):
            value = {key: own for key, each in value.items() if (own := kept(each)) is not None}
        return None if value in ([], {}, "") else value

    return {key: kept(value) for key, value in parameters.items()}


class BaseRequest(Spec):
    """None means the default, and an empty list is an error."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    @classmethod
    def options(cls) -> dict[str, Option]:
        """That of each field, with the fields that the class adds first."""
        names = (name for kind in cls.__mro__ for name in vars(kind).get("__annotations__", ()))
        return {
            name: next((each for each in field.metadata if isinstance(each, Option)), Option())
            for name in names
            if (field := cls.model_fields.get(name))
        }

    @property
    def labels(self) -> Labels:
        return Labels(**{key: getattr(self, key, None) for key in Labels.model_fields})

    @property
    def parameters(self) -> dict[str, Any]:
        """The fields that were given, as plain values."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def with_files(self, change: Callable[[str], str]) -> Self:
        """A copy in which `change` has replaced the name of each file."""

        def changed(name: str) -> str:
            return change(name) if is_program(name) else name

        found: dict[str, object] = {}
        for field, option in self.options().items():
            if (value := getattr(self, field)) and option.kind == "file":
                found[field] = change(str(value))
            elif value and option.kind == "models":
                found[field] = list(map(changed, value))
            elif value and option.kind == "side":
                name, at, runtime = (value, "", "") if is_program(value) else value.partition("@")
                found[field] = changed(name) + at + runtime
        return self.but(**found)

    def with_whole_paths(self) -> Self:
        """A copy that means the same in any working folder."""
        return self.with_files(
            lambda name: (
                name if name.startswith("upload:") else str(Path(name).expanduser().absolute())
            )
        )


class Shared(BaseRequest):
    """What every experiment that takes a model may be told."""

    weights: Literal["pretrained", "seeded"] | None = None
    """Trained weights, or random ones from a fixed seed. By default, as the model's file says."""
    tokenizer: Annotated[Path | None, Option("FILE", kind="file")] = None
    """The tokenizer of a .pte file, which makes it a language model."""
    method: Annotated[Label | None, Option("NAME")] = None
    """The method to measure. By default forward, or else each one that takes inputs."""
    inputs: Annotated[Path | None, Option("FILE", kind="file")] = None
    """A .npz, .npy, .safetensors or .pt file of tensors to feed in place of the model's own."""
    data: Annotated[Path | None, Option("PATH", kind="file")] = None
    """Evaluation data on which to score quality: a folder with one file for each sample, or a
    text file for a language model."""
    shapes: Annotated[
        dict[NonNegativeInt, Names], Option("INDEX=2x64,8x64", "--shape", "sweep")
    ] = {}
    """The shapes at which to measure a dynamic input. The first input's index is 0."""


class Labelled(BaseRequest):
    repo: Label | None = None
    """Labels the results with this repository. It builds nothing."""
    branch: Label | None = None
    """Labels the results with this branch. It builds nothing."""
    commit: Label | None = None
    """Labels the results with this commit. It builds nothing."""


class Models(Shared):
    """Models, each in several configs and with several parameters, on several pools."""

    models: Annotated[Names, Option("MODEL", "", "models", "models")]
    """Models of the lab, or .pte files."""
    configs: Annotated[Names | None, Option("NAME", "--config", "names", "configs")] = None
    """How to export the models. By default, the first config that each model lists."""
    pools: Annotated[Names, Option("NAME", "--pool", "names", "pools")] = ("host",)
    """The pools of devices to measure on. The default is host, which is this machine."""
    runtime: Annotated[str | None, Option("NAME", choices="runtimes")] = None
    """The build of ExecuTorch: a release, or a runtime of the lab. By default, the pool's own."""
    ref: str | None = None
    """A branch, commit or pull/NUMBER/head to build, if the runtime follows a repository."""
    params: Annotated[Sweep, Option("KEY=A,B", "--set", "sweep")] = {}
    """The values to measure for a parameter, as in threads=1,2."""
    require: Annotated[tuple[RequirementText, ...], Option("LIMIT", kind="list")] = ()
    """A limit such as 'p90_ms<20' or 'quality>=0.9'. If it is broken, the exit status is 3."""

    @model_validator(mode="before")
    @classmethod
    def _ref_into_runtime(cls, given: dict[str, Any]) -> dict[str, Any]:
        ref = str(given.get("ref") or "").strip()
        runtime = {"runtime": f"{given.get('runtime') or ''}#{ref}"} if ref else {}
        return {key: value for key, value in given.items() if key != "ref"} | runtime


class Request(Models, Labelled):
    """What a benchmark is asked."""

    laps: Annotated[PositiveInt | None, Option("N")] = None
    """Take exactly this many laps, each a fresh process. By default, until it is precise enough."""


class OnOnePool(Shared):
    """Programs that are measured on one device, with one value of each parameter."""

    pool: Annotated[str, Option("NAME", choices="pools")] = "host"
    """The pool of devices to measure on. The default is host, which is this machine."""
    params: Annotated[Params, Option("KEY=VALUE", "--set", "settings")] = {}
    """The value of a parameter, as in threads=2."""


class Sides(OnOnePool):
    a: Annotated[str, Option("A", "", "side")]
    """MODEL[:CONFIG][@RUNTIME], or a .pte file."""
    b: Annotated[str | None, Option("B", "", "side")] = None
    """A second side, written like A."""
    params_a: Annotated[Params, Option("KEY=VALUE", "--set-a", "settings")] = {}
    """The value of a parameter for side A alone."""
    params_b: Annotated[Params, Option("KEY=VALUE", "--set-b", "settings")] = {}
    """The value of a parameter for side B alone."""
