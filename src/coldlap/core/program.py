"""A program: an exported `.pte`, its companions, and what checking it found."""

from pathlib import Path
from typing import Literal

from coldlap.core.base import Record

Weights = Literal["pretrained", "seeded", "unknown"]


class Check(Record):
    """What was learnt about a program before any device was booked."""

    loads: bool | None = None
    sqnr_db: float | None = None
    """How well its output agrees with the eager model's."""
    delegated_share: float | None = None
    """The share of its operators that a backend took."""
    backends: tuple[str, ...] = ()
    text: str | None = None
    """What a language model wrote when it was tried."""
    unchecked: tuple[str, ...] = ()
    """Each check that could not run, with the reason."""


class Program(Record):
    path: Path
    sha256: str
    bytes: int
    weights: Weights
    cached: bool = False
    key: str = ""
    """The hash of all that went into it, under which the cache keeps it."""
    model: str = ""
    config: str = ""
    tokenizer: Path | None = None
    """Set for a language model, and only for one."""
    tokenizer_sha256: str | None = None
    check: Check = Check()
    versions: dict[str, str] = {}
    export_s: float | None = None
    export_peak_mb: float | None = None
