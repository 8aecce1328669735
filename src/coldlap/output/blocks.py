"""An answer as blocks, and their writers for a terminal and for Markdown.

`web/templates/blocks.html` writes them as HTML. Every text in a block is plain text.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from coldlap.core.metric import Estimate

if TYPE_CHECKING:
    from rich.console import Console

Row = Mapping[str, str]
Tone = Literal["plain", "good", "warn", "bad"]

_STYLES = {"plain": "dim", "good": "green", "warn": "yellow", "bad": "red"}


class Heading(NamedTuple):
    text: str


class Sentence(NamedTuple):
    """What was found."""

    text: str
    tone: Tone = "plain"
    in_short: str = ""
    """A word or two that head the Markdown in its place, if it comes first."""


class Note(NamedTuple):
    text: str
    tone: Tone = "plain"


class Table(NamedTuple):
    rows: Sequence[Row]
    """Each has the same keys, which are the columns."""
    is_long: bool = False
    """If so, text shows only its first rows."""
    spare_columns: Sequence[str] = ()
    """Those that a narrow terminal leaves out, in this order."""


class Facts(NamedTuple):
    """Details for a page or Markdown. A terminal leaves them out."""

    title: str
    facts: Row


class Dot(NamedTuple):
    label: str
    x: Estimate
    y: Estimate
    tone: Tone = "plain"
    mark: str = ""
    """A sign or two to write inside it."""
    is_joined: bool = False
    """Whether the chart's line runs through it."""


class Chart(NamedTuple):
    """Dots with their intervals, for a page. Text leaves it out."""

    x_label: str
    y_label: str
    dots: Sequence[Dot]
    caption: str = ""
    x_limits: Sequence[float] = ()
    y_limits: Sequence[float] = ()
    """Where dashed lines are drawn."""
    levels: Sequence[tuple[str, float]] = ()
    """What has a label and a y, but no x."""
    is_line: bool = False
    """Whether a line through the dots is drawn in their place."""


class Bars(NamedTuple):
    """A bar for each name, for a page. Text leaves it out."""

    unit: str
    bars: Sequence[tuple[str, Estimate, Tone]]
    caption: str = ""


Block = Heading | Sentence | Note | Table | Facts | Chart | Bars

SHOWN_ROWS = 10


def print_blocks(console: "Console", blocks: Iterable[Block], rows: int = SHOWN_ROWS) -> None:
    for block in _shortened(blocks, rows):
        match block:
            case Heading(text):
                console.print(f"\n{text}", style="bold", soft_wrap=True)
            case Sentence(text):
                console.print(text, style="bold", soft_wrap=True)
            case Note(text, tone):
                console.print(text, style=_STYLES[tone], soft_wrap=True)
            case Table() if block.rows:
                _print_table(console, block)


def markdown_of(blocks: Iterable[Block], rows: int = SHOWN_ROWS) -> str:
    parts: list[str] = []
    for block in _shortened(blocks, rows):
        match block:
            case Sentence(text, _, in_short) if in_short and not parts:
                parts += [f"## coldlap: {escaped(in_short)}\n", f"{escaped(text)}\n"]
            case Heading(text) | Sentence(text) if not parts:
                parts.append(f"## coldlap: {escaped(text)}\n")
            case Heading(text):
                parts.append(f"### {escaped(text)}\n")
            case Sentence(text) | Note(text):
                parts.append(f"{escaped(text)}\n")
            case Facts(title, facts):
                said = "; ".join(f"{name}: {text}" for name, text in facts.items() if text)
                parts.append(f"**{escaped(title)}.** {escaped(said)}\n")
            case Table([first, *_] as listed):
                lines = [first, ["---"] * len(first), *(row.values() for row in listed)]
                parts.append("".join(f"| {' | '.join(map(escaped, line))} |\n" for line in lines))
    return "\n".join(parts)


def escaped(text: str) -> str:
    """Returns text that stays text in Markdown, on one line."""
    return re.sub(
        r"[\\`*\[\]<>|~&#@$:]|\b_|_\b", lambda sign: f"\\{sign[0]}", " ".join(text.split())
    )


def _shortened(blocks: Iterable[Block], rows: int) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Table) and block.is_long and block.rows[rows:]:
            yield block._replace(rows=block.rows[:rows])
            yield Note(f"{len(block.rows) - rows} more rows are not shown. --top shows more.")
        else:
            yield block


def _print_table(console: "Console", table: Table) -> None:
    """Prints a table, or a paragraph for each row where a table would not fit."""
    from rich.table import Table as Grid

    widths = {
        key: max(len(key), *(len(row[key]) for row in table.rows)) + 2 for key in table.rows[0]
    }
    spare, left_out = [key for key in table.spare_columns if key in widths], []
    # A table that lacks a few figures is easier to read than a paragraph for each of many rows.
    if (
        table.rows[1:]
        and sum(widths.values()) - sum(map(widths.__getitem__, spare)) <= console.width
    ):
        while sum(widths.values()) > console.width:
            left_out.append(spare.pop(0))
            del widths[left_out[-1]]
    if sum(widths.values()) <= console.width:
        grid = Grid(box=None, pad_edge=False, header_style="bold")
        for key in widths:
            grid.add_column(key, overflow="fold")
        for row in table.rows:
            grid.add_row(*(row[key] for key in widths))
        console.print(grid)
    else:
        indent = max(map(len, widths)) + 2
        paragraphs = (
            "\n".join(
                f"{key:<{indent}}{text}" for key, text in row.items() if text not in ("", "-")
            )
            for row in table.rows
        )
        console.print("\n\n".join(paragraphs))
    if left_out:
        console.print(f"A wider window, or --json, also has: {', '.join(left_out)}.", style="dim")
