"""Tells a step from a level that creeps, wanders or follows a cycle. It works on ranks."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from coldlap.core.words import DAY_S

Floats = NDArray[np.float64]

# The search for a cycle.
FEWEST_POINTS = 24
FEWEST_TURNS = 3
# How far a frequency's power must stand above the median of its neighbours, and of all.
PEAK = 22
HARMONICS = 4

# What noise with a memory has to gain, in twice the log likelihood, to be preferred to plain noise.
MEMORY_COST = 4.0
SLOPE_Z = 2.5
DISCOUNT = 1.5
CLIFF_Z = 8
CLIFF_POINTS = 8


class Abruptness(NamedTuple):
    z: float
    """The step against the noise, with the noise's own slow movements allowed for."""
    lead: float
    """Twice the log likelihood by which a step beats a ramp."""


def centred_ranks(values: Floats) -> Floats:
    """Ranks less their mean. Equal values share one."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts + len(values)) / 2
    return np.asarray(ranks[which], dtype=np.float64)


def split_scores(values: Floats) -> Floats:
    """Mann and Whitney's z for the values from each index on, against those before it."""
    ranks, n = centred_ranks(values), len(values)
    before = np.arange(1, n)
    variance = before * (n - before) / (n * (n - 1)) * (ranks @ ranks)
    return np.append(0, -np.cumsum(ranks)[:-1] / np.sqrt(np.maximum(variance, 1e-12)))


def shift(before: Floats, after: Floats) -> float:
    """The median of all differences (Hodges and Lehmann), which does not hop between modes."""
    return float(np.median(np.subtract.outer(after, before)))


def spread(values: Floats) -> float:
    """A standard deviation that outliers do not inflate. It is 0 when most values tie."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


def without_cycle(values: Floats, times_s: Floats | None = None) -> Floats:
    """Removes a daily cycle if there are times, and then any period in the order of points."""
    if len(values) < FEWEST_POINTS:
        return values
    if times_s is not None and np.ptp(times_s) >= FEWEST_TURNS * DAY_S:
        per_day = len(values) * DAY_S / np.ptp(times_s)
        values = values - _wave(values, times_s / DAY_S, max(per_day, 8))
    if period := _period(values):
        values = values - _wave(values, np.arange(len(values)) / period, period)
    return values


def slope_within(values: Floats, at: int) -> float:
    """The slope that shows inside the two sides, which a step at `at` cannot cause. Often 0."""
    slopes = np.concatenate([_slopes(values[:at]), _slopes(values[at:])])
    variance = sum(n * (n - 1) * (2 * n + 5) / 18 for n in (at, len(values) - at))
    kendall_z = np.sign(slopes).sum() / np.sqrt(variance)
    return float(np.median(slopes)) if abs(kendall_z) > SLOPE_Z else 0


def abruptness(values: Floats, at: int, *, sloped: bool) -> Abruptness:
    """Measures how clearly the values step at `at`.

    It goes by ranks, or at a discount by size, since in ranks a sloping cliff looks like a ramp.
    """
    level = np.where(np.arange(len(values)) < at, np.median(values[:at]), np.median(values[at:]))
    tamed = level + np.clip(values - level, *np.quantile(values - level, [0.05, 0.95]))
    by_rank, by_size = (_fit(each, at, sloped) for each in (centred_ranks(values), tamed))
    # Ranks cannot say more of two short stretches than that they do not overlap.
    is_cliff = by_size.z > CLIFF_Z and min(at, len(values) - at) >= CLIFF_POINTS
    z = min(max(by_rank.z, by_size.z / DISCOUNT), abs(split_scores(values)[at]) + is_cliff)
    # A slope that chance made can itself make a step, so more is asked of a step beside one.
    return Abruptness(
        float(z) * (0.9 if sloped else 1), max(by_rank.lead, by_size.lead / DISCOUNT**2)
    )


def _period(values: Floats) -> float | None:
    n, fine = len(values), 16
    power = np.abs(np.fft.rfft(_wiggle(values, n // FEWEST_TURNS), n * fine)) ** 2
    around = np.repeat(running_median(power[::fine], 21), fine)[: len(power)]
    stands_out = power > PEAK * np.maximum(around, np.median(power))
    stands_out[: FEWEST_TURNS * fine] = False
    return n * fine / int(np.argmax(power * stands_out)) if stands_out.any() else None


def _wave(values: Floats, turns: Floats, period: float) -> Floats:
    """The part that repeats with each turn, or zeros if it explains no more than chance would."""
    orders = np.arange(1, int(min(HARMONICS, period / 2)) + 1)
    angles = 2 * np.pi * np.outer(turns, orders)
    terms = np.hstack([np.cos(angles), np.sin(angles)])
    terms -= terms.mean(axis=0)
    wave = np.zeros_like(values)
    # Each round clips less of the wave itself along with the spikes.
    for _ in range(3):
        left = _wiggle(values - wave, round(2 * period))
        wave += terms @ np.linalg.lstsq(terms, left, rcond=1e-3)[0]
    chance = terms.shape[1] * left.var()
    return wave if wave @ wave > 4 * chance else np.zeros_like(values)


def _wiggle(values: Floats, width: int) -> Floats:
    """What is left without the level and the spikes."""
    left = values - running_median(values, width)
    clipped: Floats = np.clip(left, *np.quantile(left, [0.1, 0.9]))
    return clipped - float(clipped.mean())


def running_median(values: Floats, width: int) -> Floats:
    half = min(width // 2, len(values) - 1, 100)
    padded = np.pad(values, half, mode="reflect")
    windows = sliding_window_view(padded, 2 * half + 1)
    # In pieces, since partitioning copies the windows.
    pieces = np.array_split(windows, 1 + len(windows) // 4096)
    return np.concatenate([np.partition(each, half, axis=1)[:, half].copy() for each in pieces])


def _slopes(values: Floats) -> Floats:
    first, second, gaps = _pairs(len(values))
    return np.asarray((values.take(second) - values.take(first)) / gaps)


@lru_cache(maxsize=256)
def _pairs(n: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    first, second = np.triu_indices(n, 1)
    return first, second, (second - first).astype(np.float64)


def _fit(values: Floats, at: int, sloped: bool) -> Abruptness:
    """Fits a step and a ramp, each under the kind of noise that suits it best.

    In a cosine basis a random walk, a smooth trend and short memory are all nearly independent
    from term to term, so each is just a weight on each frequency. `sloped` says that a slope was
    taken out of the values: it is uncertain, so the step must then stand beside a ramp.
    """
    n = len(values)
    weights, cost = _noises(n)
    shapes = np.array([values, np.arange(n) >= at, np.arange(n)], dtype=np.float64)
    data, step, ramp = _cosine_terms(shapes)[:, None] * weights
    by_ramp = _squares(_without(data, ramp))
    if sloped:
        data, step = _without(data, ramp), _without(step, ramp)
    by_step = _squares(_without(data, step))

    step_fit, ramp_fit = ((n - 1) * np.log(squares) + cost for squares in (by_step, by_ramp))
    best = np.argmin(step_fit)
    t = np.sqrt((n - 2) * max(_squares(data)[best] / by_step[best] - 1, 0))
    return Abruptness(float(t), float(ramp_fit.min() - step_fit[best]))


def _cosine_terms(rows: Floats) -> Floats:
    """The discrete cosine transform of each row, without its constant term."""
    n = rows.shape[1]
    turned = np.fft.rfft(rows, 2 * n)[:, 1:n] * np.exp(-0.5j * np.pi * np.arange(1, n) / n)
    return np.asarray(turned.real)


@lru_cache(maxsize=256)
def _noises(n: int) -> tuple[Floats, Floats]:
    """For each kind of noise, the weight of each frequency, and what it costs to assume it."""
    power = _spectra(np.pi * np.arange(1, n, dtype=np.float64) / n)
    return power**-0.5, np.log(power).sum(axis=1) + MEMORY_COST * (np.arange(len(power)) > 0)


def _without(rows: Floats, shape: Floats) -> Floats:
    return np.asarray(rows - shape * ((rows * shape).sum(axis=1) / _squares(shape))[:, None])


def _squares(rows: Floats) -> Floats:
    return np.asarray((rows**2).sum(axis=1) + 1e-12)


def _spectra(frequency: Floats) -> Floats:
    """One row for each kind of noise. The first is plain."""
    slow = (frequency[0] / (2 * np.sin(frequency / 2))) ** 2
    strengths = np.logspace(0.5, 7, 14)[:, None]
    memory = np.array([0.2, 0.4, 0.6, 0.8])[:, None]
    return np.vstack(
        [
            np.ones_like(frequency),
            1 + strengths * slow,
            1 + strengths * slow**2,
            1 / (1 - 2 * memory * np.cos(frequency) + memory**2),
        ]
    )
