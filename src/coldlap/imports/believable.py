"""Keeps figures that cannot be out of the store, whichever importer brought them."""

import math
import re
from collections.abc import Iterable, Iterator

from coldlap.core.metric import METRICS, unit_in
from coldlap.imports.draft import Draft
from coldlap.imports.names import FAILURE, LOAD_STATUS, is_latency
from coldlap.imports.source import Source

_A_DIFFERENCE = re.compile("delta|diff|change|gain|overhead|offset|overrun|saved", re.IGNORECASE)


def believable(source: Source, drafts: Iterable[Draft]) -> Iterator[Draft]:
    """Without the figures that cannot be, such as the -1 that stands for "it did not run"."""
    for draft in drafts:
        figures = draft.figures
        draft.failure = draft.failure or failure_in(figures)
        if not all(map(math.isfinite, (*figures.values(), *draft.samples_ms))):
            source.skip(draft.line, "has a figure that is not a finite number")
            continue
        odd = [] if draft.failure else [name for name in figures if figures[name] <= 0]
        if latency := next(filter(is_latency, odd), None):
            source.skip(draft.line, f"{latency} is {figures[latency]:g}, which no run can take")
            continue
        for name in odd:
            if figures[name] < 0 and _is_never_negative(name):
                source.skip(draft.line, f"{name} is {figures[name]:g}, so that figure is left out")
                del draft.metrics[name]
        if draft.metrics or draft.failure or draft.exact:
            yield draft


def _is_never_negative(name: str) -> bool:
    """Tools report memory as its growth too, so only times and rates are held to it."""
    unit = unit_in(name)
    is_time_or_rate = bool(unit and unit.suffix not in ("mb", "percent"))
    return name in METRICS or (is_time_or_rate and not _A_DIFFERENCE.search(name))


def failure_in(figures: dict[str, float]) -> str | None:
    if FAILURE in figures:
        return f"The job was marked with {FAILURE}."
    if status := figures.get(LOAD_STATUS):
        return f"The model did not load: {LOAD_STATUS} is {status:g}."
    return None
