"""The commands on change points: `changes` and `acknowledge`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from coldlap.cli.frame import Names, Reply, argument, command, gate_of, reply_of, switch
from coldlap.cli.import_ import SPELLING, hints_of, skipped_in_words
from coldlap.core.change import Change
from coldlap.core.comparison import percent
from coldlap.core.errors import InputError
from coldlap.core.words import counted
from coldlap.lab.lab import Lab
from coldlap.output.blocks import Block, Note, Sentence
from coldlap.output.report import outcome_of
from coldlap.store import changes as stored
from coldlap.store.home import Home


@command(
    argument("--model", "NAME", "Only these models.", action=Names),
    argument("--pool", "NAME", "Only these pools.", action=Names),
    switch("--confirm", "Measure suspected changes again, old against new."),
    switch("--all", "Also list the changes that vanished when they were measured again."),
    switch("--fail-if-slower", "Exit with 3 if a confirmed regression is not acknowledged."),
    argument("--series", "FILE.csv", "Search this file's values instead of the store.", type=Path),
    *SPELLING,
)
def changes(args: Namespace) -> Reply:
    if args.series:
        return _in_file(args)
    lab, home = Lab.open(args.lab), Home.open()
    models = args.model and list(map(lab.full_name, args.model))
    if args.confirm:
        from coldlap.experiments.confirm import confirm_changes

        found = confirm_changes(lab, home, models, args.pool)
    else:
        found = stored.find_changes(home, models, args.pool)
    found = [change for change in found if args.all or change.status != "dismissed"]
    blocks = [block for change in found for block in _change_blocks(change)]
    blocks.append(Sentence(f"{counted(len(found), 'change')} in the trusted results."))
    return reply_of({"changes": found}, blocks, gate_of(args).status(map(outcome_of, found)))


def _change_blocks(change: Change) -> Iterator[Block]:
    simulated = " (simulated)" * change.simulated
    yield Sentence(f"{change.id}  {change.at:%Y-%m-%d %H:%M}  {change.title}{simulated}")
    yield from (
        Note(f"  {line}") for line in (f"{change.size}: {change.standing}", *change.details)
    )


def _in_file(args: Namespace) -> Reply:
    from coldlap.imports.series_file import changes_in_file

    if args.model or args.pool or args.confirm or args.fail_if_slower:
        raise InputError("--series reads one file. Leave out the arguments that concern the store.")
    found = changes_in_file(args.series, hints_of(args))
    blocks: list[Block] = [Note(line) for line in skipped_in_words(found.skipped)]
    for change in found.changes:
        size = f": {percent(change.ratio)}" if change.ratio else ""
        end = "" if change.end_index is None else f", little by little up to {change.end_index}"
        blocks.append(Sentence(f"From index {change.index} (line {change.line}){end}{size}"))
    total = f"{counted(len(found.changes), 'change')} in {counted(found.points, 'point')}."
    return reply_of(found, [*blocks, Sentence(total)])


@command(
    argument("ids", "CHANGE", "An id from `coldlap changes`.", nargs="+", action=Names),
    argument("--by", "NAME", "Who acknowledges it. By default, your user name."),
    argument("--note", "TEXT", "Why it is accepted, or what is being done."),
    switch("--undo", "Take the acknowledgement back."),
)
def acknowledge(args: Namespace) -> Reply:
    if args.undo and (args.by or args.note):
        raise InputError("--undo removes the name and the note. Leave out --by and --note.")
    home = Home.open()
    # All are looked up first, so that a misspelt id changes nothing.
    named = [stored.get_change(home, change_id) for change_id in args.ids]
    if args.undo:
        marked = [stored.undo_acknowledgement(home, each.id) for each in named]
    else:
        marked = [stored.acknowledge(home, each, args.by, args.note) for each in named]
    return reply_of({"changes": marked}, map(_who_has_seen, marked))


def _who_has_seen(change: Change) -> Sentence:
    who = f"by {change.acknowledged_by}" if change.acknowledged_by else "without a name"
    state = f"acknowledged {who}" if change.acknowledged_at else "not acknowledged"
    return Sentence(f"{change.title}: {change.size}, {state}.")
