"""Reads the operators' times in an ETDump, ExecuTorch's profile.

ExecuTorch's own reader takes many seconds to import, and must match the runtime's version.
"""

import re
from collections import Counter
from collections.abc import Iterator

from flatbuffers.number_types import Uint64Flags, UOffsetTFlags
from flatbuffers.table import Table

# The places of fields in their tables, by ExecuTorch's schema.
_RUNS, _EVENTS, _PROFILE = 1, 3, 0
_NAME, _DELEGATES_NAME, _START_NS, _END_NS = 0, 4, 6, 7
_KERNEL = "native_call_"


def operators_ms(dump: bytes) -> dict[str, float]:
    """The time of each kind of operator in one inference. Each call counts at its fastest."""
    top = Table(dump, 0)
    fastest: dict[tuple[str, int], float] = {}
    # The root's offset follows the dump's size.
    for run in _tables(Table(dump, 4 + top.Get(UOffsetTFlags, 4)), _RUNS):
        calls: Counter[str] = Counter()
        for name, ms in _operators(run):
            calls[name] += 1
            fastest[name, calls[name]] = min(ms, fastest.get((name, calls[name]), ms))
    sums: dict[str, float] = {}
    for (name, _), ms in fastest.items():
        sums[name] = sums.get(name, 0) + ms
    return sums


def _operators(run: Table) -> Iterator[tuple[str, float]]:
    """Kernels, and what a backend says of its own work. Other events only enclose these."""
    for event in _tables(run, _EVENTS):
        if not (at := _place(event, _PROFILE)):
            continue
        profile = Table(run.Bytes, event.Indirect(at))
        name, delegated = _text(profile, _NAME), _text(profile, _DELEGATES_NAME)
        if delegated or name.startswith(_KERNEL):
            start, end = (profile.GetSlot(4 + 2 * f, 0, Uint64Flags) for f in (_START_NS, _END_NS))
            yield (
                re.sub(r" #\d+$", "", delegated) or name.removeprefix(_KERNEL),
                (end - start) / 1e6,
            )


def _place(table: Table, field: int) -> int:
    offset = table.Offset(4 + 2 * field)
    return int(offset and table.Pos + offset)


def _text(table: Table, field: int) -> str:
    return str(table.String(at).decode(errors="replace")) if (at := _place(table, field)) else ""


def _tables(table: Table, field: int) -> Iterator[Table]:
    if offset := table.Offset(4 + 2 * field):
        for index in range(table.VectorLen(offset)):
            yield Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * index))
