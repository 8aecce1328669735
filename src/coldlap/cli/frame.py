"""What every command is made of, and how its reply or error becomes output and an exit status."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from typing import Any, NamedTuple

from pydantic_core import to_json
from rich.console import Console

from coldlap.core.errors import ColdlapError, InputError, ProgramError
from coldlap.core.words import seconds_in
from coldlap.judge.outcomes import DONE, JOB_FAILED, WRONG_INPUT, Gate
from coldlap.output.blocks import SHOWN_ROWS, Block, print_blocks
from coldlap.system.clock import Interrupted, stopping


class Reply(NamedTuple):
    """A command's answer, for programs and for people."""

    json: object
    """Plain values and pydantic models."""
    render: Callable[[Console], object]
    """The console has markup off, so users' text stays text."""
    status: int = DONE
    serving: tuple[ExitStack, Callable[[], None] | None] | None = None
    """For a server: what to close in the end, and what to do until it is interrupted."""


class Listing(NamedTuple):
    """`{key: [items]}`, for a list that may not fit in memory."""

    key: str
    items: Iterable[object]


Execute = Callable[[argparse.Namespace], Reply]
Argument = Callable[[argparse.ArgumentParser], object]


class Command(NamedTuple):
    declared: Sequence[Argument]
    execute: Execute

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        for add_to in self.declared:
            add_to(parser)


def command(*arguments: Argument) -> Callable[[Execute], Command]:
    """Makes a function a command that takes these arguments."""
    return lambda execute: Command(arguments, execute)


def argument(name: str, value: str | None, help_text: str, **settings: Any) -> Argument:
    """`value` stands for what is typed. The help is whole sentences, like that of a request."""
    return lambda parser: parser.add_argument(name, metavar=value, help=help_text, **settings)


def switch(name: str, help_text: str) -> Argument:
    return lambda parser: parser.add_argument(name, action="store_true", help=help_text)


HOST = argument(
    "--host",
    None,
    "The address to listen on. Beyond loopback, set PREFECT_SERVER_API_AUTH_STRING.",
    default="127.0.0.1",
)


def reply_of(
    json: object, blocks: Iterable[Block], status: int = DONE, rows: int = SHOWN_ROWS
) -> Reply:
    return Reply(json, lambda console: print_blocks(console, blocks, rows), status)


def text_reply(json: object, text: Iterable[str], status: int = DONE) -> Reply:
    """A reply for another program to read, such as Markdown or CSV. It is written as it is."""
    return Reply(json, lambda console: console.file.writelines(text), status)


def answer(execute: Execute, args: argparse.Namespace) -> int:
    """Runs a command, prints its reply or its error, and returns the exit status."""
    _show_progress()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _interrupt)
    try:
        # Whatever a library prints must not end up inside the JSON.
        with redirect_stdout(sys.stderr if args.json else sys.stdout):
            reply = execute(args)
        stack, serve = reply.serving or (ExitStack(), None)
        with stack:
            if args.json:
                sys.stdout.writelines(json_text(reply.json))
            else:
                reply.render(console())
            sys.stdout.flush()
            if serve:
                with suppress(KeyboardInterrupt, Interrupted):
                    serve()
                print("Stopping.", file=sys.stderr)
    except Interrupted:
        raise KeyboardInterrupt from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (ColdlapError, OSError) as error:
        print(f"coldlap: {error}", file=sys.stderr)
        if args.json:
            sys.stdout.writelines(json_text({"error": str(error), "fault": _fault_of(error)}))
        return WRONG_INPUT if isinstance(error, InputError) else JOB_FAILED
    return reply.status


def console() -> Console:
    # A pipe has no width, and a row that is not wrapped can be searched.
    width = None if sys.stdout.isatty() else 400
    return Console(markup=False, emoji=False, highlight=False, width=width)


def json_text(value: object) -> Iterator[str]:
    if isinstance(value, Listing):
        yield f'{{"{value.key}":['
        for at, item in enumerate(value.items):
            yield "," * bool(at) + to_json(item, inf_nan_mode="null").decode()
        yield "]}\n"
    else:
        yield to_json(value, inf_nan_mode="null").decode() + "\n"


def add_gate_flags(parser: argparse.ArgumentParser, outcomes: Iterable[str]) -> None:
    when = {
        "slower": "a program is confirmed to be slower, or of worse quality",
        "unsure": "a verdict is unsure, or a requirement's limit lies within the interval",
    }
    for each in outcomes:
        switch(f"--fail-if-{each}", f"Exit with 3 if {when[each]}.")(parser)


def gate_of(args: argparse.Namespace) -> Gate:
    asked = (getattr(args, key, None) for key in ("fail_if_slower", "fail_if_unsure", "require"))
    return Gate(*map(bool, asked))


class Names(argparse.Action):
    """A list given by repeating an argument or with commas. An empty one is an error."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, values: Any, flag: object = None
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
    try:
        return seconds_in(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _fault_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return "input"
    return "program" if isinstance(error, ProgramError) else "lab"


def _interrupt(_signal: int, _frame: object) -> None:
    """Tells every thread to wind down. A second signal does not cut the clean-up short."""
    if not stopping.is_set():
        stopping.set()
        raise KeyboardInterrupt


def _show_progress() -> None:
    logger = logging.getLogger("coldlap")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
