"""`coldlap init`: copies the built-in lab."""

import argparse
from pathlib import Path

from rich.console import Console

from coldlap.cli.frame import Reply
from coldlap.core.words import counted
from coldlap.lab.schemas import copy_lab


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="DIR",
        help="where to put the lab (default: the working folder)",
    )


def execute(args: argparse.Namespace) -> Reply:
    root = Path(args.folder or args.lab or ".").expanduser().absolute()
    written, kept = copy_lab(root)

    def render(console: Console) -> None:
        also = f", and left {counted(len(kept), 'file')} that it had" if kept else ""
        console.print(f"Wrote {counted(len(written), 'file')} in {root}{also}.", soft_wrap=True)
        console.print("From that folder, try `coldlap models` and `coldlap run mv3`.")

    return Reply({"lab": root, "written": written, "kept": kept}, render)
