"""The trusted points of a series, where they may have changed, and whether a device is to blame."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from coldlap.core.change import Span
from coldlap.core.comparison import higher_is_better, key_metrics
from coldlap.core.result import Point, Series
from coldlap.judge.creep import find_changes
from coldlap.judge.drift import Floats, shift, spread
from coldlap.judge.ratios import verdict_of
from coldlap.judge.steps import SHORTEST

REACH = 5
"""How many points a step may lie from where it was found."""
NEW_FOR = 3
"""For how many results a program or runtime counts as new."""
USUAL = 20
OUTSIDE_SPREADS = 2
OUTSIDE_LEAST = 0.02


class History(NamedTuple):
    series: Series
    points: list[Point]
    """The trusted ones."""
    measured: list[Point]

    @classmethod
    def of(cls, series: Series, measured: Sequence[Point]) -> "History":
        kept = list(_without_reruns(measured))
        return cls(series, [point for point in kept if point.trusted], kept)

    @property
    def exchanges(self) -> list[tuple[Point, Point]]:
        """The last point before each new program or runtime, with the first that has it."""
        pairs = pairwise(self.measured)
        return [(old, new) for old, new in pairs if software(old) != software(new)]

    @property
    def metrics(self) -> list[str]:
        """The key metrics come first."""
        names = dict.fromkeys(name for point in self.points for name in point.metrics)
        return list(dict.fromkeys((*key_metrics(names), *names)))

    @property
    def units(self) -> list[str]:
        return sorted({point.device for point in self.points if point.device})

    def having(self, metric: str, unit: str | None = None) -> list[Point]:
        return [
            point
            for point in self.points
            if metric in point.metrics
            and point.metrics[metric].median > 0
            and unit in (None, point.device)
        ]

    def shift_at(self, at: float, metric: str, unit: str) -> float | None:
        """The log ratio of a unit's values around a time. None if it has too few."""
        points = self.having(metric, unit)
        before = [point for point in points if point.ended_at < at][-USUAL:]
        after = [point for point in points if point.ended_at >= at][:USUAL]
        if min(len(before), len(after)) < NEW_FOR:
            return None
        return shift(_logs(before, metric), _logs(after, metric))


class FoundStep(NamedTuple):
    history: History
    metric: str
    ratio: float
    p: float | None
    old: Point
    first: Point
    new: Point
    """The level changed somewhere after `old` and by `new`, most likely at `first`."""
    unit: str | None = None
    """Set if it was seen in the points of one unit alone."""
    is_creep: bool = False
    """If so, the level moved little by little from `old` to `new`, which is also `first`."""

    @property
    def same_software(self) -> bool:
        """Imported points have no hashes, so nothing is known of their software."""
        return bool(self.old.build_sha256) and software(self.old) == software(self.new)


def span_of(old: Point, new: Point) -> Span:
    return Span(old=old.id, old_at=old.ended_at, new=new.id, new_at=new.ended_at)


def software(point: Point) -> tuple[str | None, str | None]:
    return point.program_sha256, point.build_sha256


def searches(history: History) -> Iterator[tuple[str, str | None]]:
    """Yields each metric over all devices, and the first on each alone, to catch a failing one."""
    metrics, units = history.metrics, history.units
    wanted: list[tuple[str, str | None]] = [(metric, None) for metric in metrics]
    wanted += [(metric, unit) for metric in metrics[:1] for unit in units if len(units) > 1]
    return (search for search in wanted if len(history.having(*search)) >= 2 * SHORTEST)


def steps_in(history: History, metric: str, unit: str | None = None) -> Iterator[FoundStep]:
    points = history.having(metric, unit)
    values = [point.metrics[metric].median for point in points]
    steps, creeps = find_changes(values, [p.ended_at for p in points], [p.device for p in points])
    edges = [0, *(step.at for step in steps), len(points)]
    for i, step in enumerate(steps):
        old = points[max(step.at - 1 - REACH, (edges[i] + step.at) // 2)]
        new = points[min(step.at + REACH, (step.at + edges[i + 2]) // 2)]
        yield FoundStep(history, metric, step.ratio or 1, step.p, old, points[step.at], new, unit)
    for creep in () if unit else creeps:
        old, new = points[creep.start], points[creep.end]
        yield FoundStep(history, metric, creep.ratio, creep.p, old, new, new, unit, is_creep=True)


def newcomer_in(history: History, since: float) -> FoundStep | None:
    """The first result of a new program or runtime, if the last lies outside the usual spread.

    `since` is when the present level began.
    """
    for metric in key_metrics(history.metrics):
        earlier, last = history.having(metric), history.points[-1]
        if not earlier or earlier.pop() is not last:
            continue
        level = [point for point in earlier if point.ended_at >= since][-USUAL:]
        old = next((p for p in level[-NEW_FOR:][::-1] if software(p) != software(last)), None)
        if old is None:
            continue
        first = next((point for point in level if point.ended_at > old.ended_at), last)
        level = [point for point in level if point.ended_at <= old.ended_at]
        own = [point for point in earlier[-2 * USUAL :] if point.device == last.device]
        usual = [point for point in level if point.device == last.device] or level
        moved = shift(_logs(usual, metric), _logs([last], metric))
        # From neighbours' differences, which an earlier step does not widen.
        noise = spread(np.diff(_logs(own, metric))) / 2**0.5 if len(own) > SHORTEST else 0
        low, ratio, high = np.exp(moved + OUTSIDE_SPREADS * noise * np.array([-1, 0, 1])).tolist()
        if verdict_of(metric, ratio, low, high, OUTSIDE_LEAST) in ("slower", "faster"):
            return FoundStep(history, metric, ratio, None, old, first, first)
    return None


def unit_to_blame(step: FoundStep, histories: Sequence[History]) -> str | None:
    """The unit on which every model moved at once, while no other unit of the pool did.

    A runtime that slows every model looks the same where there is no other unit to hold it
    against, so then the software must not have changed.
    """
    pool = [each for each in histories if each.series.pool == step.history.series.pool]
    moves = {
        unit: moved
        for unit in {unit for history in pool for unit in history.units}
        if (moved := _models_moved(step, unit, pool))
    }
    everything = [unit for unit, moved in moves.items() if len(moved) > 1 and all(moved.values())]
    if len(everything) != 1 or everything[0] not in step.history.units:
        return None
    model = step.history.series.model
    others = [
        moved[model] for unit, moved in moves.items() if unit != everything[0] and model in moved
    ]
    if any(others) or not (others or step.same_software):
        return None
    return everything[0]


def _without_reruns(points: Sequence[Point]) -> Iterator[Point]:
    """Leaves out an older commit that was measured again, as when its CI job is repeated.

    It would make the next commit seem to bring what an earlier one brought. A series that goes back
    to an older commit and stays there keeps those points.
    """
    seen, commit = set(), None
    for key, same in groupby(points, lambda point: (point.commit, *software(point))):
        own = list(same)
        if key not in seen or key[0] in (None, commit) or len(own) >= SHORTEST:
            yield from own
            commit = key[0]
        if any(point.trusted for point in own):  # Otherwise its repeat is its only figure.
            seen.add(key)


def _logs(points: Sequence[Point], metric: str) -> Floats:
    return np.log([point.metrics[metric].median for point in points])


def _models_moved(step: FoundStep, unit: str, pool: Sequence[History]) -> dict[str, bool]:
    """For each model measured on the unit around then, whether it went the step's way."""
    size = _worsening(step.metric, math.log(step.ratio))
    moved: dict[str, bool] = {}
    for history in pool:
        metrics = history.metrics
        for metric in [step.metric] if step.metric in metrics else metrics[:1]:
            if (shift := history.shift_at(step.first.ended_at, metric, unit)) is not None:
                model = history.series.model
                moved[model] = moved.get(model, False) or _worsening(metric, shift) / size > 1 / 3
    return moved


def _worsening(metric: str, log_ratio: float) -> float:
    return -log_ratio if higher_is_better(metric) else log_ratio
