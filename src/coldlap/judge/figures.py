"""What the laps of a job add up to, and whether that can be trusted."""

import re
from collections.abc import Iterator, Sequence
from statistics import median

from coldlap.core.lap import Lap
from coldlap.core.metric import TAILS, Estimate, samples_needed
from coldlap.core.pool import Sampling
from coldlap.core.result import Result
from coldlap.core.words import counted
from coldlap.judge.intervals import estimate

_CROWDED_CORES = 0.5


def metrics_of(laps: Sequence[Lap], sampling: Sampling | None = None) -> dict[str, Estimate]:
    """`sampling` is what decided how many laps there are, if anything did."""
    may_stop = sampling is not None and sampling.min_laps < sampling.max_laps
    figures: dict[str, list[float]] = {}
    for lap in laps:
        for name, value in lap.figures.items():
            figures.setdefault(name, []).append(value)
    return {
        name: estimate(values, stopped_by_width=may_stop)
        for name, values in figures.items()
        # In a fixed time the fast laps have the most samples, so they alone would flatter a tail.
        if name not in TAILS or len(values) == len(laps)
    }


def left_out_of(laps: Sequence[Lap]) -> str:
    """The note on the laps that were marked. It is empty if none was."""
    marks = [lap.marks[0] for lap in laps if lap.marks]
    return f"{counted(len(marks), 'lap')} left out: {marks[0]}." if marks else ""


def summed_up(result: Result, laps: Sequence[Lap], sampling: Sampling) -> Result:
    """Marked laps give figures only when there are no others, and then untrusted ones."""
    good = [lap for lap in laps if not lap.marks]
    metrics = metrics_of(good or laps, sampling)
    width = metrics["latency_ms"].half_width
    reasons = tuple(_doubts(laps, good, width, sampling))
    notes = [*dict.fromkeys(note for lap in laps for note in lap.notes)]
    if not reasons and len(good) < len(laps):
        notes.append(left_out_of(laps))
    if not reasons and width and width > sampling.precision:
        notes.append(_too_wide(width, f"aims at ±{sampling.precision:.1%}", good))
    return result.but(
        status="measured",
        trusted=not reasons,
        precise=width is not None and width <= sampling.precision,
        reasons=reasons,
        notes=tuple(notes),
        metrics=metrics,
        samples_needed={name: samples_needed(name) for name in TAILS if name not in metrics},
    )


def _doubts(
    laps: Sequence[Lap], good: Sequence[Lap], width: float | None, sampling: Sampling
) -> Iterator[str]:
    if len(good) < sampling.min_laps:
        yield (
            f"Only {len(good)} of {counted(len(laps), 'lap')} met the pool's conditions, "
            f"and it needs {sampling.min_laps}."
        )
        # Marks of one kind differ only in their figures.
        kinds = {re.sub(r"[\d.]+", "", mark): mark for lap in laps for mark in lap.marks}
        yield from (f"{mark[0].upper()}{mark[1:]}." for mark in list(kinds.values())[:5])
    elif width is None:
        yield "One lap gives no interval. Ask for at least 6 with --laps, or leave it out."
    elif width > sampling.trust_within:
        yield _too_wide(width, f"trusts at most ±{sampling.trust_within:.0%}", good)


def _too_wide(width: float, limit: str, laps: Sequence[Lap]) -> str:
    others = median(lap.other_cores or 0 for lap in laps)
    crowded = f"Other processes kept {others:.1f} cores busy: stop them, or ask"
    return (
        f"The interval is ±{width:.1%}, where the pool {limit}. "
        f"{crowded if others > _CROWDED_CORES else 'Ask'} for more laps with --laps."
    )
