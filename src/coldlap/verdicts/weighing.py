"""What the pairs so far say about each metric."""

from collections.abc import Sequence

from coldlap.core.comparison import Pair, Ratio, Terms, key_metrics
from coldlap.core.errors import unknown
from coldlap.stats.paired import pairs_needed, weigh


def ratios_by_metric(pairs: Sequence[Pair]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for pair in pairs:
        for metric, ratio in () if pair.marks else pair.ratios.items():
            found.setdefault(metric, []).append(ratio)
    return found


def deciding(pairs: Sequence[Pair], terms: Terms) -> tuple[str, ...]:
    metrics = ratios_by_metric(pairs)
    if terms.metric and metrics and terms.metric not in metrics:
        raise unknown("metric", terms.metric, metrics)
    return (terms.metric,) if terms.metric else key_metrics(metrics)


def is_decided(pairs: Sequence[Pair], terms: Terms) -> bool:
    ratios = ratios_by_metric(pairs)
    return bool(ratios) and all(
        weigh(metric, ratios[metric], terms.margin).verdict != "unsure"
        for metric in deciding(pairs, terms)
    )


def weigh_all(pairs: Sequence[Pair], terms: Terms, spent_s: float) -> tuple[Ratio, ...]:
    """With `terms.pairs`, the intervals are those of a single look, which are narrower."""
    fixed, weighed = terms.pairs is not None, []
    for metric, ratios in ratios_by_metric(pairs).items():
        ratio = weigh(metric, ratios, terms.margin, fixed=fixed)
        if ratio.verdict == "unsure" and (total := pairs_needed(ratios, terms.margin, fixed=fixed)):
            more = total - len(ratios)
            ratio = ratio.but(more_pairs=more, more_s=round(more * spent_s / len(ratios), 1))
        weighed.append(ratio)
    return tuple(weighed)
