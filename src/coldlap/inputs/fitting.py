"""Finds a job's method and values, and holds them against what the method takes."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from coldlap.core.base import Params
from coldlap.core.errors import InputError, unknown
from coldlap.core.inputs import GivenFile, InputType, shape_text
from coldlap.core.model import Model
from coldlap.core.words import counted
from coldlap.inputs.arrays import declared, has_numbers, is_float, numbers_of, tensor_of
from coldlap.inputs.files import Arrays, find, keep, read_arrays, require_readable
from coldlap.runners.layout import Method, Slot, main_method
from coldlap.runners.values import DTYPES, Tensor, Value
from coldlap.store.home import Home

_NUMBERED = re.compile(r"(.*?)(\d{1,9})")
_ONLY_A_PLACE = re.compile(r"((arr|args?|in|inputs?)_?)?\d+")


def method_named(methods: dict[str, Method], name: str | None) -> Method:
    if name and name not in methods:
        raise unknown("method", name, methods)
    return methods[name] if name else main_method(methods)


def kept_file(home: Home, path: Path, *, share: bool) -> GivenFile:
    """Keeps a copy of a user's file, so that every job of a run gets the same bytes."""
    require_readable(path)
    try:
        return GivenFile(path=path, sha256=keep(home, path.read_bytes(), share=share).name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def given_inputs(
    home: Home, file: GivenFile, method: Method, names: Sequence[str] = ()
) -> list[Value]:
    """The values in a user's file. `names` are the model's names for its inputs, if known."""
    return fitted(arrays_in(home, file), method, names, str(file.path))


@lru_cache(maxsize=1)
def arrays_in(home: Home, file: GivenFile) -> Arrays:
    if not (copy := find(home, file.sha256)):
        raise InputError(
            f"This machine has no intact copy of {file.path}. Start the run again, with "
            "COLDLAP_PROGRAMS_URL set on every machine so that inputs are shared as programs are."
        )
    return read_arrays(copy, file.path)


def declared_slots(model: Model, params: Params) -> list[Slot]:
    """The inputs in a model's file, with dynamic sizes at their bounds."""
    sizes = model.params | params | {name: each.max for name, each in model.dynamic.items()}
    return [
        Slot(
            each.dtype,
            tuple(int(sizes[size] if isinstance(size, str) else size) for size in each.shape),
            dynamic=bool(model.dynamic.keys() & each.shape),
        )
        for each in model.inputs or ()
    ]


def declared_inputs(model: Model, params: Params, method: Method) -> list[Value]:
    pairs = zip(model.inputs or (), declared_slots(model, params), strict=True)
    arrays: dict[str, Value] = {
        str(index): declared(slot.dtype, slot.shape, each.high, seed=index)
        for index, (each, slot) in enumerate(pairs)
    }
    return fitted(Arrays(arrays), method, (), f"The file of {model.name}")


def type_of(slot: Slot, value: Value = None) -> InputType:
    shape = value.shape if isinstance(value, Tensor) else slot.shape
    return InputType(shape=shape, dtype=slot.dtype)


def require_shapes(method: Method, shapes: Mapping[int, Sequence[int]]) -> None:
    for index, shape in shapes.items():
        slot = method.inputs[index] if index < len(method.inputs) else None
        if slot and slot.dtype in DTYPES and _has_room(slot, shape):
            continue
        mend = "Choose a shape within that" if slot and slot.dynamic else "Leave it as it is"
        raise InputError(
            f"Input {index} cannot have the shape {shape_text(tuple(shape))}: {_takes(method)}. "
            + (f"{mend}, or export it for this shape." if slot else "Inputs count from 0.")
        )


def fitted(arrays: Arrays, method: Method, names: Sequence[str], source: str) -> list[Value]:
    """One value for each input. The arrays may leave out the inputs that are no tensors."""
    slots = method.inputs
    names = names if len(names) == len(slots) else names_of_inputs(method)
    given = _placed(arrays, method, names, source)
    values = []
    for index, slot in enumerate(slots):
        try:
            value = _converted(given[index], slot) if index in given else slot.number
        except OverflowError as error:
            raise InputError(
                f"{source} has the number {error} in input {index}, which the program's "
                f"{slot.dtype} cannot hold. Scale the input, or export for a wider type."
            ) from None
        if not _fits(value, slot):
            raise InputError(
                f"{source} has {_value_in_words(value)} for input {index}, and "
                f"{_takes(method)}. Give it {_in_words(slot)}."
            )
        values.append(value)
    return values


def _takes(method: Method) -> str:
    """What a method takes, as in "forward takes float32 up to 4096x64, none"."""
    return f"{method.name} takes {', '.join(map(_in_words, method.inputs)) or 'no inputs'}"


def _placed(arrays: Arrays, method: Method, names: Sequence[str], source: str) -> dict[int, Value]:
    """The array for each input, by the index of the input."""
    found, slots = arrays.by_name, method.inputs
    places = [at for at, s in enumerate(slots) if s.dtype in DTYPES or len(found) == len(slots)]
    if len(found) != len(places):
        raise InputError(
            f"{source} has {counted(len(found), 'array')}, and {_takes(method)}. "
            "Give one array for each input."
        )
    placed = {names.index(name): name for name in found if names.count(name) == 1}
    others = [name for name in found if name not in placed.values()]
    free = [at for at in places if at not in placed]
    # Where the inputs have names, another name is more likely a slip than a wish to go by order.
    by_name = len(found) > 1 and all(names[at] for at in free)
    order = _in_order(arrays, others, [slots[at] for at in free], len(slots), by_name=by_name)
    if order is None:
        wanted = f"{', '.join(names[at] for at in places)}, or " if by_name else ""
        raise InputError(
            f"Cannot tell which input each array of {source} is for ({', '.join(found)}). "
            f"Name them {wanted}{', '.join(map(str, range(len(found))))}."
        )
    return {at: found[name] for at, name in (*placed.items(), *zip(free, order, strict=False))}


def _in_order(
    arrays: Arrays, names: list[str], slots: Sequence[Slot], inputs: int, *, by_name: bool
) -> list[str] | None:
    """The arrays of these names in the order of their slots, or None if that is in doubt."""
    numbered = {name: match for name in names if (match := _NUMBERED.fullmatch(name))}
    is_series = len(numbered) == len(names) and len({m[1] for m in numbered.values()}) <= 1
    by_number = sorted(numbered, key=lambda name: int(numbered[name][2]))
    # The numbers of x0 and x1 may be places among the inputs. Those of stride8 and p4 are not.
    counts = is_series and all(int(match[2]) <= inputs for match in numbered.values())
    if counts and all(map(_ONLY_A_PLACE.fullmatch, names)):
        return by_number
    if by_name and not (is_series and len(names) == len(arrays.by_name)):
        return None
    # A file with no order is also told by its exact types.
    for suits in [_may_fit] if arrays.ordered else [_may_fit, _fits]:
        fits = [[name for name in names if suits(arrays.by_name[name], slot)] for slot in slots]
        if sorted(fits) == [[name] for name in sorted(names)]:
            return [name for (name,) in fits]
    if arrays.ordered or len(names) == 1:
        return None if counts and by_number != names else names
    return by_number if counts else None


def names_of_inputs(method: Method) -> list[str]:
    """The name of each input. Only keyword arguments and entries of a dict have one."""

    def leaves(node: Any, name: str) -> Iterator[str]:
        if not node["type"]:
            yield name
        children = node["children_spec"]
        keys = json.loads(node["context"]) if node["type"] == "builtins.dict" else None
        for child, key in zip(children, keys or [""] * len(children), strict=True):
            yield from leaves(child, str(key))

    try:
        names = list(leaves(json.loads(method.input_tree)[1], ""))
    except (ValueError, LookupError, TypeError):
        names = []
    return names if len(names) == len(method.inputs) else [""] * len(method.inputs)


def _converted(value: Value, slot: Slot) -> Value:
    """Converts a value to the slot's width, since NumPy makes float64 and int64 by default.

    Raises `OverflowError` with the first number that the slot's type cannot hold.
    """
    if not isinstance(value, Tensor) or value.dtype == slot.dtype or not has_numbers(value.dtype):
        return value
    numbers = numbers_of(value).reshape(value.shape)
    if slot.number is not None:
        return slot.number if not value.shape and numbers.item() == slot.number else value
    if not _may_fit(value, slot):
        return value
    with np.errstate(over="ignore"):
        made = tensor_of(numbers, slot.dtype)
    before, after = numbers.ravel(), numbers_of(made)
    lost = np.isfinite(before) != np.isfinite(after) if is_float(slot.dtype) else before != after
    if lost.any():
        raise OverflowError(before[lost][0])
    return made


def _may_fit(value: Value, slot: Slot) -> bool:
    """Whether it fits once it is converted to the slot's width."""
    if isinstance(value, Tensor) and has_numbers(value.dtype) and has_numbers(slot.dtype):
        kinds = {("complex" in each, is_float(each)) for each in (value.dtype, slot.dtype)}
        return len(kinds) == 1 and _has_room(slot, value.shape)
    return _fits(value, slot)


def _fits(value: Value, slot: Slot) -> bool:
    if isinstance(value, Tensor):
        return value.dtype == slot.dtype and _has_room(slot, value.shape)
    return slot.dtype not in DTYPES and (type(value), value) == (type(slot.number), slot.number)


def _has_room(slot: Slot, shape: Sequence[int]) -> bool:
    if not slot.dynamic or len(shape) != len(slot.shape):
        return tuple(shape) == slot.shape
    return all(size <= bound for size, bound in zip(shape, slot.shape, strict=True))


def _in_words(slot: Slot) -> str:
    if slot.number is not None:
        return f"the number {slot.number}"
    return f"{slot.dtype} {'up to ' * slot.dynamic}{shape_text(slot.shape)}".strip()


def _value_in_words(value: Value) -> str:
    return _in_words(Slot(value.dtype, value.shape)) if isinstance(value, Tensor) else str(value)
