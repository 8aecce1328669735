"""Results as rows: for a terminal, a run's page, Markdown and CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from coldlap.core.base import describe
from coldlap.core.metric import METRICS, Metric
from coldlap.core.result import Result
from coldlap.core.words import figure, with_interval

Row = dict[str, str]

_CSV_WORDS = "id run model config weights pool device runtime commit status".split()  # noqa: SIM905
_CSV_REST = "params reasons ended_at trusted simulated metric median low high".split()  # noqa: SIM905
CSV_DETAILS = frozenset({"params", "clocks", "runner", "method", "platform", "labels", "reasons"})
"""What the last column holds as JSON, so that `coldlap import` puts a result back in its series."""


def rows_of(results: Sequence[Result], *, dated: bool = False) -> list[Row]:
    """A row for each result, with a column for each metric that any of them has."""
    found = dict.fromkeys(name for result in results for name in result.metrics)
    names = [name for name in METRICS if name in found] + [n for n in found if n not in METRICS]
    qualities = [each.program.describe_quality() if each.program else "" for each in results]
    any_unusual_inputs = any(result.describe_inputs() for result in results)
    return [
        ({"ended (UTC)": f"{each.ended_at:%Y-%m-%d %H:%M}", "id": each.id} if dated else {})
        | {"model": each.model, "config": each.config, "weights": each.weights, "pool": each.pool}
        | ({"device": each.device or "-"} if dated else {})
        | {"params": describe(each.params)}
        | ({"inputs": each.describe_inputs() or "-"} if any_unusual_inputs else {})
        | {_metric(name).label: cell(each, name) for name in names}
        | ({"quality": quality or "-"} if any(qualities) else {})
        | {"laps": str(each.counted_laps), "status": status_of(each)}
        for each, quality in zip(results, qualities, strict=True)
    ]


def cell(result: Result, name: str) -> str:
    """The figures that decide have their interval. Missing is a dash, never 0."""
    if not (estimate := result.metrics.get(name)):
        return "-"
    if name in ("load_ms", "peak_memory_mb", "first_token_ms", "first_inference_ms", "size_mb"):
        return f"{figure(estimate.median)} {_metric(name).unit}"
    return with_interval(estimate, _metric(name).unit)


def status_of(result: Result) -> str:
    trust = "untrusted" if not result.trusted else "rough" if result.precise is False else "trusted"
    word = trust if result.status == "measured" else result.status
    return word + ", simulated" * result.simulated


def as_markdown(rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    lines = [
        map(escaped, rows[0]),
        ["---"] * len(rows[0]),
        *(map(escaped, r.values()) for r in rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def escaped(text: str) -> str:
    """Text that stays text in Markdown, and on one line."""
    return re.sub(
        r"[\\`*\[\]<>|~&#@$:]|\b_|_\b", lambda sign: f"\\{sign[0]}", " ".join(text.split())
    )


def as_csv(results: Iterable[Result]) -> str:
    return "".join(csv_text(results))


def csv_text(results: Iterable[Result]) -> Iterator[str]:
    """The header, then a line for each metric of each result, and one for a result with none."""
    yield _csv_lines([(*_CSV_WORDS, *_CSV_REST, "details")])
    for each in results:
        words = [getattr(each, key) or "" for key in _CSV_WORDS]
        words += [describe(each.params), " ".join(each.reasons)]
        common = [*map(inert, words), each.ended_at.isoformat(), each.trusted, each.simulated]
        figures: list[tuple[object, ...]]
        figures = [(inert(name), e.median, e.low, e.high) for name, e in each.metrics.items()]
        details = each.model_dump_json(include=set(CSV_DETAILS), exclude_defaults=True)
        yield _csv_lines([*common, *line, details] for line in figures or [("", None, None, None)])


def _csv_lines(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip(" '").startswith(tuple("=+-@\t\r")) else text


def _metric(name: str) -> Metric:
    return METRICS.get(name) or Metric(name, "")
