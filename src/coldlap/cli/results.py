"""The commands that read the store: `results`, `report` and `dashboard`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from coldlap import api
from coldlap.cli.experiment import add_fields
from coldlap.cli.frame import (
    HOST,
    Listing,
    Names,
    Reply,
    add_gate_flags,
    argument,
    command,
    gate_of,
    json_text,
    positive,
    reply_of,
    span_s,
    text_reply,
)
from coldlap.core.errors import InputError, suggest
from coldlap.core.request import Request
from coldlap.core.result import Result
from coldlap.core.words import seconds_in
from coldlap.experiments.frame import close_abandoned
from coldlap.lab.lab import Lab
from coldlap.output.blocks import Block, Note, Sentence, Table, markdown_of
from coldlap.output.results import csv_text, result_blocks, result_notes, rows_of
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.series import names_of
from coldlap.system.clock import now

_SHOWN = 50


def moment(text: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return now() - timedelta(seconds=seconds_in(text))
    with suppress(ValueError):
        given = datetime.fromisoformat(text)
        return given if given.tzinfo else given.replace(tzinfo=UTC)
    raise ArgumentTypeError(f"{text!r} is neither like 2026-01-31 nor like 7d")


@command(
    argument("ids", "ID", "Show these results, with their notes.", nargs="*", action=Names),
    argument("--model", "NAME", "Only these models.", action=Names),
    argument("--pool", "NAME", "Only these pools.", action=Names),
    argument("--since", "WHEN", "Only since this date (UTC), or in a span like 7d.", type=moment),
    argument(
        "--limit", "N", f"Only the newest N. For a table, the default is {_SHOWN}.", type=positive
    ),
    argument("--ratio", "METRIC/METRIC", "Print the geometric mean of one metric over another."),
    argument("--format", None, "How to print them.", choices=("table", "csv", "json", "markdown")),
)
def results(args: Namespace) -> Reply:
    if args.ratio:
        from coldlap.judge.ratios import metric_ratio

        ratio = metric_ratio(_chosen(args, args.limit, laps=False), args.ratio)
        text = json_text(ratio) if args.format == "json" else [f"{ratio.in_words}\n"]
        return text_reply(ratio, text)
    if args.json or args.format == "json":
        listing = Listing("results", _chosen(args, args.limit))
        return text_reply(listing, json_text(listing))
    if args.format == "csv":
        return text_reply(None, csv_text(_chosen(args, args.limit, laps=False)))
    if args.format == "markdown":
        rows = rows_of(list(_chosen(args, args.limit)), dated=True)
        return text_reply(None, [markdown_of([Table(rows)])])
    return reply_of(None, _table_of(args, list(_chosen(args, args.limit or _SHOWN))))


def _chosen(args: Namespace, limit: int | None, *, laps: bool = True) -> Iterable[Result]:
    if args.ids:
        if args.model or args.pool or args.since or args.limit:
            raise InputError("Give either the ids of results, or filters.")
        return [get_result(Home.open().db, each) for each in args.ids]
    return api.each_result(
        models=args.model, pools=args.pool, since=args.since, limit=limit, laps=laps, lab=args.lab
    )


def _table_of(args: Namespace, shown: list[Result]) -> Iterator[Block]:
    if not shown:
        yield Sentence(f"No result matches. {_next_step(args)}")
    yield from result_blocks(shown, dated=True)
    yield from result_notes(shown if args.ids else [each.but(notes=()) for each in shown])
    if len(shown) == _SHOWN and not (args.limit or args.ids):
        yield Note(f"These are the newest {_SHOWN}. --limit shows more.")


def _next_step(args: Namespace) -> str:
    for what in ("model", "pool"):
        stored = names_of(Home.open().db, what)
        for name in getattr(args, what) or ():
            if stored and name not in stored:
                return f"No result has the {what} {name!r}. {suggest(name, stored)}"
    return "`coldlap run mv3` makes one."


def _scope_arguments(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    since = "Report on this span, as in 7d. The default is 1d."
    add("--since", type=span_s, default="1d", metavar="SPAN", help=since)
    add("--run", dest="head", metavar="ID", help="Report on this run.")
    add("--commit", dest="head", metavar="HASH", help="Report on everything that has this commit.")


@command(
    _scope_arguments,
    argument("--base", "RUN|COMMIT", "What to compare with. By default, the run or week before."),
    lambda parser: add_fields(parser, Request, ["require"]),
    lambda parser: add_gate_flags(parser, ("slower", "unsure")),
)
def report(args: Namespace) -> Reply:
    from coldlap.output import report as reporting

    close_abandoned(home := Home.open())
    found = reporting.report(home, args.head, args.base, args.since, args.require or ())
    markdown = markdown_of(reporting.report_blocks(found))
    json = {**dict(found), "slower": found.slower, "markdown": markdown}
    return text_reply(json, [markdown], gate_of(args).status(found.outcomes))


@command(
    argument("--port", None, "The port to listen on. The default is 4201.", type=int, default=4201),
    HOST,
)
def dashboard(args: Namespace) -> Reply:
    from coldlap.orchestrate.server import listen, url_of
    from coldlap.system.network import require_safe_address
    from coldlap.web.app import create_app, serve

    require_safe_address(args.host)
    app, stack = create_app(Home.open(), Lab.open(args.lab)), ExitStack()
    listener = stack.enter_context(listen(args.host, args.port))
    url = url_of(listener)
    reply = reply_of({"dashboard": url}, [Sentence(f"Dashboard  {url}\nServing. Ctrl-C stops it.")])
    return reply._replace(serving=(stack, partial(serve, app, listener)))
