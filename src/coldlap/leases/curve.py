"""Learns how a unit cools, and says how long it has yet to. Pure."""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from coldlap.core.unit import Curve, Reading

_TAUS_S = np.geomspace(1, 4000, 60)
_LEAST_FALL_C = 0.5
_STRETCHES = 8


def stretches_of(readings: Sequence[Reading]) -> list[Sequence[Reading]]:
    """The spells of rest, each from the end of some work."""
    starts = [at for at, reading in enumerate(readings) if reading.after_work or not at]
    return [readings[a:b] for a, b in zip(starts, [*starts[1:], len(readings)], strict=False)]


def fit(readings: Sequence[Reading]) -> Curve | None:
    """The curve that the latest spells of cooling share, if there are any."""
    spells = [(each[0], _from_peak(each)) for each in stretches_of(readings)]
    spells = [(start, fall) for start, fall in spells if _tells(fall)][-_STRETCHES:]
    if not spells:
        return None
    # For one tau, the shared floor and each spell's height follow by linear least squares.
    spell = np.concatenate([np.full(len(fall), at) for at, (_, fall) in enumerate(spells)])
    member = np.equal.outer(spell, np.arange(len(spells))).astype(float)
    since_s = np.array([each.at - fall[0].at for _, fall in spells for each in fall])
    celsius = np.array([each.celsius for _, fall in spells for each in fall])
    decay = np.exp(-since_s / _TAUS_S[:, None])
    squares, sums, products = decay**2 @ member, decay @ member, decay * celsius @ member
    floors = (celsius.sum() - (sums * products / squares).sum(1)) / np.maximum(
        len(celsius) - (sums**2 / squares).sum(1), 1e-9
    )
    floors = floors.clip(10, None)
    heights = (products - floors[:, None] * sums) / squares
    errors = ((floors[:, None] + heights[:, spell] * decay - celsius) ** 2).sum(1)
    best = int(errors.argmin())
    tau_s, floor_c = float(_TAUS_S[best]), float(floors[best])
    overshoots_c = [
        floor_c + height * math.exp(min((fall[0].at - start.at) / tau_s, 1)) - start.celsius
        for (start, fall), height in zip(spells, heights[best], strict=True)
        if start.after_work
    ]
    return Curve(tau_s=tau_s, floor_c=floor_c, overshoot_c=max(median(overshoots_c or [0]), 0))


def wait_s(curve: Curve | None, rest: Sequence[Reading], limit_c: float) -> float | None:
    """From the last reading of this spell of rest. None if the curve never gets there."""
    if curve is None or not rest or curve.floor_c >= limit_c:
        return None
    gap_c = rest[-1].celsius - curve.floor_c
    if rest[0].after_work and not _tells(_from_peak(rest)):
        start_c = rest[0].celsius + curve.overshoot_c - curve.floor_c
        gap_c = max(gap_c, start_c * math.exp((rest[0].at - rest[-1].at) / curve.tau_s))
    return curve.tau_s * math.log(max(gap_c / (limit_c - curve.floor_c), 1))


def idle_level(rest: Sequence[Reading], known_c: float | None, settle_s: float) -> float | None:
    """Where the unit has stood still for `settle_s`, or lower if it has since been cooler."""
    level_c = median(each.celsius for each in rest[-5:] if rest[-1].at - each.at <= settle_s / 2)
    earlier = [each.celsius for each in rest if rest[-1].at - each.at >= settle_s]
    if earlier and abs(median(earlier[-3:]) - level_c) <= 0.3:
        return level_c
    return known_c if known_c is None else min(known_c, level_c)


def _from_peak(stretch: Sequence[Reading]) -> Sequence[Reading]:
    return stretch[max(range(len(stretch)), key=lambda at: stretch[at].celsius) :]


def _tells(fall: Sequence[Reading]) -> bool:
    return len(fall) >= 4 and fall[0].celsius - fall[-1].celsius >= _LEAST_FALL_C
