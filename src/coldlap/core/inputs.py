"""Inputs: what a lap feeds a method, and what holding its outputs against the host's found."""

from pathlib import Path
from typing import Literal

from coldlap.core.base import Record

Origin = Literal["model", "file", "bundle", "generated", "runner"]
"""The model's own; the file of `--inputs`; a bundled program's; made up by coldlap to suit the
program; or made up by a runner that takes none."""


class InputType(Record):
    shape: tuple[int, ...]
    dtype: str
    """A tensor's type, or `none`, `int`, `float` or `boolean` for what is not a tensor."""

    def __str__(self) -> str:
        return shape_text(self.shape) or self.dtype


class Inputs(Record):
    path: Path
    """A file of values, named by its hash."""
    sha256: str
    types: tuple[InputType, ...]
    origin: Origin


class GivenFile(Record):
    """The file of `--inputs`. The hash finds its copy on a machine that lacks the path."""

    path: Path
    sha256: str


class Feed(Record):
    """What a job was asked to run and feed. What is left out is the program's own."""

    method: str | None = None
    file: GivenFile | None = None
    shapes: dict[int, tuple[int, ...]] = {}
    """By the index of the input."""


class Expected(Record):
    """What a job's outputs are held against."""

    outputs: bytes | None = None
    """A file of values. None if there is nothing to hold them against."""
    source: str = "the host's"
    least_db: float = 0
    unchecked: str | None = None


class OutputCheck(Record):
    sqnr_db: float | None = None
    """For the output that agrees least. None if they were not compared."""
    unchecked: str | None = None
    """Why they were not, where a reader would expect it."""


def shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))
