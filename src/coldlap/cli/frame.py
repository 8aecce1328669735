"""What every command is made of."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table

from coldlap.judge.outcomes import DONE, Gate
from coldlap.output.blocks import SHOWN_ROWS, Block, print_blocks


class Reply(NamedTuple):
    """A command's answer, for programs and for people."""

    json: object
    """Plain values and pydantic models."""
    render: Callable[[Console], object]
    """The console has markup off, so users' text stays text."""
    status: int = DONE
    serving: tuple[ExitStack, Callable[[], None] | None] | None = None
    """For a server: what to close in the end, and what to do until it is interrupted."""


def reply_of(
    json: object, blocks: Iterable[Block], status: int = DONE, rows: int = SHOWN_ROWS
) -> Reply:
    return Reply(json, lambda console: print_blocks(console, blocks, rows), status)


def add_gate_flags(parser: argparse.ArgumentParser, outcomes: Iterable[str]) -> None:
    when = {
        "slower": "something is confirmed to be slower",
        "unsure": "a verdict is unsure, or a requirement's limit lies within the interval",
    }
    for each in outcomes:
        help_text = f"Exit with 3 if {when[each]}."
        parser.add_argument(f"--fail-if-{each}", action="store_true", help=help_text)


def gate_of(args: argparse.Namespace) -> Gate:
    asked = (getattr(args, key, None) for key in ("fail_if_slower", "fail_if_unsure", "require"))
    return Gate(*map(bool, asked))


class Listing(NamedTuple):
    """`{key: [items]}`, for a list that may not fit in memory."""

    key: str
    items: Iterable[object]


def json_text(value: object) -> Iterator[str]:
    from pydantic_core import to_json

    if isinstance(value, Listing):
        yield f'{{"{value.key}":['
        for at, item in enumerate(value.items):
            yield "," * bool(at) + to_json(item, inf_nan_mode="null").decode()
        yield "]}\n"
    else:
        yield to_json(value, inf_nan_mode="null").decode() + "\n"


class Names(argparse.Action):
    """A list given by repeating an argument or with commas. An empty one is an error."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        given = [values] if isinstance(values, str) else values or []
        names = [name.strip() for value in given for name in value.split(",")]
        if not all(names):
            raise argparse.ArgumentError(self, "a name in the list is empty; give one or remove it")
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or []), *names] or None)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def span_s(text: str) -> float:
    from coldlap.core.words import seconds_in

    try:
        return seconds_in(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def table(*headers: str, right: Sequence[str] = ()) -> Table:
    """A plain table that wraps a long cell and never cuts it."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        made.add_column(header, justify="right" if header in right else "left", overflow="fold")
    return made
