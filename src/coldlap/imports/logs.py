"""What the importers of runners' logs share."""

from collections.abc import Sequence

from coldlap.core.lap import Lap
from coldlap.imports.draft import Draft
from coldlap.imports.source import Source
from coldlap.runners.log import Timings
from coldlap.verdicts.figures import metrics_of


def text_of(source: Source) -> str:
    """Also of a log that was copied from a web page."""
    return source.text().replace("\N{NO-BREAK SPACE}", " ")


def draft_of(source: Source, processes: Sequence[Timings]) -> Draft:
    """Each process is a lap, so several give an interval."""
    laps = tuple(lap_of(source, timings) for timings in processes)
    return Draft(
        metrics=dict(metrics_of(laps)),
        laps=laps,
        notes=tuple(dict.fromkeys(note for lap in laps for note in lap.notes)),
    )


def lap_of(source: Source, timings: Timings) -> Lap:
    duration_s = sum(timings.samples_ms) / 1000
    return Lap(started_at=source.saved_at, duration_s=duration_s, **timings.model_dump())
