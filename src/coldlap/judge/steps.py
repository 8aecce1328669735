"""Finds lasting steps in a series.

Ranks propose places generously. Each is then held against its neighbours, and the weakest goes
until all that remain are too large for chance, too abrupt for drift, and large enough to matter.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from coldlap.judge.drift import (
    Floats,
    abruptness,
    running_median,
    shift,
    slope_within,
    split_scores,
    spread,
    without_cycle,
)

SHORTEST = 5
"""A level that holds for fewer points is a run of outliers."""
WINDOW = 120
"""How many points on each side bear on a step."""
PROPOSE_Z = 3.5
ALPHA = 0.011
"""The chance of a false step in a series, over all its places and all looks as it grows."""
LEAD = 3.0
"""By how much a step must fit better than a ramp."""
DRIFTS = 0.05
"""Devices drift by about this much, so a smaller step must beat the ramp by more."""
SMALLEST = 0.015
"""A smaller step is reported only in a series without noise, such as a size."""
# How many independent tests those places and looks amount to.
TRIES_A_POINT = 8
FAR_SPREADS, BRIEF = 6, 30
"""A level of under so many points also counts if it lies so many standard deviations off."""
BLOCK = 4000
"""A longer series is searched in overlapping blocks, so that the time grows as its length."""

FALSE_SHARE = 0.05


class Step(NamedTuple):
    at: int
    """The first point of the new level."""
    ratio: float | None
    """The new level over the old. None where values at or below 0 make that meaningless."""
    p: float
    """The chance of so clear a step anywhere, at any look, in a series without one."""


class _Trial(NamedTuple):
    p: float
    size: float
    strength: float
    """1 or more when it passes every test."""


def find_steps(
    values: Sequence[float],
    times_s: Sequence[float] | None = None,
    devices: Sequence[str | None] | None = None,
) -> list[Step]:
    """Returns the steps in order. Times let it remove a daily cycle, and devices their offsets."""
    raw = np.asarray(values, dtype=np.float64)
    if len(raw) < 2 * SHORTEST:
        return []
    positive = bool(raw.min() > 0)
    scaled = np.log(raw) if positive else raw / (np.median(np.abs(raw)) or np.ptp(raw) or 1)
    found: dict[int, _Trial] = {}
    # Offsets are first taken as if there were no step, then again given the steps found.
    for _ in range(3 if devices and len(set(devices)) > 1 else 1):
        level = levelled(scaled, times_s, devices, list(found))
        # In a long series, later rounds only try again the steps that the first one found.
        cuts = list(found) if found and len(level) > BLOCK else _candidates(level)
        found = _prune(level, cuts, len(level))
        if not found:  # The next round would be this one again.
            break
    for start, end in pairwise([0, *found, len(level)]):
        found |= {start + at: trial for at, trial in _brief_levels(level[start:end])}
    return [
        Step(at, math.exp(trial.size) if positive else None, trial.p)
        for at, trial in sorted(found.items())
    ]


def levelled(
    values: Floats,
    times_s: Sequence[float] | None,
    devices: Sequence[str | None] | None,
    cuts: list[int],
) -> Floats:
    """Returns the values without cycles, and without the offsets of devices between these steps."""
    times = None if times_s is None else np.asarray(times_s, dtype=np.float64)
    return without_cycle(_without_offsets(values, devices, cuts) if devices else values, times)


def largest_believable(p_values: Iterable[float], searches: int) -> float:
    """Returns Benjamini and Hochberg's cut, given the least p-value of each search with a find."""
    ranked = enumerate(sorted(p_values), 1)
    passing = max((rank for rank, p in ranked if p <= FALSE_SHARE * rank / searches), default=0)
    return FALSE_SHARE * passing / searches if passing else -1


def _without_offsets(values: Floats, devices: Sequence[str | None], cuts: list[int]) -> Floats:
    """Median polish into a level for each stretch and an offset for each device."""
    stretch = np.searchsorted(cuts, np.arange(len(values)), side="right")
    _, which, counts = np.unique(
        [u or "" for u in devices], return_inverse=True, return_counts=True
    )
    places = np.split(np.argsort(which, kind="stable"), np.cumsum(counts)[:-1])
    # A device that was seen only a few times cannot be told from noise, and keeps its values.
    known, values = [own for own in places if len(own) >= SHORTEST], values.copy()
    for _ in range(4):
        levels = np.array([np.median(each) for each in np.split(values, cuts)])
        left = values - levels[stretch]
        for own in known:
            values[own] -= np.median(left[own])
    return values


def _brief_levels(values: Floats) -> Iterator[tuple[int, _Trial]]:
    """Yields the steps to and from a level that is too brief for ranks, but lies far off.

    Ranks cannot tell five points that are half as slow again from five that are barely the slowest.
    """
    if len(values) < 4 * SHORTEST:
        return
    off = values - running_median(values, 2 * BRIEF + 1)
    far = max(FAR_SPREADS * spread(off), DRIFTS)
    outliers, at = int((abs(off) > far / 2).sum()), 0
    for side, same in groupby(np.sign(off) * (abs(off) > far)):
        start, at = at, at + len(list(same))
        if not side or at - start < SHORTEST or not start:
            continue
        # The chance that the series' other outliers would ever line up like this.
        p = _tries(len(values)) * ((outliers - (at - start) + 1) / len(values)) ** (at - start)
        before, after = values[:start][-BRIEF:], values[at:][:BRIEF]
        if p < ALPHA / 10:
            yield start, _Trial(p, shift(before, values[start:at]), 1)
            if len(after) >= SHORTEST:
                yield at, _Trial(p, shift(values[start:at], after), 1)


def _candidates(values: Floats) -> list[int]:
    if len(values) <= BLOCK:
        return _propose(values, 0, len(values), PROPOSE_Z)
    # So long a series asks more of a step, and a place far short of that cannot become one.
    least_z, cuts = _needed_z(len(values)) - 1, [0]
    for start in range(0, len(values), BLOCK):
        left = max(start - WINDOW, 0)
        block = values[left : start + BLOCK + WINDOW]
        for at in _prune(block, _propose(block, 0, len(block), least_z), len(values)):
            is_inside = start - SHORTEST <= left + at < start + BLOCK + SHORTEST
            if is_inside and left + at >= cuts[-1] + SHORTEST:
                cuts.append(left + at)
    return cuts[1:]


def _propose(values: Floats, start: int, end: int, least_z: float) -> list[int]:
    """Binary segmentation. Shorter windows show a rise and fall that cancel in a long one."""
    best_z, best, width = least_z, None, end - start
    # No split of n ranks reaches a z of the root of n.
    while width >= max(3 * SHORTEST, least_z**2) and best is None:
        count = math.ceil(2 * (end - start) / width) - 1
        for left in np.linspace(start, end - width, count).astype(int):
            scores = np.abs(split_scores(values[left : left + width]))[SHORTEST : 1 - SHORTEST]
            if scores.max() > best_z:
                best_z, best = scores.max(), int(left + SHORTEST + scores.argmax())
        width = width * 2 // 3
    if best is None:
        return []
    return [*_propose(values, start, best, least_z), best, *_propose(values, best, end, least_z)]


def _prune(values: Floats, cuts: list[int], points: int) -> dict[int, _Trial]:
    @cache
    def tried(start: int, at: int, end: int) -> tuple[int, _Trial]:
        place, trial = _try(values[start:end], at - start, points)
        return start + place, trial

    edges = [0, *cuts, len(values)]
    while len(edges) > 2:
        trials = []
        for i in range(1, len(edges) - 1):
            start, at, end = edges[i - 1 : i + 2]
            edges[i], trial = tried(max(start, at - WINDOW), at, min(end, at + WINDOW))
            trials.append(trial)
        weakest = min(range(len(trials)), key=lambda i: trials[i].strength)
        if trials[weakest].strength >= 1:
            return dict(zip(edges[1:-1], trials, strict=True))
        del edges[weakest + 1]
    return {}


def _try(values: Floats, at: int, points: int) -> tuple[int, _Trial]:
    """The best place for the one step in these values, and how well it holds there."""
    index = np.arange(len(values))
    at = _place(values - slope_within(values, at) * index, at)
    slope = slope_within(values, at)
    level = values - slope * index
    z, lead = abruptness(level, at, sloped=bool(slope))
    size = _size_of(level[:at], level[at:])
    noiseless = not np.ptp(values[:at]) and not np.ptp(values[at:])
    matters = math.inf if noiseless else abs(size) / SMALLEST
    needed_lead = LEAD * min(max(DRIFTS / max(abs(size), SMALLEST), 1) ** 2, 4)
    p = min(1, _tries(points) * math.erfc(z / math.sqrt(2)))
    return at, _Trial(p, size, min(z / _needed_z(points), 1 + (lead - needed_lead) / 20, matters))


def _size_of(before: Floats, after: Floats) -> float:
    """The shift of the usual value, or that of the mean where values have two modes.

    When a slow mode becomes common, the usual value moves either not at all or by the whole gap.
    """
    usual = shift(before[-40:], after[:40])
    old, new = (np.clip(each, *np.quantile(each, [0.05, 0.95])) for each in (before, after))
    mean, error = new.mean() - old.mean(), math.sqrt(old.var() / len(old) + new.var() / len(new))
    is_larger = abs(mean) > 1.25 * abs(usual) + error
    is_smaller = (
        abs(mean) < 0.75 * abs(usual) - error and max(old.std(), new.std()) > abs(usual) / 3
    )
    return float(mean) if mean * usual >= 0 and (is_larger or is_smaller) else usual


def _tries(points: int) -> int:
    return TRIES_A_POINT * max(points, WINDOW)


def _needed_z(points: int) -> float:
    return -NormalDist().inv_cdf(ALPHA / _tries(points) / 2)


def _place(values: Floats, at: int) -> int:
    """The median of where the step may lie, given the shape of the noise on its two sides.

    The best rank split leans towards the middle of a window, and is blind to how far values moved.
    """
    size = shift(values[:at], values[at:])
    noise = np.append(values[:at], values[at:] - size)
    scale = max(spread(noise), np.std(noise) / 4, 1e-9) * len(noise) ** -0.2 * math.sqrt(3)

    def log_density(points: Floats) -> Floats:
        # Student's kernel, (1 + d²/3)⁻², in place: this is where a long series spends its time.
        kernel = np.subtract.outer(points / scale, noise / scale)
        kernel *= kernel
        kernel += 1
        kernel *= kernel
        np.reciprocal(kernel, out=kernel)
        np.fill_diagonal(kernel, 0)
        return np.asarray(np.log(kernel.sum(axis=1) + 0.1))

    gain = np.append(0, np.cumsum(log_density(values) - log_density(values - size)))
    gain = gain[SHORTEST : len(values) - SHORTEST + 1]
    weight = np.cumsum(np.exp(gain - gain.max()))
    return SHORTEST + int(np.searchsorted(weight, weight[-1] / 2))
