"""A requirement such as `p90_ms<20`, and what holding a figure against it found."""

import operator
import re
from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator

from coldlap.core.base import Record
from coldlap.core.errors import InputError, unknown
from coldlap.core.metric import METRICS, Estimate
from coldlap.core.words import figure

QUALITY, QUALITY_LOSS = "quality", "quality_loss"
ON_TEXT = ("perplexity", "kl_divergence")
OF_QUALITY = (QUALITY, QUALITY_LOSS, *ON_TEXT)
"""The figures that come from evaluation data."""
KNOWN_BEFORE_LAPS = (*OF_QUALITY, "size_mb")

_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FORM = re.compile(
    r"(?P<metric>[^<>=]*[^<>=\s])\s*(?P<sign>[<>]=?)\s*"
    r"(?P<limit>[-+]?(?:\d{1,18}\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*(?P<unit>[a-z%/]*)",
    re.IGNORECASE,
)


class Requirement(NamedTuple):
    metric: str
    sign: str
    limit: float

    @staticmethod
    def parse(text: str) -> "Requirement":
        if not (found := _FORM.fullmatch(text.replace("≤", "<=").replace("≥", ">=").strip())):
            raise ValueError(
                f"{text!r} cannot be read as a requirement. Write a metric, one of < <= > >= and a "
                "number, as in 'p90_ms<20'. In a shell, keep the quotes"
            )
        metric, limit, unit = found["metric"], float(found["limit"]), found["unit"].lower()
        metric = metric.lower() if metric.lower() in (*METRICS, *OF_QUALITY) else metric
        if unit == "%" and metric not in (*METRICS, *ON_TEXT):
            limit /= 100
        elif unit and (metric not in METRICS or unit != METRICS[metric].unit.lower()):
            raise ValueError(f"{text!r} ends in a unit that {metric} is not in. Leave the unit out")
        return Requirement(metric, found["sign"], limit)

    def allows(self, value: float) -> bool:
        return bool(_SIGNS[self.sign](value, self.limit))

    def __str__(self) -> str:
        return f"{self.metric}{self.sign}{self.limit:.12g}"


RequirementText = Annotated[str, AfterValidator(lambda text: str(Requirement.parse(text)))]


def requirements_in(texts: Collection[str], also: Collection[str] = ()) -> list[Requirement]:
    """Each must be on a metric that is measured, on quality, or on one of `also`."""
    try:
        found = list(dict.fromkeys(map(Requirement.parse, texts)))
    except ValueError as error:
        raise InputError(f"--require: {error}.") from None
    for each in found:
        if each.metric not in (known := (*METRICS, *OF_QUALITY, *also)):
            raise unknown(f"metric in the requirement {each}:", each.metric, known)
    return found


class Check(Record):
    """Without a figure, a requirement is broken."""

    requirement: str
    estimate: Estimate | None = None
    outcome: Literal["met", "broken", "unsure"] = "broken"
    """By the interval."""
    holds: bool = False
    """By the interval, or by the estimate where that is unsure."""
    advice: str | None = None
    """What would settle it, or give the figure that is missing."""

    @property
    def gate_outcome(self) -> str:
        return self.outcome if self.holds else "broken"

    @property
    def in_words(self) -> str:
        metric, _, limit = Requirement.parse(self.requirement)
        if not (found := self.estimate):
            said = f"is broken: there is no figure for {metric}"
        else:
            shown = f"{metric} is {_beside(found.median, limit)}"
            if found.low is not None and found.high is not None and found.low < found.high:
                shown += f" ({_beside(found.low, limit)}–{_beside(found.high, limit)})"
            decided = f"unsure, and counts as {'met' if self.holds else 'broken'} by its estimate"
            outcome = decided if self.outcome == "unsure" else self.outcome
            said = f"is {outcome}: {shown}, and the limit is {limit:.12g}"
        return f"{self.requirement} {said}. {self.advice or ''}".strip()


def _beside(value: float, limit: float) -> str:
    """With enough digits to show on which side of the limit it lies."""
    close = value != limit and abs(value - limit) < 0.01 * abs(limit)
    return f"{value:.6g}" if close else figure(value)
