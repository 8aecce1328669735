"""Runs coldlap's commands, in the test's own process wherever that proves the same."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from typing import NamedTuple
from unittest.mock import patch

import psutil

from coldlap.cli.main import main
from coldlap.system.clock import stopping

COMMAND = [sys.executable, "-m", "coldlap"]

_SERVED = {"up", "worker", "trigger", "dashboard"}
_READ_AT_IMPORT = ("PYTHON", "HF_", "PREFECT_API_URL")
_AT_START = dict(os.environ)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def coldlap(*arguments, cwd=None, **options):
    """Runs a command. It gets a process only if it needs one, or `options` for one are given."""
    if options or _needs_a_process(arguments):
        return coldlap_apart(*arguments, cwd=cwd, **options)
    with chdir(cwd or "."):
        return coldlap_here(*arguments)


def coldlap_apart(*arguments, timeout=900, **options):
    """Runs a command in a process of its own, for a test of pipes, limits or the start itself."""
    argv = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=timeout, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)


def coldlap_here(*arguments):
    """Runs a command in this process, and undoes what it changes there."""
    logger = logging.getLogger("coldlap")
    level = logger.level
    with (
        redirect_stdout(out := StringIO()),
        redirect_stderr(err := StringIO()),
        patch.dict(os.environ),
        patch.multiple(logger, handlers=[], propagate=logger.propagate),
        patch("signal.signal"),
    ):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as ending:
            status = ending.code
        finally:
            logger.setLevel(level)
            stopping.clear()
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Outcome(status, out.getvalue(), err.getvalue())


def _needs_a_process(arguments):
    """Whether it involves Prefect, other threads, or a setting that is read only at the start."""
    changed = (name for name, value in os.environ.items() if _AT_START.get(name) != value)
    return (
        threading.current_thread() is not threading.main_thread()
        or any(word in _SERVED for word in arguments[:1])
        or any(name.startswith(_READ_AT_IMPORT) for name in changed)
    )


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
