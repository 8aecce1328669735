"""A config: how a model is exported, as its file in the lab describes it."""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from coldlap.core.base import Name, Spec
from coldlap.core.pool import Platform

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


class Config(Spec):
    name: Name
    """What commands call it. The default is the file's name."""
    description: str = ""
    """A line for `coldlap models`."""
    recipe: str | None = None
    """`xnnpack`, `vulkan`, `coreml`, `language` or a plugin's. Give this or `function`."""
    function: Function | None = None
    """Your own function that lowers the model."""
    settings: dict[str, Any] = {}
    """The keyword arguments of the recipe or function."""
    files: tuple[Path, ...] = ()
    """What the function reads. They go into the cache key."""
    backend: str | None = None
    """The back end that must take some of the operators, and that a runtime must have."""
    operators: tuple[str, ...] = ()
    """The operators that a runtime must have besides ExecuTorch's standard and quantized ones."""
    platforms: tuple[Platform, ...] | None = Field(None, min_length=1)
    """Pools of other platforms are skipped."""
    toolchain: str | None = None
    """A Python package without which it is skipped. Its version goes into the cache key."""
    min_sqnr_db: float = 6
    """A program that agrees less with the eager model fails its check. It only finds faults."""

    @model_validator(mode="after")
    def _one_way_to_export(self) -> Self:
        if bool(self.recipe) == bool(self.function):
            raise ValueError(
                "give either a recipe, as in 'recipe: xnnpack', or a function, as in "
                "'function: configs/mine.py:lower'"
            )
        return self

    @property
    def is_language(self) -> bool:
        return self.recipe == "language"

    @property
    def is_prequantized(self) -> bool:
        """Whether it reads a checkpoint that was quantized for it, and for no other config."""
        return "base.preq_mode" in self.settings

    @property
    def reads(self) -> list[Path]:
        """The files and folders on this machine that an export with it reads."""
        return [*([self.function.file] if self.function else []), *self.files]
