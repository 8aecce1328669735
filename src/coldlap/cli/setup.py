"""The commands that set a lab up and keep it: `init`, `doctor`, `schema`, `completion`, `store`."""

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

import shtab

from coldlap import api
from coldlap.cli.frame import Names, Reply, argument, command, reply_of, switch, text_reply
from coldlap.cli.main import module_of, parser_of, summaries
from coldlap.core.errors import InputError
from coldlap.core.words import counted
from coldlap.judge.outcomes import DONE, JOB_FAILED
from coldlap.lab import schemas
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.output.blocks import Note, Sentence, Tone
from coldlap.pools.shell.readings import is_dumpsys, read_dumpsys
from coldlap.store.home import Home
from coldlap.store.upkeep import back_up, restore
from coldlap.system.text import read_text

log = logging.getLogger(__name__)

_TONES: dict[str, Tone] = {"ok": "good", "warning": "warn", "problem": "bad"}
_READINGS = ("skin_c", "battery_c", "battery_percent", "thermal_status", "charging", "screen_on")
_MAX_DUMPSYS_BYTES = 2**26
# A model or a side may be the path of a program.
_MAY_BE_FILES = ("FILE", "MODEL", "SIDE", "A", "B")


@command(argument("folder", "DIR", "Where to put it. By default, the working folder.", nargs="?"))
def init(args: Namespace) -> Reply:
    root = Path(args.folder or args.lab or ".").expanduser().absolute()
    written, kept = schemas.copy_lab(root)
    also = f", and left {counted(len(kept), 'file')} that it had" if kept else ""
    wrote = Sentence(f"Wrote {counted(len(written), 'file')} in {root}{also}.")
    next_step = Note("From that folder, try `coldlap models` and `coldlap run mv3`.")
    return reply_of({"lab": root, "written": written, "kept": kept}, [wrote, next_step])


@command(
    argument("--pool", "NAME", "Check these pools in depth.", action=Names),
    switch("--spend", "Allow a short paid run on those pools."),
    argument("--dumpsys", "FILE", "Read the saved output of `adb shell dumpsys`.", type=Path),
)
def doctor(args: Namespace) -> Reply:
    if args.dumpsys:
        return _dumpsys(args.dumpsys)
    findings = api.doctor(pools=args.pool, spend=args.spend, lab=args.lab)
    notes = (Note(f"{it.status:<9}{it.subject}: {it.detail}", _TONES[it.status]) for it in findings)
    is_sound = all(each.status != "problem" for each in findings)
    return reply_of({"findings": findings}, notes, DONE if is_sound else JOB_FAILED)


def _dumpsys(path: Path) -> Reply:
    text = read_text(path, _MAX_DUMPSYS_BYTES)
    if not is_dumpsys(text):
        raise InputError(
            f"{path} has no output of `dumpsys thermalservice` or `dumpsys battery`. "
            "Save some with `adb shell dumpsys battery > FILE`."
        )
    found = read_dumpsys(text).model_dump(include=set(_READINGS))
    lines = (f"{key:<17}{'unknown' if value is None else value}\n" for key, value in found.items())
    return text_reply(found, lines)


@command(
    argument(
        "folder",
        None,
        f"Print the schema of this folder. By default, write all into {schemas.SCHEMA_FOLDER}/.",
        nargs="?",
        choices=list(schemas.SCHEMAS),
    )
)
def schema(args: Namespace) -> Reply:
    if args.folder:
        found = schemas.schema_of(args.folder)
        return text_reply(found, [json.dumps(found, indent=2), "\n"])
    if (root := Lab.open(args.lab).root) == BUILT_IN:
        raise InputError(
            "This is the built-in lab. Name yours with --lab, make one with `coldlap init`, "
            "or print one schema, as in `coldlap schema models`."
        )
    written = schemas.write_schemas(root)
    wrote = Sentence(f"Wrote {counted(len(written), 'new or changed file')} in {root}.")
    setting = json.dumps(schemas.editor_settings(), indent=2)
    how = Note(f"An editor's YAML language server finds the schemas with this setting:\n{setting}")
    return reply_of({"lab": root, "written": written}, [wrote, how])


@command(argument("shell", None, "The shell that will read it.", choices=("bash", "zsh", "fish")))
def completion(args: Namespace) -> Reply:
    top = ArgumentParser("coldlap")
    subparsers = top.add_subparsers()
    for name, summary in summaries().items():
        own = parser_of(name, module_of(name))
        parser = subparsers.add_parser(name, help=summary, parents=[own], add_help=False)
        for action in parser._actions:
            if action.metavar == "DIR":
                vars(action)["complete"] = shtab.DIRECTORY
            elif not action.choices and str(action.metavar).partition(".")[0] in _MAY_BE_FILES:
                vars(action)["complete"] = shtab.FILE
    script = shtab.complete(top, args.shell)
    return text_reply({"script": script}, [script, "\n"])


@command(
    argument(
        "action",
        None,
        "What to do. Pruning applies COLDLAP_KEEP_SAMPLES and COLDLAP_KEEP_PROGRAMS.",
        choices=("backup", "restore", "prune"),
    ),
    argument("file", "FILE", "The backup to write or read.", nargs="?", type=Path),
)
def store(args: Namespace) -> Reply:
    home = Home.open()
    if (args.action == "prune") == bool(args.file):
        raise InputError(
            "Write `coldlap store backup FILE`, `store restore FILE` or `store prune`."
        )
    if args.action == "prune":
        return _prune(home)
    backing_up = args.action == "backup"
    rows = (back_up if backing_up else restore)(home.db, args.file)
    source, target = (home.db.name, args.file) if backing_up else (args.file, home.db.name)
    if backing_up and not rows["results"]:
        log.warning("This store is empty. Check COLDLAP_HOME and COLDLAP_DATABASE_URL.")
    text = f"Copied {counted(rows['results'], 'result')} from {source} to {target}."
    return reply_of({"rows": rows}, [Sentence(text)])


def _prune(home: Home) -> Reply:
    from coldlap.orchestrate.maintenance import Retention

    retention = Retention.from_environment()
    if retention == (None, None):
        raise InputError("Set COLDLAP_KEEP_SAMPLES or COLDLAP_KEEP_PROGRAMS to a span such as 90d.")
    pruned = retention.apply(home)
    text = (
        f"Pruned the raw samples of {counted(pruned['results'], 'result')}, "
        f"and {counted(pruned['programs'], 'program')}."
    )
    return reply_of({"pruned": pruned}, [Sentence(text)])
