"""How each scheduled model stands on each pool: the table of the first page."""

import time
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from coldlap.core.comparison import key_metrics
from coldlap.core.metric import Estimate
from coldlap.core.result import Point, Result, Series
from coldlap.core.words import DAY_S
from coldlap.output.blocks import Tone
from coldlap.store.database import Database
from coldlap.store.results import results_by_id
from coldlap.store.series import Watch, find_series, list_watches, newest_points, oldest_points
from coldlap.web.attention import Attention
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


def standings(db: Database, attention: Attention) -> Standings:
    watches = sorted(list_watches(db), key=lambda watch: natural(watch.title))
    series = find_series(db, (watch.series for watch in watches))
    ids = (each for s in series.values() for each in (s.last_result, s.last_trusted_result))
    results, phones = results_by_id(db, ids), dict[str, str]()
    rows: dict[tuple[str, str], dict[str, list[Cell]]] = {}
    for watch in watches:
        own = series.get(watch.series)
        model, config, params, pool = _parts_of(watch, own)
        trusted = results.get(own.last_trusted_result or "") if own else None
        phones[pool] = phones.get(pool) or (
            trusted.unit.product if trusted and trusted.unit else ""
        )
        state, tone = _state(watch.series, results[own.last_result] if own else None, attention)
        cell = Cell(own, params, list(_figures(db, trusted)) if trusted else [], state, tone)
        rows.setdefault((model, config), {}).setdefault(pool, []).append(cell)
    return Standings(dict(sorted(phones.items())), rows)


def _parts_of(watch: Watch, series: Series | None) -> tuple[str, str, str, str]:
    """Its model, config, parameters and pool. Before its first result, only its title has them."""
    what, _, pool = watch.title.rpartition(" on ")
    model, config, *params = what.split()
    return model, config, " ".join([*params, series.runtime] if series else params), pool


def _figures(db: Database, result: Result) -> Iterator[Figure]:
    then, series = time.time() - _WEEK_S, result.series
    old: list[Point] = newest_points(db, [series], _LEVEL_POINTS, until=then, status="trusted")[
        series
    ]
    old = old or [p for p in oldest_points(db, series, _LEVEL_POINTS, then) if p.trusted]
    for metric in key_metrics(result.metrics):
        earlier = [
            p.metrics[metric].median for p in old if metric in p.metrics and p.id != result.id
        ]
        value = result.metrics[metric]
        yield Figure(metric, value, value.median / median(earlier) if any(earlier) else None)


def _state(series: str, last: Result | None, attention: Attention) -> tuple[str, Tone]:
    confirmed = [each for each in attention.changes if each.series == series]
    states: list[tuple[object, str, Tone]] = [
        (last and last.status == "failed", "failing", "bad"),
        (any(each.worse for each in confirmed), "regression", "bad"),
        (any(each.series == series for each in attention.broken), "limit broken", "bad"),
        (any(each.series == series for each in attention.silent), "silent", "warn"),
        (any(each.series == series for each in attention.suspected), "suspected", "warn"),
        (not last, "not run yet", "plain"),
        (last and last.status == "skipped", "skipped", "warn"),
        (last and not last.trusted, "untrusted", "warn"),
        (confirmed, "improved", "good"),
    ]
    return next(((word, tone) for holds, word, tone in states if holds), ("steady", "good"))
