"""What `doctor` reports."""

from typing import Literal

from pydantic import Field

from coldlap.core.base import Record


class Finding(Record):
    subject: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    """For a warning or a problem, it ends with the next step."""
    assumption: str | None = None
    """What coldlap takes for granted about real hardware, where this finding has tried that."""
    held: bool | None = None
    """None if there is no assumption, or it could not be settled."""
    raw: str = Field("", exclude=True, repr=False)
    """What the device wrote, for the archive."""


def assumption(
    subject: str, claim: str, held: bool | None, detail: str, raw: str = "", *, needed: bool = False
) -> Finding:
    """`claim` is a sentence. `needed` says that the pool cannot work unless it holds."""
    outcome = {True: "Held", False: "Did not hold", None: "Not settled"}[held]
    return Finding(
        subject=subject,
        status="ok" if held else "problem" if needed else "warning",
        detail=f"{outcome}: {claim} {detail}",
        assumption=claim,
        held=held,
        raw=raw,
    )
