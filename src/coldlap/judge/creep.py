"""Finds slow creep: a level that moves little by little, so that no single step stands out.

A creep is a ramp between two flat stretches. It is fitted together with the steps that were found,
and takes the place of those that it explains as well.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coldlap.judge.drift import Floats, running_median, spread
from coldlap.judge.steps import Step, find_steps, levelled

SMALLEST = 0.05
"""Devices drift by about this much, so a smaller creep is not reported."""
LARGE = 0.1
"""A smaller one must also fit better than one step would."""
FEWEST = 20
"""A series needs so many points."""
SHORTEST = 40
"""A creep lasts so many points, or half of a shorter series. Anything quicker is a step."""
NEEDED_Z, _QUICK_Z = 3.6, 1.5
_VERY_LARGE, _ITS_Z = 0.15, 3.2
"""Noise seldom looks like a creep of this size, so one needs less evidence."""
_PLACES = 32
"""How many places are tried as a ramp's ends, before the best is refined."""
_TRIES = 60
"""How many independent tests those amount to."""
_MOST, _MOST_STEPS_WITHIN = 8, 3


class Creep(NamedTuple):
    start: int
    end: int
    """The last point at the old level, and the first at the new one."""
    ratio: float
    p: float


class _Fit(NamedTuple):
    squares: float
    start: int
    end: int
    size: float


def find_changes(
    values: Sequence[float],
    times_s: Sequence[float] | None = None,
    devices: Sequence[str | None] | None = None,
) -> tuple[list[Step], list[Creep]]:
    """Returns the steps and the creeps, each in order."""
    steps, creeps = find_steps(values, times_s, devices), list[Creep]()
    if len(values) < FEWEST or min(values) <= 0:
        return steps, creeps
    level = _tamed(levelled(np.log(values), times_s, devices, [step.at for step in steps]), steps)
    while len(creeps) < _MOST and (found := _next_creep(level, steps, creeps)):
        steps, creep = found
        creeps.append(creep)
    return steps, sorted(creeps)


def _next_creep(
    level: Floats, steps: list[Step], known: Sequence[Creep]
) -> tuple[list[Step], Creep] | None:
    """Returns the steps that remain, with the best creep beside those that are known."""
    count = len(level)

    def z_of(better: float, worse: float) -> float:
        return math.sqrt(max(count * math.log(worse / better), 0))

    without = _squares(_left(level, _basis(count, steps, known)))
    shortest = min(SHORTEST, count // 2)
    kept, best = steps, _best_ramp(level, steps, known, shortest)
    if math.isinf(best.squares):  # The creeps that are known leave no room for another.
        return None
    # Among very many steps, a creep would have to be refitted too often to be worth the search.
    for step in sorted(steps, key=lambda step: -step.p) if len(steps) < 20 else ():
        fewer = [each for each in kept if each is not step]
        fit = _best_ramp(level, fewer, known, shortest)
        if fit.start < step.at <= fit.end and z_of(best.squares, fit.squares) < NEEDED_Z:
            kept, best = fewer, fit
    is_quick = z_of(_best_ramp(level, kept, known, FEWEST // 2).squares, best.squares) > _QUICK_Z
    if is_quick or sum(best.start < step.at <= best.end for step in kept) > _MOST_STEPS_WITHIN:
        return None
    gain = count * math.log(without / best.squares)
    left = _left(level, _basis(count, kept, [*known, Creep(best.start, best.end, 1, 1)]))
    # Where noise lingers from point to point, the points are worth fewer than their number.
    lingering = min(max(float(left[1:] @ left[:-1]) / _squares(left) - count**-0.5, 0), 0.98)
    gain *= (1 - lingering) / (1 + lingering)
    # Each step that it replaces had to earn as much as a creep must.
    gain += (len(steps) - len(kept)) * NEEDED_Z**2
    z, size = math.sqrt(max(gain, 0)), abs(best.size)
    if z < (_ITS_Z if size > math.log1p(_VERY_LARGE) else NEEDED_Z) or size < math.log1p(SMALLEST):
        return None
    if size < math.log1p(LARGE) or kept is not steps:
        cliffs = np.arange(count) >= np.arange(best.start + 1, best.end + 1)[:, None]
        by_step = _squares_with(level, _basis(count, kept, known), cliffs.astype(float))[0].min()
        if best.squares > by_step or (kept is not steps and z_of(best.squares, without) < 2):
            return None
    p = min(1, _TRIES * math.erfc(z / math.sqrt(2)))
    return kept, Creep(best.start, best.end, math.exp(best.size), p)


def _tamed(level: Floats, steps: Sequence[Step]) -> Floats:
    """Pulls outliers in, so that least squares can be trusted."""
    parts = np.split(level, [step.at for step in steps])
    middle = np.concatenate([running_median(part, 21) for part in parts])
    reach = 1.5 * max(spread(level - middle), float(np.std(level - middle)) / 4, 1e-4)
    return np.asarray(middle + np.clip(level - middle, -reach, reach))


def _best_ramp(level: Floats, steps: Sequence[Step], known: Sequence[Creep], shortest: int) -> _Fit:
    count, basis = len(level), _basis(len(level), steps, known)

    def best_of(starts: Floats, ends: Floats) -> _Fit:
        first, last = (each.ravel() for each in np.meshgrid(starts.round(), ends.round()))
        is_free = last - first >= shortest
        for creep in known:
            is_free &= (last <= creep.start) | (first >= creep.end)
        if not is_free.any():
            return _Fit(math.inf, 0, 0, 0)
        first, last = first[is_free], last[is_free]
        squares, sizes = _squares_with(level, basis, _ramps(count, first, last))
        at = int(squares.argmin())
        return _Fit(float(squares[at]), int(first[at]), int(last[at]), float(sizes[at]))

    places = np.linspace(0, count - 1, _PLACES)
    rough, near = best_of(places, places), np.linspace(-1, 1, 9) * count / _PLACES
    return min(rough, best_of(*(np.clip(at + near, 0, count - 1) for at in rough[1:3])))


def _ramps(count: int, starts: Floats, ends: Floats) -> Floats:
    return np.clip((np.arange(count) - starts[:, None]) / (ends - starts)[:, None], 0, 1)


def _basis(count: int, steps: Sequence[Step], creeps: Sequence[Creep]) -> Floats:
    """Orthonormal columns that span a constant, these steps and these creeps."""
    ends = [(step.at - 1, step.at) for step in steps] + [creep[:2] for creep in creeps]
    starts, stops = np.array([(-2, -1), *ends], dtype=float).T
    return np.asarray(np.linalg.qr(_ramps(count, starts, stops).T)[0])


def _left(rows: Floats, basis: Floats) -> Floats:
    return np.asarray(rows - rows @ basis @ basis.T)


def _squares(values: Floats) -> float:
    return float(values @ values) + 1e-12


def _squares_with(level: Floats, basis: Floats, shapes: Floats) -> tuple[Floats, Floats]:
    """For each shape that is fitted beside the basis: the squares that are left, and its size."""
    left, shapes = _left(level, basis), _left(shapes, basis)
    norms = np.maximum((shapes**2).sum(axis=1), 1e-9)
    sizes = shapes @ left / norms
    return np.maximum(_squares(left) - sizes**2 * norms, 1e-12), sizes
