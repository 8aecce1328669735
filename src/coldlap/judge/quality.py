"""A program's quality from its samples' scores, and the paired change between two programs."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from coldlap.core.metric import Estimate
from coldlap.core.quality import Figure, Quality, QualityChange, QualityVerdict, Scores
from coldlap.judge.intervals import difference_interval, mean_interval

_RANGES = {"accuracy": (0.0, 1.0), "top1": (0.0, 1.0), "cosine": (-1.0, 1.0)}
_MOST_NATS = 100
_ROUNDING_DB = 60
"""Above this an SQNR measures only the order in which floats were added."""
_NOTABLE_DB, _NOTABLE_SHARE = 3, 0.001
"""The least change that matters: twice the noise, or a thousandth of any other figure."""


def quality_of(found: Scores) -> Quality:
    metric, scores, floats = found.metric, found.scores, found.reference_scores
    least, most = _RANGES.get(metric, (-math.inf, math.inf))
    low, high = mean_interval(scores) if scores[1:] else (None, None)
    quality = Quality(
        metric=metric,
        value=fmean(scores),
        low=low and max(low, least),
        high=high and min(high, most),
        samples=len(scores),
        perplexity=_over_chunks(found.log_losses, math.exp),
        float_perplexity=_over_chunks(found.float_log_losses, math.exp),
        kl_divergence=_over_chunks(found.divergences, float),
    )
    # A float model agrees with itself to infinitely many decibels, so that loss has no figure.
    if floats is None or metric == "sqnr":
        return quality
    gain = paired(metric, found.names, scores, floats)
    loss = Estimate(median=gain.change, low=gain.low, high=gain.high)
    if found.needs_reference and metric in _RANGES and gain.low is not None:
        loss = loss.but(low=max(gain.low, 0))  # Nothing agrees with a model better than itself.
    return quality.but(loss=loss, unlike_float=len(gain.changed))


def change_between(a: Scores, b: Scores, accepted_loss: float = 0) -> QualityChange | None:
    """None unless the two have the same metric and enough samples in common.

    An agreement is with each program's own float model, so the samples that both have are all that
    can be paired. Any other metric must have been scored on the very same samples.
    """
    places = {fingerprint: at for at, fingerprint in enumerate(a.fingerprints)}
    both = [(places[each], at) for at, each in enumerate(b.fingerprints) if each in places]
    can_pair = a.sha256 == b.sha256 or (a.needs_reference and 2 * len(both) >= len(b.scores))
    can_pair |= bool(a.log_losses) and a.fingerprints == b.fingerprints
    if a.definition != b.definition or not can_pair:
        return None

    def over(metric: str, old: Sequence[float], new: Sequence[float]) -> QualityChange:
        columns = zip(*((b.names[j], old[i], new[j]) for i, j in both), strict=True)
        names, before, after = columns
        if metric == "perplexity":
            return _in_perplexity(names, before, after, accepted_loss)
        return paired(metric, names, before, after, accepted_loss)

    found = over(b.metric, a.scores, b.scores)
    if a.log_losses and b.log_losses:
        # Agreement decides only between programs of one float model. Otherwise the text does.
        old, new = a.float_log_losses, b.float_log_losses
        if old and new and all(math.isclose(old[i], new[j], rel_tol=1e-4) for i, j in both):
            return found
        return over("perplexity", a.log_losses, b.log_losses)
    if a.metric != b.metric:
        return None
    # A model that was retrained badly still agrees with itself, so its labels have the last word.
    if found.verdict != "worse" and a.accuracies and b.accuracies:
        by_labels = over("accuracy", a.accuracies, b.accuracies)
        return by_labels if by_labels.verdict == "worse" else found
    return found


def paired(
    metric: str,
    names: Sequence[str],
    a: Sequence[float],
    b: Sequence[float],
    accepted_loss: float = 0,
) -> QualityChange:
    before, after = fmean(a), fmean(b)
    least = _least_change(metric, before)
    changed = sorted(
        (new - old, at)
        for at, (old, new) in enumerate(zip(a, b, strict=True))
        if abs(new - old) > least and not _is_rounding(metric, old, new)
    )
    low, high = difference_interval(a, b) if a[1:] else (None, None)
    verdict = _verdict(metric, before, after, low, high, accepted_loss) if changed else "same"
    return QualityChange(
        metric=metric,
        a=before,
        b=after,
        change=after - before,
        low=low,
        high=high,
        verdict=verdict,
        samples=len(a),
        changed=tuple(names[at] for _, at in changed),
        accepted_loss=accepted_loss,
    )


def unpaired(a: Quality, b: Quality, accepted_loss: float = 0) -> QualityChange | None:
    """For programs whose scores are gone, or cannot be paired. It is Newcombe's interval."""
    if a.metric != b.metric or a.low is None or a.high is None or b.low is None or b.high is None:
        return None
    change = b.value - a.value
    low = change - math.hypot(b.value - b.low, a.high - a.value)
    high = change + math.hypot(b.high - b.value, a.value - a.low)
    return QualityChange(
        metric=b.metric,
        a=a.value,
        b=b.value,
        change=change,
        low=low,
        high=high,
        verdict=_verdict(b.metric, a.value, b.value, low, high, accepted_loss),
        samples=b.samples,
        paired=False,
        accepted_loss=accepted_loss,
    )


def _over_chunks(values: Sequence[float] | None, scale: Callable[[float], float]) -> Figure | None:
    if not values:
        return None
    ends = mean_interval(values) if values[1:] else ()
    low, high = [scale(min(max(end, 0), _MOST_NATS)) for end in ends] or (None, None)
    return Figure(value=scale(max(fmean(values), 0)), low=low, high=high)


def _in_perplexity(
    names: Sequence[str], a: Sequence[float], b: Sequence[float], accepted_share: float
) -> QualityChange:
    """Takes each chunk's log loss. The accepted loss is a share of A's perplexity."""
    gains = [[-each for each in side] for side in (a, b)]
    found = paired("perplexity", names, gains[0], gains[1], math.log1p(accepted_share))
    before = math.exp(-found.a)
    change, low, high = (
        None if gain is None else before * math.expm1(min(-gain, _MOST_NATS))
        for gain in (found.change, found.high, found.low)
    )
    figures = {"a": before, "b": math.exp(-found.b), "change": change, "low": low, "high": high}
    return found.but(**figures, accepted_loss=accepted_share)


def _verdict(
    metric: str, a: float, b: float, low: float | None, high: float | None, accepted_loss: float
) -> QualityVerdict:
    if _is_rounding(metric, a, b):
        return "same"
    if low is None or high is None:
        return "unsure"
    least = _least_change(metric, a)
    margin = max(least, accepted_loss)
    if high < 0:
        return "worse" if b - a < -margin else "same"
    if low > 0:
        return "better" if b - a > least else "same"
    return "same" if low >= -margin else "unsure"


def _least_change(metric: str, level: float) -> float:
    return _NOTABLE_DB if metric == "sqnr" else _NOTABLE_SHARE * abs(level)


def _is_rounding(metric: str, *scores: float) -> bool:
    return metric == "sqnr" and min(scores) > _ROUNDING_DB
