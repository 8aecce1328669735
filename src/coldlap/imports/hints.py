"""What the user says about files that do not say it themselves."""

from datetime import UTC, tzinfo
from functools import cached_property
from typing import Literal

from dateutil import tz

from coldlap.core.base import Spec
from coldlap.core.errors import InputError


class Hints(Spec):
    params: tuple[str, ...] | None = None
    """The columns that describe a row. Without them, every column of text does."""
    model: str | None = None
    config: str | None = None
    pool: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    timezone: str | None = None
    """Of the times that have no zone, or an abbreviation that several zones share."""
    format: str | None = None
    """The importer's name."""
    columns: dict[str, str] = {}
    """What each of these columns is, as `--column` takes it."""
    blanks: Literal["above", "skip"] | None = None
    """What becomes of a row that leaves its model blank."""

    @cached_property
    def names(self) -> dict[str, str]:
        """The model, config and pool, as far as they are given."""
        return self.model_dump(include={"model", "config", "pool"}, exclude_none=True)

    def zone(self) -> tzinfo:
        if not self.timezone:
            return UTC
        # dateutil reads GMT+2 as two hours east, as people mean it.
        if zone := tz.gettz(f"UTC{self.timezone}" if self.timezone[0] in "+-" else self.timezone):
            return zone
        raise InputError(
            f"Unknown time zone {self.timezone!r}. Write it like Europe/Paris or UTC+2."
        )
