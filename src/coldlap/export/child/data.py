"""Loads the functions that a lab's files name, and the samples of a model's data."""

import hashlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from coldlap.export.child.signature import Inputs, Signature
from coldlap.inputs.arrays import MAX_BYTES, unpacked_bytes
from coldlap.runners.child.values import holds_more_than
from coldlap.system.serving import RefusalError

Function = Callable[..., Any]
MAX_SAMPLES = 10_000

_SUFFIXES = (".npz", ".npy", ".safetensors", ".pt")
_NOT_SAMPLES = (".md", ".txt", ".db", ".ini")
"""Notes, and what Windows leaves in a folder."""

_LABELS = ("label", "labels")
_NUMBERED = re.compile(r"(?:arr|arg|input)?s?_?(\d+)")


class Sample(NamedTuple):
    inputs: Inputs
    label: Any
    origin: str
    """Where a user finds it, for messages."""
    name: str
    """Its file within the folder, or its number."""


class _Unordered(dict[str, Any]):
    """The arrays of a file that does not keep the order in which they were saved."""


def load_function(file: str, name: str, key: str) -> Function:
    """Loads a function, which a lab's file names under `key`, such as `source.function`."""
    function: Function | None = getattr(_module_in(file), name, None)
    if not callable(function):
        raise RefusalError(f"{file} has no function {name!r}. Correct {key}.")
    return function


def accepted_by(function: Function, offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the arguments that the function names."""
    named = inspect.signature(function).parameters
    return {key: value for key, value in offered.items() if key in named}


def samples_of(order: dict[str, Any], kind: str, signature: Signature) -> Iterator[Sample]:
    """The model's `calibration` or `evaluation` samples, if it has any."""
    if not (source := order["model"]["data"][kind]):
        return
    key, count = f"data.{kind}", 0
    is_function = isinstance(source, dict)
    items = _from_function(source, key, signature.sizes) if is_function else _from_folder(source)
    orders: dict[frozenset[str], list[str]] = {}
    for count, (origin, item) in enumerate(items, 1):
        if count > MAX_SAMPLES:
            raise RefusalError(f"{key} has over {MAX_SAMPLES} samples. Give it a part of them.")
        parts = _split(item, signature, origin, orders)
        inputs, label = tree_map_only(numpy.ndarray, lambda a: torch.from_numpy(a.copy()), parts)
        name = f"sample {count}" if is_function else str(Path(origin).relative_to(source))
        yield Sample(signature.checked(inputs, origin), label, origin, name)
    if not count:
        raise RefusalError(f"{key} has no samples. Correct it in the model's file.")


def fingerprint(values: Any) -> str:
    found = hashlib.sha256()
    for value in tree_leaves(values):
        if torch.is_tensor(value):
            found.update(f"{value.dtype}{value.shape}".encode())
            found.update(value.detach().flatten().contiguous().view(torch.uint8).numpy())
        else:
            found.update(repr(value).encode())
    return found.hexdigest()


@cache
def _module_in(file: str) -> ModuleType:
    # Last, so that a file named like a package does not hide it.
    sys.path.append(str(Path(file).parent))
    name = f"coldlap_lab_{_module_in.cache_info().misses}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _from_function(
    source: dict[str, str], key: str, params: Mapping[str, Any]
) -> Iterator[tuple[str, Any]]:
    function = load_function(source["file"], source["name"], key)
    # A function that shuffles or crops at random then gives every config the same samples.
    numpy.random.seed(seed := int(key == "data.evaluation"))
    torch.manual_seed(seed)
    items = function(**accepted_by(function, params))
    if isinstance(items, torch.utils.data.Dataset) and not isinstance(items, Iterable):
        items = map(items.__getitem__, range(len(items)))
    if not isinstance(items, Iterable) or isinstance(items, str | Mapping):
        raise RefusalError(
            f"{source['name']} in {source['file']} returned {type(items).__name__}. "
            "Return a list of samples, or yield them."
        )
    for number, item in enumerate(items, 1):
        yield f"Sample {number} of {key}", item


def _from_folder(folder: str) -> Iterator[tuple[str, Any]]:
    if not Path(folder).is_dir():
        raise RefusalError(
            f"{folder} is not a folder. Give a folder with one file for each sample."
        )
    root = Path(folder).resolve()
    for path in _files_in(Path(folder), {root, *root.parents}):
        if path.suffix.lower() in _NOT_SAMPLES:
            continue
        if path.suffix.lower() not in _SUFFIXES:
            raise RefusalError(
                f"{path} is not one of {', '.join(_SUFFIXES)}. Move it out of the folder, or "
                "give a function that reads such files and yields the model's inputs."
            )
        yield str(path), _read(path)


def _files_in(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Lists files, also behind links. A folder in `seen` is not entered again, so a loop ends."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__")):
            continue
        if not path.is_dir():
            yield path
        elif (real := path.resolve()) not in seen:
            seen.add(real)
            yield from _files_in(path, seen)


def _read(path: Path) -> Any:
    try:
        is_too_large = unpacked_bytes(path) > MAX_BYTES
        is_too_large = is_too_large or holds_more_than(MAX_BYTES, sample := _load(path))
    except ModuleNotFoundError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise RefusalError(
            f"Cannot read {path}: {cause}. Save the sample again, as plain arrays or tensors."
        ) from error
    if is_too_large:
        raise RefusalError(f"{path} holds over 1 GiB. Give each file one sample.")
    return sample


def _split(
    item: Any, signature: Signature, origin: str, orders: dict[frozenset[str], list[str]]
) -> tuple[Inputs, Any]:
    """A sample's inputs, and its label if it has one."""
    if isinstance(item, Mapping):
        named = {name: value for name, value in item.items() if name not in _LABELS}
        label = item.get("label", item.get("labels"))
        if by_name := signature.in_order(named, origin):
            return by_name, label
        names = _order_of(list(named), isinstance(item, _Unordered))
        # `orders` has the order in which earlier samples gave the same names.
        if names is None or orders.setdefault(frozenset(names), names) != names:
            raise RefusalError(
                f"{origin} does not say which input each of {', '.join(map(str, named))} is for. "
                "Name them like the model's arguments, or 0, 1 and so on."
            )
        inputs, last = _split([named[name] for name in names], signature, origin, orders)
        return inputs, last if label is None else label
    if not isinstance(item, tuple | list):
        return (item,), None
    if len(item) == 2 and isinstance(item[0], tuple | Mapping) and not signature.is_nested:
        return _split(item[0], signature, origin, orders)[0], item[1]
    if signature.count is not None and len(item) == signature.count + 1:
        return tuple(item[:-1]), item[-1]
    return tuple(item), None


def _order_of(names: list[str], is_unordered: bool) -> list[str] | None:
    """The order of values that are not named like the model's arguments, if it can be known.

    Numbered ones come first, since `numpy.savez` stores the arrays that it numbers last.
    """
    numbers = {name: int(found[1]) for name in names if (found := _NUMBERED.fullmatch(str(name)))}
    others = [name for name in names if name not in numbers]
    if is_unordered and len(others) > 1:
        return None
    return [*sorted(numbers, key=numbers.__getitem__), *others]


def _load(path: Path) -> Any:
    """Reads a file without running code that is in it."""
    match path.suffix.lower():
        case ".npz":
            return dict(numpy.load(path))
        case ".npy":
            return numpy.load(path)
        case ".safetensors":
            # ExecuTorch does not need it, so another release's environment may lack it.
            from safetensors.torch import load_file

            return _Unordered(load_file(path))
    return torch.load(path, map_location="cpu", weights_only=True)
