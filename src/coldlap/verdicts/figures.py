"""How many laps a job takes, and what they add up to. Pure."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.core.pool import Sampling
from coldlap.core.result import Result
from coldlap.core.words import counted
from coldlap.stats.interval import estimate

RERUNS = 2
"""How often a marked lap is run again."""

_CROWDED_CORES = 0.5


def wants_more(laps: Sequence[Lap], sampling: Sampling, spent_s: float) -> bool:
    """Whether to go on past the least number of laps."""
    good = [lap for lap in laps if not lap.marks]
    if len(good) >= sampling.max_laps or spent_s >= sampling.budget_s:
        return False
    width = metrics_of(good)["latency_ms"].half_width
    return width is None or width > sampling.precision


def metrics_of(laps: Sequence[Lap]) -> dict[str, Estimate]:
    figures: dict[str, list[float]] = defaultdict(list)
    for lap in laps:
        for name, value in lap.figures.items():
            figures[name].append(value)
    return {name: estimate(values) for name, values in figures.items()}


def summed_up(result: Result, laps: Sequence[Lap], sampling: Sampling) -> Result:
    """Marked laps give figures only when there are no others, and then untrusted ones."""
    good = [lap for lap in laps if not lap.marks]
    metrics = metrics_of(good or laps)
    trusted = len(good) >= sampling.min_laps
    marks = dict.fromkeys(mark for lap in laps for mark in lap.marks)
    shortfall = (
        f"Only {len(good)} of {counted(sampling.min_laps, 'lap')} met the pool's conditions."
    )
    notes = [*dict.fromkeys(note for lap in laps for note in lap.notes)]
    if trusted and len(good) < len(laps):
        notes.append(f"{counted(len(laps) - len(good), 'lap')} left out: {next(iter(marks))}")
    if (width := metrics["latency_ms"].half_width) and width > sampling.precision:
        notes.append(_too_wide(width, good or laps, sampling))
    return result.but(
        status="measured",
        trusted=trusted,
        reasons=() if trusted else (shortfall, *list(marks)[:5]),
        notes=tuple(notes),
        metrics=metrics,
    )


def _too_wide(width: float, laps: Sequence[Lap], sampling: Sampling) -> str:
    others = median(lap.other_cores or 0 for lap in laps)
    step = (
        f"Other processes kept {others:.1f} cores busy: stop them, or ask"
        if others > _CROWDED_CORES
        else "Ask"
    )
    return (
        f"The interval is ±{width:.1%}, where the pool aims at ±{sampling.precision:.1%}. "
        f"{step} for more laps with --laps."
    )
