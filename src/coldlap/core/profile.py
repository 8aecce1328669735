"""A profile: where the time of an inference goes, by operator."""

from datetime import datetime
from typing import NamedTuple

from coldlap.core.base import Record
from coldlap.core.comparison import Verdict
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device
from coldlap.core.words import counted, figure, with_interval

AGREES_WITHIN = 0.1


class Operator(Record):
    """One kind of operator. Its time is that of all its calls in one iteration."""

    name: str
    delegated: bool
    calls: int
    ms: float
    """The median over laps, with its 95 % interval."""
    low: float | None = None
    high: float | None = None
    share: float
    """Of the time of all operators."""

    @property
    def time(self) -> Estimate:
        return Estimate(median=self.ms, low=self.low, high=self.high)


class Instance(Operator):
    """One operator at one place in the program."""

    instruction: int
    """Its place in the method. The operators inside one delegate call share it."""
    module: str | None = None
    """Such as `features.3.block`. Known only where coldlap exported the program."""


class Breakdown(Record):
    """The profile of one side."""

    label: str
    program_sha256: str
    method: str = "forward"
    latency_ms: Estimate
    """Of laps that were not traced."""
    total_ms: float
    """The sum over all operators."""
    operators: tuple[Operator, ...]
    """Slowest first."""
    instances: tuple[Instance, ...]
    """In the order in which they run."""
    delegate_calls: int
    between_delegates_ms: float
    """All time between the end of one delegate call and the start of the next."""

    @property
    def not_delegated(self) -> list[Operator]:
        return [each for each in self.operators if not each.delegated]

    @property
    def remarks(self) -> list[str]:
        return [self._about_the_sum(), self._about_delegates()]

    def _about_the_sum(self) -> str:
        off = self.total_ms / self.latency_ms.median - 1
        sentence = (
            f"The operators sum to {figure(self.total_ms)} ms, which is {abs(off) * 100:.0f} % "
            f"{'more' if off > 0 else 'less'} than the unprofiled latency of "
            f"{with_interval(self.latency_ms, 'ms')}."
        )
        if abs(off) <= AGREES_WITHIN:
            return sentence
        return (
            f"{sentence} Tracing costs time and misses the work between operators, and a busy "
            "device shifts both figures. Go by the shares, or try again with more --laps."
        )

    def _about_delegates(self) -> str:
        if not self.delegate_calls:
            return "Nothing is delegated. A config with a back end, such as XNNPACK, may be faster."
        calls = f"It makes {counted(self.delegate_calls, 'delegate call')}"
        if self.delegate_calls > 1:
            calls += f", with {figure(self.between_delegates_ms)} ms between them"
        left = self.not_delegated
        if not left:
            return f"{calls}. Every operator is delegated."
        names = ", ".join(each.name for each in left)
        return (
            f"{calls}. Not delegated, {sum(each.share for each in left):.0%} of the time: {names}."
        )


class OperatorChange(Record):
    """One kind of operator on two sides. An operator that a side lacks takes 0 ms there."""

    name: str
    delegated: bool
    a_ms: float
    b_ms: float
    ms: float
    """B less A: the median over rounds, with its 95 % interval."""
    low: float | None = None
    high: float | None = None
    verdict: Verdict
    """What this operator alone does to the whole of A's time, by the rule of `compare`."""


class Profile(Breakdown):
    """That of the first side, with the second where there is one."""

    id: str
    pool: str
    device: Device
    ended_at: datetime
    laps: int
    """How many traced laps each side had."""
    b: Breakdown | None = None
    changes: tuple[OperatorChange, ...] = ()
    """What grew most comes first, and what shrank most last."""
    notes: tuple[str, ...] = ()

    @property
    def sides(self) -> list[Breakdown]:
        return [self, *filter(None, [self.b])]

    @property
    def title(self) -> str:
        labels = " against ".join(side.label for side in reversed(self.sides))
        return f"{labels} on {self.pool}{' (simulated)' * self.device.simulated}"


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
