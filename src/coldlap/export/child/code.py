"""Loads the functions that a lab's files name."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from coldlap.system.serving import RefusalError

Function = Callable[..., Any]


def load_function(file: str, name: str, key: str) -> Function:
    """`key` is where the lab's file names it, as in `source.function`."""
    function: Function | None = getattr(_module_in(file), name, None)
    if not callable(function):
        raise RefusalError(f"{file} has no function {name!r}. Correct {key}.")
    return function


def accepted_by(function: Function, offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the arguments that the function names."""
    named = inspect.signature(function).parameters
    return {key: value for key, value in offered.items() if key in named}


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
