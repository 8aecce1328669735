"""Learns from its readings how a device cools, and says how long it has yet to."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from coldlap.core.device import Curve, DeviceHistory, Reading
from coldlap.store import devices

WINDOW = 600
"""How many of the latest readings count. Older ones tell of another room."""
_TAUS_S = np.geomspace(0.5, 4000, 60)
_MOST_SPELLS = 20
_LEAST_FALL_C = 0.5
_DIE_WARMS_S = 12
"""After this much work, as much heat is on its way to the sensor as there ever will be."""


class Learnt(NamedTuple):
    history: DeviceHistory
    rest: Sequence[Reading] = ()
    """The readings since the device last worked."""


def observe(
    connection: Connection, device: str, reading: Reading, settle_s: float, used_at: float = 0
) -> Learnt:
    """Stores a reading and learns from it. `used_at` is when the device's last lease ended."""
    earlier = devices.readings(connection, device, limit=WINDOW)
    if earlier and earlier[-1].at < used_at:
        reading = reading._replace(worked_s=used_at - earlier[-1].at)
    devices.add_reading(connection, device, reading)
    learnt = learn(devices.history(connection, device), sorted([*earlier, reading]), settle_s)
    devices.save_history(connection, learnt.history)
    return learnt


def learn(history: DeviceHistory, readings: Sequence[Reading], settle_s: float) -> Learnt:
    rest = _spells_of(readings)[-1]
    idle_c = idle_level(rest, history.idle_c, settle_s)
    return Learnt(history.but(curve=fit(readings) or history.curve, idle_c=idle_c), rest)


def fit(readings: Sequence[Reading]) -> Curve | None:
    """Fits the curve that the latest spells of cooling share, if they show enough of it."""
    spells = [(each[0], _past_peak(each)) for each in _spells_of(readings)]
    spells = [(start, fall) for start, fall in spells if len(fall) >= 3][-_MOST_SPELLS:]
    if sum(fall[0].celsius - fall[-1].celsius for _, fall in spells) < _LEAST_FALL_C:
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
    # Short spells fix only the slope. A floor under all that was seen keeps the rest sensible.
    floors = floors.clip(min(10, celsius.min()), min(each.celsius for each in readings))
    heights = (products - floors[:, None] * sums) / squares
    errors = ((floors[:, None] + heights[:, spell] * decay - celsius) ** 2).mean(1)
    best = int(errors.argmin())
    tau_s, floor_c = float(_TAUS_S[best]), float(floors[best])
    extra_c = sum(
        floor_c + height * math.exp(min((fall[0].at - start.at) / tau_s, 1)) - start.celsius
        for (start, fall), height in zip(spells, heights[best], strict=True)
        if start.worked_s
    )
    warmth = sum(_warmth(start) for start, _ in spells)
    return Curve(
        tau_s=tau_s,
        floor_c=floor_c,
        overshoot_c=max(extra_c / warmth, 0) if warmth else 0,
        noise_c=math.sqrt(errors[best]),
    )


def wait_s(
    curve: Curve | None, rest: Sequence[Reading], limit_c: float, poll_s: float
) -> float | None:
    """Returns the time from the last reading until `limit_c`, or None if that is never reached."""
    if curve is None or not rest or curve.floor_c >= limit_c:
        return None
    fall = _past_peak(rest)
    settled = len(fall) >= 3
    pending_c = 0 if settled else curve.overshoot_c * _warmth(rest[0])
    gap_c = fmean(
        (each.celsius + pending_c - curve.floor_c) * math.exp((each.at - rest[-1].at) / curve.tau_s)
        for each in (fall[-3:] if settled else rest[:2])
    )
    # The first low reading ends the wait, so noise ends it a little early.
    room_c = limit_c - curve.floor_c + curve.noise_c / 2
    return max(curve.tau_s * math.log(max(gap_c / room_c, 1)), poll_s)


def idle_level(rest: Sequence[Reading], known_c: float | None, settle_s: float) -> float | None:
    """Returns the temperature that held for `settle_s`, or a lower one that was seen since."""
    level_c = median(each.celsius for each in rest[-5:] if rest[-1].at - each.at <= settle_s / 2)
    earlier = [each.celsius for each in rest if rest[-1].at - each.at >= settle_s]
    if earlier and abs(median(earlier[-3:]) - level_c) <= 0.3:
        return level_c
    return known_c if known_c is None else min(known_c, level_c)


def _spells_of(readings: Sequence[Reading]) -> list[Sequence[Reading]]:
    """Splits readings into spells of rest, each of which starts where some work ended."""
    starts = [at for at, reading in enumerate(readings) if reading.worked_s or not at]
    return [readings[a:b] for a, b in zip(starts, [*starts[1:], len(readings)], strict=False)]


def _past_peak(spell: Sequence[Reading]) -> Sequence[Reading]:
    """Returns the readings after the highest, which itself is likely to be noise."""
    return spell[max(range(len(spell)), key=lambda at: spell[at].celsius) + 1 :]


def _warmth(reading: Reading) -> float:
    return min(reading.worked_s / _DIE_WARMS_S, 1)
