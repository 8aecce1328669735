"""Holds a lap against its device's usual speed, and learns that speed from the laps that count.

The usual time of the runner's fixed workload is the lower quartile of its latest times. Noise only
ever slows, so a few good laps correct a bad first day, and no slow day can teach a worse speed.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import quantiles
from typing import NamedTuple

from coldlap.core.base import digest
from coldlap.core.device import UsualSpeed
from coldlap.core.lap import Lap
from coldlap.core.pool import Device
from coldlap.core.words import DAY_S

_KEPT = 100
_LEAST_TO_FOLLOW = 6
"""So many slow laps in a row are the new usual speed, if they span a day or the system is new."""
_MOST_SPEEDS = 64
_LOW_CEILING = 95

Speeds = Mapping[str, UsualSpeed]

_WAS_BUSY = (
    "The device was busy or slow. All sides met that alike, so their ratios hold, but their own "
    "times may be too long."
)


class Rules(NamedTuple):
    max_slowdown: float
    setting: str
    """What else sets the speed, such as the clocks and the threads."""
    device: Device


def judged(lap: Lap, speeds: Speeds, rules: Rules) -> tuple[Lap, Speeds]:
    """Returns the lap with its slowdown and any mark, and the speeds with what it taught."""
    if (lap.queued_share or 0) > rules.max_slowdown / 2:
        mark = (
            f"kept waiting: other processes had its cores for {lap.queued_share:.0%} of the time. "
            "Stop them"
        )
        lap = lap.but(marks=(*lap.marks, mark))
    system = digest(rules.device.os, *map(rules.device.fingerprint.get, ("build", "kernel")))[:12]
    times_ms, learnt = _by_setting(lap, rules), dict(speeds)
    for key, ms in times_ms.items() if not lap.marks else ():
        known = learnt.pop(key, UsualSpeed(system=system))
        learnt[key], why = _after(known, ms, lap.started_at.timestamp(), system, rules)
        if why:
            slower = _usual_ms(learnt[key]) / _usual_ms(known) - 1
            note = f"The device has been {slower:.0%} slower {why}, so that is now its usual speed."
            lap = lap.but(notes=(*lap.notes, note))
    lap = with_slowdown(lap, learnt, rules)
    if (lap.slowdown or 0) > 1 + rules.max_slowdown and not lap.marks:
        lap = lap.but(marks=(f"slow: {_how_slow(lap)}. {_cause(lap)}",))
    return lap, dict(list(learnt.items())[-_MOST_SPEEDS:])


def noted(lap: Lap, speeds: Speeds, rules: Rules) -> Lap:
    """For a lap that took turns. The other side met the same device, so their ratio holds."""
    lap = with_slowdown(lap, speeds, rules)
    if max((lap.slowdown or 0) - 1, lap.queued_share or 0) <= rules.max_slowdown:
        return lap
    return lap.but(notes=(*lap.notes, _WAS_BUSY))


def notes_on(laps: Sequence[Lap]) -> list[str]:
    """Each note of these laps once. A few slow laps move no median, so they go unmentioned."""
    counts = Counter(note for lap in laps for note in lap.notes)
    return [note for note, count in counts.items() if note != _WAS_BUSY or 4 * count > len(laps)]


def with_slowdown(lap: Lap, speeds: Speeds, rules: Rules) -> Lap:
    times_ms = _by_setting(lap, rules)
    ratios = [ms / _usual_ms(speeds[key]) for key, ms in times_ms.items() if key in speeds]
    return lap.but(slowdown=round(max(ratios), 3)) if ratios else lap


def _by_setting(lap: Lap, rules: Rules) -> dict[str, float]:
    return {f"{kind}, {rules.setting}": ms for kind, ms in lap.check_ms.items()}


def _usual_ms(speed: UsualSpeed) -> float:
    times_ms = speed.usual_ms
    return quantiles(times_ms, method="inclusive")[0] if times_ms[1:] else times_ms[0]


def _after(
    speed: UsualSpeed, ms: float, at: float, system: str, rules: Rules
) -> tuple[UsualSpeed, str | None]:
    """Returns the speed after one more time, and since when it is slower if that now lasts."""
    if not speed.usual_ms or ms <= _usual_ms(speed) * (1 + rules.max_slowdown):
        return UsualSpeed(system=system, usual_ms=(*speed.usual_ms, ms)[-_KEPT:]), None
    slow_ms, since = (*speed.slow_ms, ms)[-_KEPT:], speed.slow_since or at
    is_new = system != speed.system
    if len(slow_ms) >= _LEAST_TO_FOLLOW and (is_new or at - since >= DAY_S):
        why = "since its system changed" if is_new else "for over a day"
        return UsualSpeed(system=system, usual_ms=slow_ms), why
    return speed.but(slow_ms=slow_ms, slow_since=since), None


def _how_slow(lap: Lap) -> str:
    return f"a fixed workload took {(lap.slowdown or 1) - 1:.0%} longer than usual on this device"


def _cause(lap: Lap) -> str:
    if causes := [*lap.before.causes, *lap.after.causes]:
        return causes[0][0].upper() + causes[0][1:]
    for name, percent in lap.after.ceilings_percent.items():
        if percent < _LOW_CEILING:
            return f"{name} is held to {percent:.0f} % of its top frequency. Check the power mode"
    if (lap.other_cores or 0) > 0.5:
        return f"Other processes kept {lap.other_cores:.1f} cores busy. Stop them"
    return "No sensor shows why. Look for a limiter in its hardware, or for other work on it"
