"""What the importers of runners' logs share."""

from collections.abc import Sequence
from itertools import accumulate

from coldlap.core.lap import Lap
from coldlap.core.words import counted
from coldlap.imports.draft import Draft
from coldlap.imports.source import Source
from coldlap.judge.figures import metrics_of
from coldlap.runners.log import Timings

_TOO_SHORT = "it ran far fewer iterations than the rest of the log"


def text_of(source: Source) -> str:
    """Also of a log that was copied from a web page."""
    return source.text().replace("\N{NO-BREAK SPACE}", " ")


def draft_of(source: Source, processes: Sequence[Timings]) -> Draft:
    """Each process is a lap, so several give an interval.

    Laps weigh the same. So one with under half the usual number of iterations is marked, and gives
    only the figures that the others lack.
    """
    as_logged = tuple(lap_of(source, timings) for timings in processes)
    counts = [each.iterations or len(each.samples_ms) for each in processes]
    usual = _usual(counts)
    laps = tuple(
        lap.but(
            samples_ms=lap.samples_ms if timings.mean_ms is None else (timings.mean_ms,),
            marks=(_TOO_SHORT,) if 2 * count < usual else (),
        )
        for lap, timings, count in zip(as_logged, processes, counts, strict=True)
    )
    good = [lap for lap in laps if not lap.marks]
    notes = [*dict.fromkeys(note for lap in laps for note in lap.notes)]
    if len(good) < len(laps):
        notes.append(f"{counted(len(laps) - len(good), 'lap')} left out: {_TOO_SHORT}.")
    return Draft(
        metrics={**metrics_of(laps), **metrics_of(good)},
        laps=laps,
        notes=tuple(notes),
        unweighted=Draft(metrics=dict(metrics_of(as_logged)), laps=as_logged),
    )


def _usual(counts: Sequence[int]) -> int:
    """The number of iterations in the process that holds the log's middle iteration."""
    ordered, half = sorted(counts), sum(counts) / 2
    pairs = zip(ordered, accumulate(ordered), strict=True)
    return next(count for count, so_far in pairs if so_far >= half)


def lap_of(source: Source, timings: Timings) -> Lap:
    duration_s = sum(timings.samples_ms) / 1000
    return Lap(started_at=source.saved_at, duration_s=duration_s, **timings.model_dump())
