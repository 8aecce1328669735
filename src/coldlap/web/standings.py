"""How each scheduled model stands on each pool: the table of the first page."""

import time
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from coldlap.core.comparison import key_metrics
from coldlap.core.metric import Estimate
from coldlap.core.result import Result, Series
from coldlap.core.words import DAY_S
from coldlap.output.blocks import Tone
from coldlap.store.database import Database
from coldlap.store.series import Watch, medians_before, oldest_points
from coldlap.web.attention import Attention, Scheduled
from coldlap.web.wording import natural

_WEEK_S = 7 * DAY_S
_LEVEL_POINTS = 5


class Figure(NamedTuple):
    metric: str
    value: Estimate
    ratio: float | None
    """Over the level of a week ago, or over the first level of a younger series."""


class Cell(NamedTuple):
    series: Series | None
    """None until it has a result."""
    detail: str
    """What tells it from the other series of its model and pool."""
    figures: Sequence[Figure]
    state: str
    tone: Tone


class Standings(NamedTuple):
    phones: dict[str, str]
    """The product of each pool's devices, where that is known."""
    rows: dict[tuple[str, str], dict[str, list[Cell]]]
    """By model and config, and then by pool."""


def standings(db: Database, scheduled: Scheduled, attention: Attention) -> Standings:
    watches, series, results = scheduled
    old = medians_before(db, series, _LEVEL_POINTS, time.time() - _WEEK_S)
    broken = {result.series for result in attention.broken}
    phones: dict[str, str] = {}
    rows: dict[tuple[str, str], dict[str, list[Cell]]] = {}
    for watch in sorted(watches, key=lambda watch: natural(watch.title)):
        own = series.get(watch.series)
        model, config, params, pool = _parts_of(watch, own)
        trusted = results.get(own.last_trusted_result or "") if own else None
        phones[pool] = phones.get(pool) or (
            trusted.unit.product if trusted and trusted.unit else ""
        )
        last = results[own.last_result] if own else None
        state, tone = _state(watch.series, last, watch.series in broken, attention)
        figures = list(_figures(db, trusted, old[watch.series])) if trusted else []
        cell = Cell(own, params, figures, state, tone)
        rows.setdefault((model, config), {}).setdefault(pool, []).append(cell)
    return Standings(dict(sorted(phones.items())), rows)


def _parts_of(watch: Watch, series: Series | None) -> tuple[str, str, str, str]:
    """Its model, config, parameters and pool. Before its first result, only its title has them."""
    what, _, pool = watch.title.rpartition(" on ")
    model, config, *params = what.split()
    return model, config, " ".join([*params, series.runtime] if series else params), pool


def _figures(db: Database, result: Result, old: dict[str, dict[str, float]]) -> Iterator[Figure]:
    """A series that has no `old` medians is younger than a week, so its first ones stand in."""
    old = old or {
        point.id: {name: value.median for name, value in point.metrics.items()}
        for point in oldest_points(db, result.series, _LEVEL_POINTS, time.time() - _WEEK_S)
        if point.trusted
    }
    for metric in key_metrics(result.metrics):
        earlier = [own[metric] for each, own in old.items() if metric in own and each != result.id]
        value = result.metrics[metric]
        yield Figure(metric, value, value.median / median(earlier) if any(earlier) else None)


def _state(
    series: str, last: Result | None, is_broken: bool, attention: Attention
) -> tuple[str, Tone]:
    confirmed = [each for each in attention.changes if each.series == series]
    states: list[tuple[object, str, Tone]] = [
        (last and last.status == "failed", "failing", "bad"),
        (any(each.worse for each in confirmed), "regression", "bad"),
        (is_broken, "limit broken", "bad"),
        (any(each.series == series for each in attention.silent), "silent", "warn"),
        (any(each.series == series for each in attention.suspected), "suspected", "warn"),
        (not last, "not run yet", "plain"),
        (last and last.status == "skipped", "skipped", "warn"),
        (last and not last.trusted, "untrusted", "warn"),
        (confirmed, "improved", "good"),
    ]
    return next(((word, tone) for holds, word, tone in states if holds), ("steady", "good"))
