"""Tells a step from a level that creeps or wanders."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coldlap.stats.ranks import Floats, centred_ranks, split_scores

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


def slope_within(values: Floats, at: int) -> float:
    """The slope that shows inside the two sides, which a step at `at` cannot cause. Often 0."""
    slopes = np.concatenate([_slopes(values[:at]), _slopes(values[at:])])
    variance = sum(n * (n - 1) * (2 * n + 5) / 18 for n in (at, len(values) - at))
    kendall_z = np.sign(slopes).sum() / np.sqrt(variance)
    return float(np.median(slopes)) if abs(kendall_z) > SLOPE_Z else 0


def _slopes(values: Floats) -> Floats:
    first, second, gaps = _pairs(len(values))
    return np.asarray((values.take(second) - values.take(first)) / gaps)


@lru_cache(maxsize=256)
def _pairs(n: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    first, second = np.triu_indices(n, 1)
    return first, second, (second - first).astype(np.float64)


def abruptness(values: Floats, at: int, *, sloped: bool) -> Abruptness:
    """By ranks, or at a discount by size: in ranks even a cliff looks like a ramp if it slopes."""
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
