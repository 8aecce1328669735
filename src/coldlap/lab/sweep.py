"""Turns `--set`, `--method` and `--shape` into the parameters and the load mode of each job."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import get_args

from pydantic import TypeAdapter

from coldlap.core.abilities import LoadMode
from coldlap.core.base import Params, Value
from coldlap.core.errors import InputError, unknown
from coldlap.core.job import Job
from coldlap.core.model import Model
from coldlap.core.request import Request
from coldlap.runners.base import Runner

Shape = tuple[int, ...]
CHOICE = re.compile(r"method|shape(\d{1,4})")
_SHAPE = re.compile(r"[1-9]\d{0,9}([x×][1-9]\d{0,9})*", re.ASCII | re.IGNORECASE)
_MOST_COMBINATIONS = 10_000
LOAD_MODE, CONTEXT = "load_mode", "context_tokens"
Sweep = Mapping[str, Sequence[Value]]
_MAX_THREADS = 256


def require_known(sweep: Sweep, models: Iterable[Model]) -> None:
    valid = {"threads", LOAD_MODE}
    for model in models:
        valid |= {*model.params, *model.lap_params, *[CONTEXT] * model.is_language}
    for name in sweep:
        if name not in valid and not CHOICE.fullmatch(name):
            raise unknown("parameter", name, valid)


def combinations(model: Model, defaults: Params, sweep: Sweep) -> Iterator[Params]:
    """Each combination of the values set for these parameters. Others do not multiply it."""
    sizes = {size for each in model.inputs or () for size in each.shape}
    counts = sizes | (defaults.keys() - model.params.keys())
    axes = [
        dict.fromkeys(
            _allowed(model, name, _like(default, name, value, name in counts))
            for value in sweep.get(name, [default])
        )
        for name, default in defaults.items()
    ]
    return (dict(zip(defaults, values, strict=True)) for values in product(*axes))


def methods_asked(model: Model, request: Request) -> list[str]:
    swept = () if "method" in model.params else request.params.get("method", ())
    return list(dict.fromkeys(map(str, filter(None, [request.method, *swept]))))


def shape_combinations(model: Model, request: Request) -> list[dict[int, Shape]]:
    """Each combination of the shapes asked for, in which inputs that share a size agree on it."""
    asked = {index: list(shapes) for index, shapes in request.shapes.items()}
    for name, values in request.params.items():
        if name not in model.params and (choice := CHOICE.fullmatch(name)) and choice[1]:
            asked.setdefault(int(choice[1]), []).extend(map(str, values))
    lists = {index: list(map(_parsed, texts)) for index, texts in asked.items()}
    found: list[dict[int, Shape]] = [{}]
    for index in lists:
        found = list(islice(_extended(found, index, lists), _MOST_COMBINATIONS + 1))
        if len(found) > _MOST_COMBINATIONS:
            raise InputError(
                f"That is over {_MOST_COMBINATIONS} shapes. Split the sweep into runs."
            )
        if not found:
            raise InputError(
                f"The shapes of input {index} share sizes with those of other inputs, but fit no "
                "combination of them. List the shapes of all inputs in the same order."
            )
    return found


def load_params(request: Request, model: Model, runner: Runner) -> list[Params]:
    """One set of parameters for each mode that was asked for. The default adds no parameter."""
    modes = runner.abilities.load_modes
    asked = dict.fromkeys(_asked(request, model))
    for mode in asked:
        if mode not in get_args(LoadMode):
            raise unknown(LOAD_MODE, mode, get_args(LoadMode))
    default = _default(model, modes)
    return [{} if mode == default else {LOAD_MODE: mode} for mode in asked] or [{}]


def context_params(request: Request, model: Model) -> list[Params]:
    """One set of parameters for each depth of the cache that was asked for. 0 adds no parameter."""
    asked = (
        request.params.get(CONTEXT, ()) if model.is_language and CONTEXT not in model.params else ()
    )
    depths = dict.fromkeys(_count(CONTEXT, str(each).strip(), least=0) for each in asked)
    return [{CONTEXT: depth} if depth else {} for depth in depths] or [{}]


def with_load_mode(job: Job, request: Request, runner: Runner) -> Job:
    """The job with its mode. Once it has a build, only the modes of that build count."""
    model = job.export.model
    modes = runner.load_modes(job.build) if job.build else runner.abilities.load_modes
    if not _asked(request, model):
        return job.but(load_mode=_default(model, modes))
    mode = job.params.get(LOAD_MODE) or _default(model, runner.abilities.load_modes)
    if mode not in modes:
        choices = f"It can load with {' or '.join(modes)}" if modes else "It chooses its own"
        raise InputError(
            f"The {runner.name} runner of the runtime {job.runtime} cannot give "
            f"{LOAD_MODE}={mode} on {job.pool.name}. {choices}. Leave {LOAD_MODE} out, or use "
            "a release on a phone or a board, which has every mode."
        )
    return job.but(load_mode=mode)


def _extended(
    found: list[dict[int, Shape]], index: int, lists: dict[int, list[Shape]]
) -> Iterator[dict[int, Shape]]:
    """Adds to each combination every shape of input `index` that goes with the shapes in it."""
    links = {other: _pairs(lists[other], lists[index]) for other in found[0]}
    for chosen, shape in product(found, dict.fromkeys(lists[index])):
        if all(not pairs or (chosen[other], shape) in pairs for other, pairs in links.items()):
            yield chosen | {index: shape}


def _pairs(first: list[Shape], second: list[Shape]) -> set[tuple[Shape, Shape]]:
    """The shapes of two inputs that go together. It is empty if the inputs are independent.

    Two inputs share a size if a dimension of each varies over the same values.
    """
    mine, theirs = (list(enumerate(zip(*each, strict=False))) for each in (first, second))
    shared = [
        (i, j, one == other)
        for (i, one), (j, other) in product(mine, theirs)
        if len(set(one)) > 1 and set(one) == set(other)
    ]
    if first == second or any(is_in_step for _, _, is_in_step in shared):
        return set(zip(first, second, strict=True))
    return {(a, b) for i, j, _ in shared[:1] for a, b in product(first, second) if a[i] == b[j]}


def _parsed(text: str) -> Shape:
    if not _SHAPE.fullmatch(text.strip()):
        raise InputError(f"{text!r} is not a shape. Write sizes of 1 or more, as in 2x64.")
    return tuple(map(int, re.findall(r"\d+", text)))


def _asked(request: Request, model: Model) -> list[str]:
    is_the_models_own = LOAD_MODE in model.params or LOAD_MODE in model.dynamic
    return [] if is_the_models_own else [str(each) for each in request.params.get(LOAD_MODE, ())]


def _default(model: Model, modes: tuple[LoadMode, ...]) -> LoadMode | None:
    """ExecuTorch's Android library maps a language model."""
    return "mmap" if model.is_language and "mmap" in modes else next(iter(modes), None)


def _allowed(model: Model, name: str, value: Value) -> Value:
    if (sizes := model.dynamic.get(name)) and not sizes.min <= int(value) <= sizes.max:
        raise InputError(
            f"{model.name} takes {name} from {sizes.min} to {sizes.max}, not {value}. "
            "Choose a size in that range, or widen dynamic in its file."
        )
    return value


def _like(default: Value, name: str, value: Value, counts: bool) -> Value:
    """The value in the type of its default, so that 1 and "1" are one series.

    A whole number as the default does not rule out a fraction, unless the parameter counts things.
    """
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    if counts:
        return _count(name, text)
    if isinstance(default, str):
        return text
    with suppress(ValueError, OverflowError):
        if isinstance(default, bool):
            return TypeAdapter(bool).validate_python(text)
        return float(_number(text)) if isinstance(default, float) else _number(text)
    raise InputError(
        f"{name} must be {'true or false' if isinstance(default, bool) else 'a number'}, not "
        f"{text!r}. If it is text, put its default in quotes in the model's file."
    )


def _count(name: str, text: str, least: int = 1) -> int:
    with suppress(ValueError):
        if isinstance(count := _number(text), int) and count >= least:
            if name == "threads" and count > _MAX_THREADS:
                raise InputError(f"threads must be at most {_MAX_THREADS}, not {text}.")
            return count
    raise InputError(f"{name} must be a whole number of {least} or more, not {text!r}.")


def _number(text: str) -> int | float:
    """Reads a finite number, which is an `int` if it is whole. Other text is a `ValueError`."""
    with suppress(ValueError):
        return int(text)
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return int(number) if number.is_integer() else number
