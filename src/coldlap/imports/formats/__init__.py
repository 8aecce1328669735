"""The built-in importers, and what those of tools' tables and of runners' logs share."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

from coldlap.core.lap import Lap
from coldlap.core.words import counted
from coldlap.imports.cells import BadRowError, Row
from coldlap.imports.draft import Draft
from coldlap.imports.notation import Numbers
from coldlap.imports.source import Source
from coldlap.judge.figures import metrics_of
from coldlap.runners.log import Timings

_TOO_SHORT = "it ran far fewer iterations than the rest of the log"


def known(**names: object) -> dict[str, str]:
    """Those of the names that are given, as a draft's `about` takes them."""
    return {role: str(name) for role, name in names.items() if name}


def keys_of(cells: dict[str, Any]) -> set[str]:
    return set(map(_snake_case, cells))


def tool_rows(source: Source, text: Collection[str]) -> Iterator[Row]:
    """The rows with keys in snake case, and numbers as numbers except under the keys in `text`."""
    numbers = Numbers(
        source,
        lambda: ((line, cell) for line, cells in source.rows() for cell in cells.values()),
        may_be_european=source.has_semicolons,
    )
    for line, cells in source.rows():
        typed = {_snake_case(key): cell for key, cell in cells.items()}
        for key in typed.keys() - text:
            with suppress(BadRowError):
                value, beside = numbers.read(key, typed[key], line)
                typed[key] = typed[key] if beside else int(value) if value.is_integer() else value
        yield Row(line, typed)


def text_of(source: Source) -> str:
    """The whole log, with plain spaces also where it was copied from a web page."""
    return source.text().replace("\N{NO-BREAK SPACE}", " ")


def draft_of(source: Source, processes: Sequence[Timings], **fields: Any) -> Draft:
    """A draft with these fields, in which each process is a lap, so that several give an interval.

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
        **fields,
    )


def lap_of(source: Source, timings: Timings) -> Lap:
    duration_s = sum(timings.samples_ms) / 1000
    return Lap(started_at=source.saved_at, duration_s=duration_s, **timings.model_dump())


def _usual(counts: Sequence[int]) -> int:
    """The number of iterations in the process that holds the log's middle iteration."""
    ordered, half = sorted(counts), sum(counts) / 2
    pairs = zip(ordered, accumulate(ordered), strict=True)
    return next(count for count, so_far in pairs if so_far >= half)


@lru_cache(maxsize=1024)
def _snake_case(key: str) -> str:
    return re.sub(r"\s+", "_", key.strip().lower())
