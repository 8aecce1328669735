"""Results, as a person reads them."""

import os
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console

from coldlap.cli.frame import table
from coldlap.core.result import Delivery, Result
from coldlap.core.words import counted
from coldlap.output.results import rows_of

_STYLES = {"failed": "red", "skipped": "yellow", "measured": "yellow"}
_SPARE_COLUMNS = ("first inference", "p99", "p90", "size", "load")


def show_rows(console: Console, rows: Sequence[Mapping[str, str]]) -> None:
    """A table, or a block for each row where a table would not fit."""
    if not rows:
        return
    if _width(rows, rows[0]) <= console.width:
        grid = table(*rows[0])
        for row in rows:
            grid.add_row(*row.values())
        console.print(grid)
        return
    label_width = max(map(len, rows[0])) + 2
    for index, row in enumerate(rows):
        lines = (
            f"{key:<{label_width}}{value}" for key, value in row.items() if value not in ("", "-")
        )
        console.print("\n" * bool(index) + "\n".join(lines))


def show_results(console: Console, results: Sequence[Result], *, dated: bool = False) -> None:
    if not (rows := rows_of(results, dated=dated)):
        return
    # What all rows share is said once, which keeps the table narrow.
    same = [
        key
        for key in ("config", "weights", "pool", "device", "params", "inputs")
        if key in rows[0] and len({row[key] for row in rows}) == 1
    ]
    if shared := [f"{key}: {rows[0][key]}" for key in same if key != "config" and rows[0][key]]:
        console.print(", ".join(shared))
    hidden = set(same) - {"config"}
    columns = [key for key in rows[0] if key not in hidden]
    # A table that lacks a few figures is easier to read than a block for each of many results.
    spare, left_out = [key for key in _SPARE_COLUMNS if key in columns], []
    if rows[1:] and _width(rows, set(columns) - set(spare)) <= console.width:
        while _width(rows, columns) > console.width:
            left_out.append(spare.pop(0))
            columns.remove(left_out[-1])
    show_rows(console, [{key: row[key] for key in columns} for row in rows])
    if any(result.metrics for result in results):
        console.print("Medians over laps, with 95 % intervals in brackets.", style="dim")
    if left_out:
        console.print(f"A wider window, or --json, also has: {', '.join(left_out)}.", style="dim")
    needed = {name: count for each in results for name, count in each.samples_needed.items()}
    if needed and not dated:
        counts = " and ".join(f"{name} needs {count}" for name, count in needed.items())
        console.print(
            f"Laps had too few samples for these percentiles: {counts}. "
            "A --require on one makes them take enough.",
            style="dim",
            soft_wrap=True,
        )


def _width(rows: Sequence[Mapping[str, str]], columns: Iterable[str]) -> int:
    return sum(max(len(key), *(len(row[key]) for row in rows)) + 2 for key in columns)


def show_reasons(console: Console, results: Sequence[Result]) -> None:
    programs = {(each.model, each.config): each.program for each in results if each.program}
    for (model, config), program in programs.items():
        for warning in program.warnings:
            console.print(f"{model} {config}: {warning}", style="yellow", soft_wrap=True)
    for result in results:
        if result.reasons:
            what = "is untrusted" if result.status == "measured" else result.status
            line = f"{result.title} {what}: {' '.join(result.reasons)}"
            console.print(line, style=_STYLES[result.status], soft_wrap=True)
        for check in result.requirements if result.status != "failed" else ():
            style = {"met": "green", "unsure": "yellow", "broken": "red"}[check.gate_outcome]
            console.print(f"{result.title}: {check.in_words}", style=style, soft_wrap=True)
        for note in result.notes:
            console.print(
                f"{result.title}: {note}" if results[1:] else note, style="dim", soft_wrap=True
            )


def show_deliveries(console: Console, deliveries: Sequence[Delivery]) -> None:
    sent = [each.location for each in deliveries if not each.error]
    if sent:
        where = sent[0] if len(sent) == 1 else os.path.commonpath(sent).replace(":/", "://", 1)
        console.print(f"v3 records ({counted(len(sent), 'file')}): {where}", soft_wrap=True)
    if waiting := [each for each in deliveries if each.error]:
        console.print(
            f"The results are stored, but {counted(len(waiting), 'v3 file')} could not be sent: "
            f"{waiting[0].error} The next run, or `coldlap up`, sends them.",
            style="yellow",
            soft_wrap=True,
        )
