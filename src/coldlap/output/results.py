"""Results for a person to read, and as CSV."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence

from coldlap.core.base import describe
from coldlap.core.metric import METRICS, Metric
from coldlap.core.requirement import Requirement
from coldlap.core.result import Delivery, Result
from coldlap.core.words import counted, figure, with_interval
from coldlap.judge.figures import left_out_of
from coldlap.output.blocks import Block, Note, Row, Table, Tone

_SPARE_COLUMNS = ("first inference", "p99", "p90", "size", "load")
_TONES: dict[str, Tone] = {"failed": "bad", "broken": "bad", "met": "good"}


def result_blocks(results: Sequence[Result], *, dated: bool = False) -> Iterator[Block]:
    """The table of some results. Unless they are `dated`, it is brief, and their notes follow."""
    if not (rows := rows_of(results, dated=dated)):
        return
    # What all rows share is said once, which keeps the table narrow.
    same = [
        key
        for key in ("weights", "pool", "device", "params", "inputs")
        if key in rows[0] and len({row[key] for row in rows}) == 1
    ]
    shared = ", ".join(f"{key}: {rows[0][key]}" for key in same if rows[0][key])
    alike = {
        k: v for k, v in results[0].params.items() if all(r.params.get(k) == v for r in results)
    }
    if alike and "params" not in same:
        shared = ", ".join(filter(None, [shared, f"params: {describe(alike)}"]))
        own = ({k: v for k, v in each.params.items() if k not in alike} for each in results)
        rows = [
            {**row, "params": describe(each) or "-"} for row, each in zip(rows, own, strict=True)
        ]
    has_figures = any(result.metrics for result in results)
    if said := "; ".join(filter(None, [shared, "95 % intervals in brackets" * has_figures])):
        yield Note(said)
    left_out = {*same, *(() if dated else _not_asked_for(results))}
    rows = [{key: text for key, text in row.items() if key not in left_out} for row in rows]
    yield Table(rows, spare_columns=_SPARE_COLUMNS)
    if not dated:
        yield from result_notes(list(map(_without_made_up_laps, results)))


def _without_made_up_laps(result: Result) -> Result:
    """A few marked laps that were run again ask nothing of the user."""
    are_few = 2 * result.counted_laps > len(result.laps)
    unsaid = left_out_of(result.laps) if are_few else None
    return result.model_copy(update={"notes": [note for note in result.notes if note != unsaid]})


def _not_asked_for(results: Sequence[Result]) -> Iterator[str]:
    """Yields the columns that a run leaves to `coldlap results`, unless a limit is set on them."""
    limits = (Requirement.parse(each.requirement) for r in results for each in r.requirements)
    asked = {each.metric for each in limits}
    if any("load_mode" in each.params for each in results):
        asked.add("load_ms")
    details = {"p90_ms", "p99_ms", "first_inference_ms", "load_ms", "first_token_ms"}
    if all("decode_tokens_per_s" in each.metrics for each in results if each.metrics):
        details.add("latency_ms")
    yield from (METRICS[name].label for name in details - asked)
    yield "laps"
    if not any(each.program and each.program.quality for each in results):
        yield "quality"


def result_notes(results: Sequence[Result]) -> Iterator[Note]:
    """The warnings of their programs, and each one's reasons, requirements and notes."""
    programs = {(each.model, each.config): each.program for each in results if each.program}
    for (model, config), program in programs.items():
        if program.quality and program.quality.on_text:
            yield Note(f"{model} {config}: {program.quality.describe()}.")
        yield from (Note(f"{model} {config}: {line}", "warn") for line in program.warnings)
    for result in results:
        if result.reasons:
            what = "is untrusted" if result.status == "measured" else result.status
            text = f"{result.title} {what}: {' '.join(result.reasons)}"
            yield Note(text, _TONES.get(result.status, "warn"))
        for check in result.requirements if result.status != "failed" else ():
            yield Note(f"{result.title}: {check.in_words}", _TONES.get(check.gate_outcome, "warn"))
        yield from (
            Note(f"{result.title}: {note}" if results[1:] else note) for note in result.notes
        )


def delivery_notes(deliveries: Sequence[Delivery]) -> Iterator[Note]:
    """Says where the records went, unless that is the home's own folder, and what still waits."""
    sent = [each.location for each in deliveries if not each.error]
    if sent and os.environ.get("COLDLAP_PUBLISH_URL"):
        where = sent[0] if len(sent) == 1 else os.path.commonpath(sent).replace(":/", "://", 1)
        yield Note(f"v3 records ({counted(len(sent), 'file')}): {where}")
    if waiting := [each for each in deliveries if each.error]:
        yield Note(
            f"The results are stored, but {counted(len(waiting), 'v3 file')} could not be sent: "
            f"{waiting[0].error} The next run, or `coldlap up`, sends them.",
            "warn",
        )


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
