"""A comparison: two sides measured in turn on one device, and the verdict on each metric."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field, computed_field

from coldlap.core.answer import Answer, Side
from coldlap.core.base import Record, Spec
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate, metric_of
from coldlap.core.pool import Device
from coldlap.core.quality import QualityChange
from coldlap.core.request import Labels
from coldlap.core.requirement import QUALITY
from coldlap.core.words import counted, span

Verdict = Literal["slower", "faster", "same", "unsure"]

Purpose = Literal["asked", "confirm", "bisect"]

MARGIN = 0.01
FEWEST_PAIRS = 6


class StoppingRule(Spec):
    """What a comparison must tell apart, and what it may spend."""

    margin: float = Field(MARGIN, gt=0, lt=1)
    budget_s: float | None = Field(None, gt=0)
    """None leaves it to the kind of pool."""
    pairs: int | None = Field(None, ge=FEWEST_PAIRS)
    """A number of pairs fixed beforehand, in place of stopping early."""
    metric: str | None = None
    """The metric that decides, in place of the key metrics."""


class Pair(Record):
    """One lap of each side, taken together."""

    a: dict[str, float]
    b: dict[str, float]
    """Each lap's figure for each metric."""
    ratios: dict[str, float]
    """B over A."""
    marks: tuple[str, ...] = ()
    """Why it cannot be believed. A marked pair is kept, and does not count."""


class Ratio(Record):
    """B over A in one metric: the median over pairs, with its 95 % interval."""

    metric: str
    ratio: float
    low: float | None
    high: float | None
    verdict: Verdict
    """`slower` means worse, so also fewer tokens a second or more memory."""
    pairs: int
    a: Estimate | None = None
    b: Estimate | None = None
    """Each side's own figure."""
    more_pairs: int | None = None
    more_s: float | None = None
    """What an unsure verdict would still need, if further pairs are like these."""

    @property
    def interval(self) -> str:
        if self.low is None or self.high is None:
            return "too few pairs for an interval"
        return f"{percent(self.low)} to {percent(self.high)}"

    @property
    def in_words(self) -> str:
        return f"{percent(self.ratio)} ({self.interval})"

    @property
    def still_needs(self) -> str | None:
        if self.verdict != "unsure":
            return None
        if self.more_pairs is None or self.more_s is None:
            return "The change equals the margin, so more pairs will not help. Change --margin."
        return (
            f"It needs about {span(max(self.more_s, 1))} more ({counted(self.more_pairs, 'pair')})."
        )


class Growth(Record):
    """The time that one operator takes in an inference, on each side."""

    operator: str
    a_ms: float
    b_ms: float


class Comparison(Answer):
    experiment = "compare"

    purpose: Purpose = "asked"
    a: Side
    b: Side
    pool: str
    device: Device
    margin: float
    comparisons: tuple[Ratio, ...] = ()
    quality: QualityChange | None = None
    """None where there is no evaluation data."""
    deciding: tuple[str, ...]
    """The metrics that were waited for. The others come along."""
    pairs: tuple[Pair, ...] = ()
    laps: tuple[Lap, ...] = ()
    stopped: bool = False
    """Whether it was cancelled or killed before it was done."""
    spent_s: float
    operators: tuple[Growth, ...] = ()
    notes: tuple[str, ...] = ()
    labels: Labels = Labels()

    @property
    def title(self) -> str:
        where = self.pool + " (simulated)" * self.device.simulated
        return f"B: {self.b.label} against A: {self.a.label} on {where}"

    @property
    def commit(self) -> str | None:
        return self.labels.commit or self.b.workload.build.commit

    @property
    def headline(self) -> Ratio:
        """The deciding metric with the worst news."""
        order = ("slower", "unsure", "faster", "same")
        deciding = (each for each in self.comparisons if each.metric in self.deciding)
        return min(deciding, key=lambda each: order.index(each.verdict))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return self.headline.verdict if self.comparisons else "unsure"

    @property
    def outcomes(self) -> list[str]:
        """What a gate judges. Worse quality counts as slower."""
        return [self.verdict, *([self.quality.outcome] if self.quality else [])]

    @property
    def in_short(self) -> str:
        """The verdict on time, and that on quality where it is any news."""
        if not self.quality or self.quality.verdict == "same" == self.quality.outcome:
            return self.verdict
        time = {"same": "same speed", "unsure": "speed unsure"}.get(self.verdict, self.verdict)
        return f"quality {self.quality.verdict}, {time}"

    @property
    def about_programs(self) -> list[str]:
        """The quality and the warnings of each side's program."""
        lines = []
        for name, program in (("A", self.a.workload.program), ("B", self.b.workload.program)):
            own = program.quality
            is_news = own and (own.on_text or not self.quality)
            quality = [f"Its quality is {own.describe()}."] if own and is_news else []
            lines += [f"{name}: {line}" for line in (*quality, *program.warnings)]
        return lines

    @property
    def remarks(self) -> list[str]:
        grown = ", ".join(f"{g.operator} {g.b_ms - g.a_ms:+.3g} ms" for g in self.operators)
        needs = self.headline.still_needs if self.comparisons else None
        quality = self.quality and f"Quality: {self.quality.in_words}"
        lines = (quality, needs, grown and f"Grew most: {grown}.", *self.notes)
        return [line for line in lines if line]


def percent(ratio: float) -> str:
    return f"{(ratio - 1) * 100:+z.1f} %"


def key_metrics(metrics: Collection[str]) -> tuple[str, ...]:
    """Those of these metrics that say whether a program got slower."""
    rates = tuple(m for m in ("prefill_tokens_per_s", "decode_tokens_per_s") if m in metrics)
    return rates or tuple(m for m in ("latency_ms",) if m in metrics)


def higher_is_better(metric: str) -> bool:
    return metric == QUALITY or metric_of(metric).higher_is_better
