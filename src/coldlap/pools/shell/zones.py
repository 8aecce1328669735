"""Reads the kernel's thermal zones, which stand in where Android's own service gives nothing."""

import re

from coldlap.pools.shell.dumpsys import BATTERY, CPU, Sensor

_TYPES = ((re.compile(r"battery|bms|maxfg"), BATTERY), (re.compile(r"cpu.*|tsens_tz.*"), CPU))
_BELIEVABLE_C = (10, 100)
"""Narrow, so that a number can fall within it in one unit only."""


def read_zones(text: str) -> list[Sensor]:
    """Reads `cat */type` and `cat */temp` in either order, or lines of `type temp`."""
    words = [
        word
        for line in text.splitlines()
        if not re.search(r"[#$] ", line)  # a prompt
        for word in line.split()
    ]
    numbers = [int(word) for word in words if re.fullmatch(r"-?\d{1,20}", word)]
    names = [word for word in words if not re.fullmatch(r"-?\d{1,20}", word)]
    if len(names) != len(numbers):
        return []  # A zone failed to read, so every later pair would be wrong.
    return [
        Sensor(name, _type_of(name), _celsius(number))
        for name, number in zip(names, numbers, strict=True)
    ]


def _type_of(name: str) -> int:
    return next((kind for pattern, kind in _TYPES if pattern.fullmatch(name.lower())), -1)


def _celsius(number: int) -> float:
    """One phone can mix degrees, tenths and thousandths. NaN if none of them is believable."""
    low_c, high_c = _BELIEVABLE_C
    readings_c = (number / scale for scale in (1, 10, 1000))
    return next((each for each in readings_c if low_c <= each < high_c), float("nan"))
