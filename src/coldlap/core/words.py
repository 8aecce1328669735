"""Numbers as people read and write them."""

import math
import re

from coldlap.core.metric import Estimate

DAY_S = 86_400
_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": DAY_S, "w": 7 * DAY_S}


def span(seconds: float) -> str:
    for unit, size, below in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 48)):
        if seconds < size * below:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / DAY_S:.0f} d"


def seconds_in(text: str) -> float:
    """Reads a span such as `90s`, `30min`, `2h` or `7d`."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    if not found or found[2] not in _UNITS_S:
        raise ValueError(f"{text!r} is not a span of time; write it like 90s, 30min, 2h or 7d")
    return float(found[1]) * _UNITS_S[found[2]]


def figure(value: float) -> str:
    """At least three significant digits, and no exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:.{decimals}f}"


def with_interval(estimate: Estimate, unit: str = "") -> str:
    middle = f"{figure(estimate.median)} {unit}".strip()
    if estimate.low is None or estimate.high is None:
        return middle
    return f"{middle} ({figure(estimate.low)}–{figure(estimate.high)})"


def megabytes(size: float) -> str:
    return f"{figure(size / 1e3)} kB" if 0 < size < 1e5 else f"{figure(size / 1e6)} MB"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
