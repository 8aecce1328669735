"""Quality: how a program scores on evaluation data, and how two programs differ in it."""

from typing import Literal

from coldlap.core.base import Record
from coldlap.core.metric import Estimate
from coldlap.core.words import with_interval

QualityVerdict = Literal["worse", "better", "same", "unsure"]

SHARES = ("accuracy", "top1")
"""The metrics that are a share of right answers. A change in one is stated in points."""
_ON_TEXT = {
    "perplexity": "perplexity",
    "float_perplexity": "float model's perplexity",
    "kl_divergence": "KL divergence",
}
_SHOWN = 5


class Scores(Record):
    """The score of each evaluation sample. It is kept in a file beside its program."""

    metric: str
    sha256: str
    """Of the samples and the metric. Scores that share it can be paired one by one."""
    definition: str
    """A hash of the metric alone."""
    names: tuple[str, ...]
    fingerprints: tuple[str, ...]
    scores: tuple[float, ...]
    reference_scores: tuple[float, ...] | None = None
    """Those of the float model, or of the other program that this one was held against."""
    needs_reference: bool = False
    """Whether the metric is an agreement with that model, which retraining changes too."""
    accuracies: tuple[float, ...] | None = None
    """Where the samples have class labels, whatever the metric is."""
    overlap: int = 0
    """How many of the samples were also calibration samples."""
    log_losses: tuple[float, ...] | None = None
    float_log_losses: tuple[float, ...] | None = None
    divergences: tuple[float, ...] | None = None
    """A language model's samples are chunks of a text. These are means over a chunk, in nats."""


class Figure(Record):
    """With its 95 % interval over the chunks of a text. One chunk gives none."""

    value: float
    low: float | None
    high: float | None

    @property
    def estimate(self) -> Estimate:
        return Estimate(median=self.value, low=self.low, high=self.high)


class Quality(Record):
    """How a program scored on its model's evaluation data. Higher is better."""

    metric: str
    """`accuracy`, `top1`, `cosine`, `sqnr`, or the name of the user's function."""
    value: float
    low: float | None
    high: float | None
    """The 95 % interval over the samples. One sample gives none."""
    samples: int
    loss: Estimate | None = None
    """The float model's quality less this one, paired by sample."""
    unlike_float: int | None = None
    """How many samples do not score as they do with the float model."""
    accepted_loss: float = 0
    """By how much the next program may be worse, as the model's file says."""
    perplexity: Figure | None = None
    float_perplexity: Figure | None = None
    kl_divergence: Figure | None = None
    """Of a language model, and lower is better. Seeded weights get no perplexity."""

    @property
    def on_text(self) -> dict[str, Figure]:
        figures = {name: getattr(self, name) for name in _ON_TEXT}
        return {name: each for name, each in figures.items() if each}

    def describe(self, *, briefly: bool = False) -> str:
        """As in "top1 0.958 (0.901–0.983)". A language model's other figures follow, or not."""
        decimals, unit = _style_of(self.metric)
        text = f"{self.metric} {self.value:.{decimals}f}{unit}"
        if self.low is not None and self.high is not None:
            text += f" ({self.low:.{decimals}f}–{self.high:.{decimals}f})"
        more = (
            f"{_ON_TEXT[key]} {with_interval(each.estimate)}" for key, each in self.on_text.items()
        )
        return text if briefly else ", ".join([text, *more])


class QualityChange(Record):
    """B's quality less A's, with its 95 % interval. Only a perplexity is better when lower."""

    metric: str
    a: float
    b: float
    change: float
    low: float | None
    high: float | None
    verdict: QualityVerdict
    samples: int
    changed: tuple[str, ...] = ()
    """The samples whose scores differ. Those that lost most come first."""
    paired: bool = True
    accepted_loss: float = 0

    @property
    def outcome(self) -> str:
        """What a gate makes of it. A doubt counts only where the estimate is a loss."""
        loss = self.change / self.a if self.metric == "perplexity" else -self.change
        if self.verdict == "unsure" and loss > self.accepted_loss:
            return "unsure"
        return "slower" if self.verdict == "worse" else "same"

    @property
    def size(self) -> str:
        """As in "accuracy -13.3 points (-22.4 to -3.4)"."""
        change, low, high = (
            None if each is None else difference_in_words(self.metric, each, unit=not at)
            for at, each in enumerate((self.change, self.low, self.high))
        )
        return f"{self.metric} {change}" + (f" ({low} to {high})" if low and high else "")

    @property
    def in_words(self) -> str:
        decimals, unit = _style_of(self.metric)
        said = f"{self.metric} went from {self.a:.{decimals}f} to {self.b:.{decimals}f}{unit}."
        if not self.paired:
            return f"{said} The samples could not be paired, so the interval is wide."
        more = f" and {len(self.changed) - _SHOWN} more" if self.changed[_SHOWN:] else ""
        which = f": {', '.join(self.changed[:_SHOWN])}{more}" if self.changed else ""
        return f"{said} {len(self.changed)} of {self.samples} samples changed{which}."


def difference_in_words(metric: str, difference: float, *, unit: bool = True) -> str:
    if metric in SHARES:
        return f"{100 * difference:+z.1f}{' points' * unit}"
    decimals, symbol = _style_of(metric)
    return f"{difference:+z.{decimals}f}{symbol * unit}"


def _style_of(metric: str) -> tuple[int, str]:
    # The interesting part of a cosine similarity is how far it lies below 1.
    return {"sqnr": (1, " dB"), "cosine": (5, ""), "perplexity": (2, "")}.get(metric, (3, ""))
