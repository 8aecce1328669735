"""Reads the operators' times in an ETDump, ExecuTorch's profile.

ExecuTorch's own reader takes many seconds to import, so this one is generated from its schema.
"""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from coldlap.core.errors import ProgramError
from coldlap.runners import schemas
from coldlap.runners.layout import opened
from coldlap.runners.schemas import listed

_SCHEMA = "devtools/etdump/etdump_schema_flatcc.fbs"
_SIZE_PREFIX = 4
_MOST_ITERATIONS = 25
_MOST_EVENTS = 10_000
"""Of one dump, unless a single iteration has more. Each takes about 0.1 ms to read."""


class Place(NamedTuple):
    """Where in a method an operator runs."""

    instruction: int
    name: str
    delegated: bool
    number: int = 0
    """Which of the operators of this name inside one delegate call."""


class Traced(NamedTuple):
    """One iteration of a traced lap."""

    ms: dict[Place, float]
    """In the order in which they first ran."""
    calls: dict[Place, int]
    delegate_calls: int
    between_delegates_ms: float


class _Event(NamedTuple):
    name: str
    in_delegate: str
    instruction: int
    start_ns: int
    end_ns: int

    @property
    def ms(self) -> float:
        return (self.end_ns - self.start_ns) / 1e6


def instruction_names(program: Path, method: str) -> dict[int, str]:
    """The kernel or the back end that each instruction calls, which a dump does not always say."""
    kinds = schemas.generated(schemas.PROGRAM)
    with opened(program) as (root, _):
        plan = next(p for p in listed(root, "ExecutionPlan") if p.Name().decode() == method)
        names = {}
        for at, instruction in enumerate(listed(plan.Chains(0), "Instructions")):
            kind, arguments = instruction.InstrArgsType(), instruction.InstrArgs()
            if kind == kinds.InstructionArguments.KernelCall:
                (call := kinds.KernelCall()).Init(arguments.Bytes, arguments.Pos)
                kernel = plan.Operators(call.OpIndex())
                names[at] = b".".join(filter(None, (kernel.Name(), kernel.Overload()))).decode()
            elif kind == kinds.InstructionArguments.DelegateCall:
                (call := kinds.DelegateCall()).Init(arguments.Bytes, arguments.Pos)
                names[at] = plan.Delegates(call.DelegateIndex()).Id().decode()
    return names


def iterations_in(dump: bytes, names: Mapping[int, str], count: int | None = None) -> list[Traced]:
    """Some iterations, spread over the lap.

    Each call of the method is one, unless `count` says among how many they are shared, as the calls
    of a language model are among its generations.
    """
    try:
        root = schemas.generated(_SCHEMA).ETDump.GetRootAs(dump, _SIZE_PREFIX)
        runs = [run for run in listed(root, "RunData") if run.Name() == b"Execute"]
        if not runs:
            raise ProgramError(
                "The ETDump holds no inference. Build ExecuTorch with "
                "-DEXECUTORCH_ENABLE_EVENT_TRACER=ON, or profile with a release."
            )
        size = max(len(runs) // (count or len(runs)), 1)
        events = sum(run.EventsLength() for run in runs[:size])
        wanted = min(max(_MOST_EVENTS // max(events, 1), 1), _MOST_ITERATIONS)
        starts = range(len(runs) % size, len(runs), size)
        chosen = starts[:: max(len(starts) // wanted, 1)][-wanted:]
        return [_traced(runs[start : start + size], names) for start in chosen]
    except (struct.error, IndexError, TypeError, ValueError) as error:
        raise ProgramError(f"The ETDump is damaged ({error}). Profile again.") from None


def _traced(runs: Sequence[Any], names: Mapping[int, str]) -> Traced:
    times: dict[Place, float] = defaultdict(float)
    calls: Counter[Place] = Counter()
    delegate_calls, between_ns = 0, 0
    for run in runs:
        events = [_event(each) for event in listed(run, "Events") if (each := event.ProfileEvent())]
        for place, ms in _operators(events, names):
            times[place] += ms
            calls[place] += 1
        delegates = [event for event in events if event.name == "DELEGATE_CALL"]
        delegate_calls += len(delegates)
        between_ns += sum(b.start_ns - a.end_ns for a, b in pairwise(delegates))
    return Traced(dict(times), dict(calls), delegate_calls, between_ns / 1e6)


def _operators(events: list[_Event], names: Mapping[int, str]) -> Iterator[tuple[Place, float]]:
    """An event is written when it ends, so what a call encloses comes just before it."""
    inner: list[_Event] = []
    for event in events:
        name = names.get(event.instruction, event.name)
        if event.name == "OPERATOR_CALL":
            # The kernel's own event, where it has one, leaves out most of the tracer's time.
            yield Place(event.instruction, name, False), (inner[-1] if inner else event).ms
        elif event.name == "DELEGATE_CALL":
            operators = [each for each in inner if each.in_delegate]
            numbers: Counter[str] = Counter()
            for each in operators:
                numbers[kind := re.sub(r" #\d+$", "", each.in_delegate)] += 1
                yield Place(event.instruction, kind, True, numbers[kind]), each.ms
            rest_ms = max(event.ms - sum(each.ms for each in operators), 0)
            yield Place(event.instruction, f"{name} itself" if operators else name, True), rest_ms
        else:
            inner.append(event)
            continue
        inner = []


def _event(event: Any) -> _Event:
    number = event.DelegateDebugIdInt()
    in_delegate = _text(event.DelegateDebugIdStr()) or (f"operator {number}" if number >= 0 else "")
    times_ns = event.StartTime(), event.EndTime()
    return _Event(_text(event.Name()), in_delegate, event.InstructionId(), *times_ns)


def _text(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")
