"""Where a job's method and values come from: a user's file, or a model's."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from coldlap.core.base import Params
from coldlap.core.errors import InputError, unknown
from coldlap.core.inputs import GivenFile
from coldlap.core.model import Model
from coldlap.inputs import kept
from coldlap.inputs.files import Arrays, read_arrays, require_readable
from coldlap.inputs.fitting import fitted
from coldlap.inputs.generated import declared
from coldlap.runners.layout import Method, Slot, main_method
from coldlap.runners.values import Value
from coldlap.store.home import Home


def method_named(methods: dict[str, Method], name: str | None) -> Method:
    if name and name not in methods:
        raise unknown("method", name, methods)
    return methods[name] if name else main_method(methods)


def kept_file(home: Home, path: Path, *, share: bool) -> GivenFile:
    """Every job of a run then gets the same bytes, on whichever machine and however late."""
    require_readable(path)
    try:
        return GivenFile(path=path, sha256=kept.keep(home, path.read_bytes(), share=share).name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def given_inputs(
    home: Home, file: GivenFile, method: Method, names: Sequence[str] = ()
) -> list[Value]:
    """`names` are the model's names for its inputs, where they are known."""
    return fitted(arrays_in(home, file), method, names, str(file.path))


@lru_cache(maxsize=1)
def arrays_in(home: Home, file: GivenFile) -> Arrays:
    if not (copy := kept.find(home, file.sha256)):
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
