"""Applies the settings that say how long raw samples and unused programs are kept."""

import os
from typing import NamedTuple

from coldlap.core.errors import InputError
from coldlap.core.words import seconds_in
from coldlap.export.upkeep import prune
from coldlap.store.home import Home
from coldlap.store.upkeep import prune_samples


class Retention(NamedTuple):
    """None keeps them for ever."""

    samples_s: float | None
    programs_s: float | None

    @staticmethod
    def from_environment() -> "Retention":
        return Retention(_span("COLDLAP_KEEP_SAMPLES"), _span("COLDLAP_KEEP_PROGRAMS"))

    def apply(self, home: Home) -> dict[str, int]:
        return {
            "results": 0 if self.samples_s is None else prune_samples(home.db, self.samples_s),
            "programs": 0 if self.programs_s is None else len(prune(home, self.programs_s)),
        }


def _span(name: str) -> float | None:
    try:
        return seconds_in(text) if (text := os.environ.get(name)) else None
    except ValueError as error:
        raise InputError(f"{name}: {error}.") from None
