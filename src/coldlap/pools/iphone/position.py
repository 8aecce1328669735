"""Lets the stock Benchmark app generate more than once.

The app reuses one runner for all its iterations, with a length of 50, and never resets it. From
ExecuTorch 1.3.1 on, the runner subtracts its position from that length, so the second iteration has
no tokens left. It does not subtract if the program's `get_max_seq_len` is below its
`get_max_context_len`. That constant only limits the size of a piece of the prompt, so `launch.sh`
lowers it by one in the copy that it puts into the app.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coldlap.runners.layout import opened, value_at
from coldlap.runners.schemas import listed

_FIRST_FIELD = 4


class Constant(NamedTuple):
    """A 64-bit integer in a program's file."""

    offset: int
    value: int


def lowered_sequence_limit(program: Path) -> Constant | None:
    """None if the program needs no change, or states no context to go below."""
    found: dict[bytes, Constant] = {}
    # A damaged program is left for the app to refuse, with its own words.
    with suppress(ValueError), opened(program) as (root, _):
        for plan in (each for each in listed(root, "ExecutionPlan") if each.OutputsLength()):
            kind, value = value_at(plan, plan.Outputs(0))
            if kind == "Int" and (field := value._tab.Offset(_FIRST_FIELD)):
                found[plan.Name()] = Constant(value._tab.Pos + field, value.IntVal())
    sequence, context = found.get(b"get_max_seq_len"), found.get(b"get_max_context_len")
    if sequence and context and sequence.value >= context.value:
        return Constant(sequence.offset, context.value - 1)
    return None
