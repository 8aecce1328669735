"""Takes a daily or other regular cycle out of a series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from coldlap.core.words import DAY_S
from coldlap.stats.ranks import Floats

FEWEST_POINTS = 24
FEWEST_TURNS = 3
# How far a frequency's power must stand above the median of its neighbours, and of all.
PEAK = 22
HARMONICS = 4


def without_cycle(values: Floats, times_s: Floats | None = None) -> Floats:
    """With times, a day is tried first. Any other period is looked for in the order of points."""
    if len(values) < FEWEST_POINTS:
        return values
    if times_s is not None and np.ptp(times_s) >= FEWEST_TURNS * DAY_S:
        per_day = len(values) * DAY_S / np.ptp(times_s)
        values = values - _wave(values, times_s / DAY_S, max(per_day, 8))
    if period := _period(values):
        values = values - _wave(values, np.arange(len(values)) / period, period)
    return values


def _period(values: Floats) -> float | None:
    n, fine = len(values), 16
    power = np.abs(np.fft.rfft(_wiggle(values, n // FEWEST_TURNS), n * fine)) ** 2
    around = np.repeat(_running_median(power[::fine], 21), fine)[: len(power)]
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
    left = values - _running_median(values, width)
    clipped: Floats = np.clip(left, *np.quantile(left, [0.1, 0.9]))
    return clipped - float(clipped.mean())


def _running_median(values: Floats, width: int) -> Floats:
    half = min(width // 2, len(values) - 1, 100)
    padded = np.pad(values, half, mode="reflect")
    windows = sliding_window_view(padded, 2 * half + 1)
    # In pieces, since partitioning copies the windows.
    pieces = np.array_split(windows, 1 + len(windows) // 4096)
    return np.concatenate([np.partition(each, half, axis=1)[:, half].copy() for each in pieces])
