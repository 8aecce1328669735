"""A change: a point from which a series lies at another level, and what is known of its cause."""

from datetime import datetime
from typing import Literal

from coldlap.core.base import Record
from coldlap.core.comparison import Ratio, higher_is_better, percent
from coldlap.core.quality import QualityChange

Standing = Literal[
    "suspected", "confirmed", "surroundings", "unit", "dismissed",
    "inputs", "load_mode", "procedure",
]  # fmt: skip

_STANDINGS: dict[Standing, str] = {
    "suspected": "suspected, not confirmed",
    "confirmed": "confirmed",
    "surroundings": "a change in the device or its surroundings",
    "unit": "a change in one unit",
    "dismissed": "did not hold when measured again",
    "inputs": "a change in the inputs that were fed",
    "load_mode": "a change in the default load mode",
    "procedure": "a change in how coldlap measures",
}


class Difference(Record):
    """One thing that is not the same in two results."""

    what: str
    before: str
    after: str

    @property
    def in_words(self) -> str:
        return f"{self.what}: {self.before} -> {self.after}"


class Span(Record):
    """The results between which a change lies. Times are Unix seconds."""

    old: str
    old_at: float
    new: str
    new_at: float

    def overlaps(self, other: "Span") -> bool:
        return self.old_at < other.new_at and other.old_at < self.new_at


class Change(Record):
    id: str
    series: str
    title: str
    pool: str
    metric: str
    ratio: float
    """The new level over the old, as the series shows it."""
    shape: Literal["step", "creep"] = "step"
    """A creep came little by little. Its ratio is the whole, and `result` is its last result."""
    also: dict[str, float] = {}
    """The ratios of other metrics that moved at the same point."""
    index: int
    """The place of `result` among the trusted results of its series."""
    end_index: int | None = None
    """For a creep, `index` is the place where it began, and this is that of `result`."""
    result: str
    """The first result at the new level."""
    at: datetime
    commit: str | None = None
    span: Span
    p: float | None = None
    """None where one result lay outside the usual spread, which is not a change point yet."""
    on_arrival: bool = False
    """Whether it was suspected only because its program or runtime is new."""
    status: Standing = "suspected"
    """Only a confirmed change is a regression or an improvement, and only it is alerted."""
    device: str | None = None
    """The unit that is to blame."""
    differences: tuple[Difference, ...] = ()
    confirmation: Ratio | None = None
    quality: QualityChange | None = None
    """For a change in quality, that change sample by sample."""
    comparison: str | None = None
    culprit: str | None = None
    """The first runtime or program with the change, as far as bisecting could tell."""
    note: str | None = None
    tries: int = 0
    simulated: bool = False
    judged_at: datetime | None = None
    """When old and new were last measured against each other."""
    alerted_at: datetime | None = None
    acknowledged_at: datetime | None = None
    acknowledged_by: str | None = None
    """None where it was acknowledged on the dashboard without a name."""
    acknowledged_note: str | None = None

    @property
    def worse(self) -> bool:
        return (self.ratio > 1) != higher_is_better(self.metric)

    @property
    def cause(self) -> object:
        """The same for changes that went the same way with one commit or one runtime."""
        runtime = tuple(each.after for each in self.differences if each.what == "runtime")
        return self.worse, self.commit or runtime or self.id

    @property
    def is_open_regression(self) -> bool:
        return self.status == "confirmed" and self.worse and not self.acknowledged_at

    @property
    def size(self) -> str:
        """By the paired measurement where that confirmed it, which is the better figure."""
        if self.quality:
            return self.quality.size
        confirmation = self.confirmation if self.status == "confirmed" else None
        size = f"{self.metric} {confirmation.in_words if confirmation else percent(self.ratio)}"
        if self.end_index is None:
            return size
        return f"{size}, little by little over {self.end_index - self.index} results"

    @property
    def standing(self) -> str:
        words = _STANDINGS[self.status]
        if self.status == "confirmed":
            words += " regression" if self.worse else " improvement"
        elif self.status == "unit":
            words += f", {self.device}"
        return words + (", acknowledged" if self.acknowledged_at else "")

    @property
    def details(self) -> list[str]:
        also = ", ".join(f"{metric} {percent(ratio)}" for metric, ratio in self.also.items())
        lines = [
            self.quality and self.quality.in_words,
            self.culprit and f"It came with {self.culprit}.",
            also and f"Also moved: {also}.",
            *(difference.in_words for difference in self.differences),
            self.note,
            self.acknowledged_note and f"Acknowledged with the note: {self.acknowledged_note}",
        ]
        return [line for line in lines if line]
