"""The series that differ from one series in a parameter, as lines over that parameter."""

from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.base import Params, Value
from coldlap.core.errors import InputError, unknown
from coldlap.core.metric import Estimate
from coldlap.core.series import Series
from coldlap.store import catalog
from coldlap.store.browse import points_by_id
from coldlap.store.database import Database
from coldlap.web.wording import chosen_metric, in_order, natural

CONFIG = "config"
MOST_LINES = 12
_FAMILY = {"model", "weights", "pool", "clocks", "runtime"}


class Cell(NamedTuple):
    series: Series
    estimate: Estimate | None
    """The last trusted one."""


class Sweep(NamedTuple):
    over: str
    split: str
    """What the lines differ in."""
    metric: str
    values: list[Value]
    lines: dict[str, dict[Value, Cell]]
    lines_left_out: int
    varying: list[str]
    metrics: list[str]
    held: dict[str, dict[Value, Series]]
    """For each other thing that varies, a series at each of its values."""


def relatives(db: Database, series: Series, *, any_config: bool = False) -> list[Series]:
    alike = series.model_dump(include=_FAMILY if any_config else {*_FAMILY, CONFIG})
    return catalog.series_where(db, catalog.matching(**alike))


def varying_in(family: Sequence[Series]) -> list[str]:
    """The parameters that take several values, the one with the most first."""
    values: dict[str, set[Value]] = {}
    for series in family:
        for name, value in series.params.items():
            values.setdefault(name, set()).add(value)
    return sorted((n for n in values if len(values[n]) > 1), key=lambda n: (-len(values[n]), n))


def sweep_of(db: Database, series: Series, over: str, split: str, metric: str) -> Sweep:
    family, own = relatives(db, series, any_config=True), _place(series)
    varying = [name for name in varying_in(family) if name in series.params]
    if not varying:
        raise InputError(
            f"{series.title} was measured with one value of each parameter. "
            "Sweep one, as in `coldlap run MODEL --set threads=1,2,4`."
        )
    if (over := over or varying[0]) not in varying:
        raise unknown("parameter", over, varying)
    others = [name for name in (*varying, CONFIG) if name != over]
    split = split if split in others else others[0]
    fixed = {name: value for name, value in own.items() if name not in (over, split)}
    places = [(_place(each), each) for each in family if each.params.keys() == series.params.keys()]
    members = [(place, each) for place, each in places if fixed.items() <= place.items()]
    members.sort(key=lambda member: (_order(member[0][split]), _order(member[0][over])))
    shown = list(dict.fromkeys(place[split] for place, _ in members))
    members = [(place, each) for place, each in members if place[split] in shown[:MOST_LINES]]
    points = points_by_id(db, (each.last_trusted_result for _, each in members))
    metrics = in_order(dict.fromkeys(name for point in points.values() for name in point.metrics))
    metric = chosen_metric(metric, metrics)
    lines: dict[str, dict[Value, Cell]] = {}
    for place, each in members:
        point = points.get(each.last_trusted_result or "")
        name = each.config if split == CONFIG else f"{split}={place[split]}"
        lines.setdefault(name, {})[place[over]] = Cell(
            each, point.metrics.get(metric) if point else None
        )
    values = sorted({place[over] for place, _ in members}, key=_order)
    held = {name: found for name in fixed if len(found := _along(name, fixed, places)) > 1}
    left_out = max(len(shown) - MOST_LINES, 0)
    return Sweep(over, split, metric, values, lines, left_out, varying, metrics, held)


def _along(
    name: str, fixed: Params, places: Sequence[tuple[Params, Series]]
) -> dict[Value, Series]:
    rest = {key: value for key, value in fixed.items() if key != name}.items()
    found = {place[name]: each for place, each in places if rest <= place.items()}
    return {value: found[value] for value in sorted(found, key=_order)}


def _place(series: Series) -> Params:
    return series.params | {CONFIG: series.config}


def _order(value: Value) -> tuple[float, list[tuple[str, int]]]:
    return (0, natural(value)) if isinstance(value, str) else (value, [])
