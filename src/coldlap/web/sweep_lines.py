"""Arranges the series of a sweep into lines over one parameter. Pure."""

from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.base import Params, Value
from coldlap.core.errors import unknown
from coldlap.core.result import Series
from coldlap.web.wording import natural

CONFIG = "config"
ALL = "all"
"""A line for each combination of the other parameters, so that no row is left out."""
MOST_LINES = 24


class Arrangement(NamedTuple):
    over: str
    split: str
    """What the lines differ in."""
    lines: dict[str, dict[Value, Series]]
    held: dict[str, dict[Value, Series]]
    """For each other thing that varies, a series at each of its values."""

    @property
    def values(self) -> list[Value]:
        return sorted({value for line in self.lines.values() for value in line}, key=_order)


def varying_in(family: Sequence[Series]) -> list[str]:
    """The parameters that take several values, the one with the most first."""
    values: dict[str, set[Value]] = {}
    for series in family:
        for name, value in series.params.items():
            values.setdefault(name, set()).add(value)
    return sorted((n for n in values if len(values[n]) > 1), key=lambda n: (-len(values[n]), n))


def arrange(series: Series, family: Sequence[Series], over: str, split: str) -> Arrangement:
    """Every series of `family` has the same parameters, and at least one of them varies."""
    varying, places = varying_in(family), [_place(each) for each in family]
    things = [CONFIG, *varying] if len({each.config for each in family}) > 1 else varying

    def line_count(name: str) -> int:
        return _distinct(places, [each for each in things if each != name])

    if (over := over or min(varying, key=line_count)) not in varying:
        raise unknown("parameter", over, varying)
    others = [name for name in things if name != over]
    if split not in (*others, CONFIG, ALL):
        split = ALL if line_count(over) <= MOST_LINES else others[-1]
    apart = _telling_apart(places, over, others) if split == ALL else [split]
    own = _place(series)
    fixed = {} if split == ALL else {name: own[name] for name in others if name != split}
    members = [(p, s) for p, s in zip(places, family, strict=True) if fixed.items() <= p.items()]
    members.sort(key=lambda member: [_order(member[0][name]) for name in (*apart, over)])
    lines: dict[str, dict[Value, Series]] = {}
    for place, each in members:
        words = (each.config if name == CONFIG else f"{name}={place[name]}" for name in apart)
        lines.setdefault(" ".join(words) or each.config, {})[place[over]] = each
    held = {name: found for name in fixed if len(found := _along(name, fixed, family)) > 1}
    return Arrangement(over, split, lines, held)


def _telling_apart(places: Sequence[Params], over: str, others: Sequence[str]) -> list[str]:
    """The fewest of `others` that name the lines. A config is always named."""
    needed = list(others)
    lines = _distinct(places, needed)
    for name in reversed([name for name in others if name != CONFIG]):
        rest = [each for each in needed if each != name]
        # A parameter that moves with `over` would make a line of every single point.
        moves_along = lines == len(places) == _distinct(places, [over, *rest])
        if moves_along or _distinct(places, rest) == lines:
            needed, lines = rest, _distinct(places, rest)
    return needed


def _distinct(places: Sequence[Params], names: Sequence[str]) -> int:
    return len({tuple(place[name] for name in names) for place in places})


def _along(name: str, fixed: Params, family: Sequence[Series]) -> dict[Value, Series]:
    rest = {key: value for key, value in fixed.items() if key != name}.items()
    found = {_place(each)[name]: each for each in family if rest <= _place(each).items()}
    return {value: found[value] for value in sorted(found, key=_order)}


def _place(series: Series) -> Params:
    return series.params | {CONFIG: series.config}


def _order(value: Value) -> tuple[float, list[tuple[str, int]]]:
    return (0, natural(value)) if isinstance(value, str) else (value, [])
