"""What ExecuTorch's runners have in common: their log, and the timings that it yields."""

import re

from pydantic import Field, ValidationError

from coldlap.core.base import Record
from coldlap.core.lap import Window

# A line on stderr, in logcat's `threadtime` and `time` formats, or in its `brief` and `tag` ones.
_LINE = re.compile(
    r"(?:^|\s)(?P<level>[EF])"
    r"(?: [\d:.]+ executorch:\S+\]|[ /]ExecuTorch\s*(?:\(\s*\d+\))?:) (?P<text>.+)"
)
_OUTSIDE_THE_LOG = re.compile(
    r"ERROR: (?:unknown command line flag|illegal value).*|CANNOT LINK EXECUTABLE.*"
    r"|not executable: .*|Exec format error|terminating (?:with|due to) uncaught exception.*"
    r"|^(?:Aborted|Killed|Segmentation fault|Illegal instruction|Bus error)\b",
    re.MULTILINE,
)


class Timings(Record):
    """What one process of a runner reported, in the terms of a lap."""

    samples_ms: tuple[float, ...] = Field(min_length=1)
    warmup_ms: tuple[float, ...] = ()
    queued_ms: tuple[float, ...] = ()
    windows: tuple[Window, ...] = ()
    check_ms: dict[str, float] = {}
    queued_share: float | None = None
    values: dict[str, float]
    notes: tuple[str, ...] = ()
    cpu_s: float | None = None
    iterations: int | None = None
    """How many it timed, where the samples are means or only some of them."""
    mean_ms: float | None = None
    """The mean of those iterations, where the median of the samples would not stand for them."""


def cause_in(log: str) -> str | None:
    """Why a runner failed, if its output says.

    The first error is the cause, and the fatal line only its echo. The tokenizers' own errors
    are passed over: good runs have them too, as each format is tried in turn.
    """
    lines = [found for line in log.splitlines() if (found := _LINE.search(line))]
    if lines:
        return min(lines, key=lambda line: line["level"])["text"].strip()
    found = _OUTSIDE_THE_LOG.search(log)
    return found[0].strip() if found else None


def first_problem(error: ValidationError) -> str:
    """Names the first field of a runner's report that is wrong, and why."""
    first = error.errors()[0]
    return " ".join([*map(str, first["loc"]), first["msg"]])
