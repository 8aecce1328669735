"""Reads logs with lines such as `STOPWATCH mv3 3.2 ms`."""

import re
from collections.abc import Iterator

from coldlap.imports.draft import Draft
from coldlap.imports.source import Source

_LINE = re.compile(r"^STOPWATCH (\S+) (\d+(?:\.\d+)?) ms", re.MULTILINE)


def recognises(source: Source) -> bool:
    return bool(_LINE.search(source.head))


def read(source: Source) -> Iterator[Draft]:
    for number, line in enumerate(source.lines(), 1):
        if found := _LINE.match(line):
            yield Draft({"model": found[1]}, {"latency_ms": float(found[2])}, line=number)
