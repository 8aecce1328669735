"""Runs a command, and turns its reply or its error into output and an exit status."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout, suppress
from types import FrameType

from pydantic_core import to_json
from rich.console import Console

from coldlap.cli.frame import Reply, json_text
from coldlap.core.errors import ColdlapError, InputError, ProgramError
from coldlap.judge.outcomes import JOB_FAILED, WRONG_INPUT
from coldlap.system.clock import Interrupted, stopping


def answer(execute: Callable[[argparse.Namespace], Reply], args: argparse.Namespace) -> int:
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
            print(to_json({"error": str(error), "fault": _fault_of(error)}).decode())
        return WRONG_INPUT if isinstance(error, InputError) else JOB_FAILED
    return reply.status


def console() -> Console:
    # A pipe has no width, and a row that is not wrapped can be searched.
    width = None if sys.stdout.isatty() else 400
    return Console(markup=False, emoji=False, highlight=False, width=width)


def _fault_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return "input"
    return "program" if isinstance(error, ProgramError) else "lab"


def _interrupt(_signal: int, _frame: FrameType | None) -> None:
    """Tells every thread to wind down. A second signal does not cut the clean-up short."""
    if not stopping.is_set():
        stopping.set()
        raise KeyboardInterrupt


def _show_progress() -> None:
    logger = logging.getLogger("coldlap")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
