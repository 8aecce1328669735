"""A function of the user's, which a lab's file names as `models/mine.py:build`."""

import re
from pathlib import Path
from typing import Any

from pydantic import model_validator

from coldlap.core.base import Spec

_REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")


class Function(Spec):
    file: Path
    name: str

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if not (found := _REFERENCE.fullmatch(given)):
            raise ValueError(f"{given!r} names no function. Write it like models/mine.py:name")
        return found.groupdict()


def function_if_named(given: Any) -> Any:
    """For a key that takes a function or something else, such as a folder."""
    names_function = isinstance(given, dict) or (
        isinstance(given, str) and re.search(r"\.py(:|$)", given)
    )
    return Function.model_validate(given) if names_function else given
