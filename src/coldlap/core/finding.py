"""What `doctor` reports."""

from typing import Literal

from coldlap.core.base import Record


class Finding(Record):
    subject: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    """For a warning or a problem, it ends with the next step."""
