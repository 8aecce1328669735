"""Runs coldlap as a user does, in a process of its own."""

import json
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from typing import NamedTuple
from unittest.mock import patch

import psutil

from coldlap.cli.main import main

COMMAND = [sys.executable, "-m", "coldlap"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def coldlap(*arguments, timeout=900, **options):
    """No command may ever show a traceback."""
    argv = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=timeout, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)


def start(*arguments, log, **options):
    """A command in the background, with all of its output in the file `log`."""
    with log.open("w") as file:
        argv = [*COMMAND, *map(str, arguments)]
        return subprocess.Popen(argv, stdout=file, stderr=subprocess.STDOUT, **options)


def eventually(condition, timeout=180, explain=lambda: ""):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"It never happened. {explain()}"
        time.sleep(0.2)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def coldlap_here(*arguments):
    """As `coldlap`, but in this process, which spares a test that only reads the store a start."""
    with (
        redirect_stdout(out := StringIO()),
        redirect_stderr(err := StringIO()),
        patch("coldlap.cli.answer._show_progress"),
        patch("signal.signal"),
    ):
        status = main(list(map(str, arguments)))
    return Outcome(status, out.getvalue(), err.getvalue())
