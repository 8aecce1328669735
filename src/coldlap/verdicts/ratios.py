"""What the pairs so far say about each metric."""

from collections.abc import Sequence

from coldlap.core.comparison import Pair, Ratio, StoppingRule, key_metrics
from coldlap.core.errors import unknown
from coldlap.stats.paired import pairs_needed, ratio_over


def ratios_by_metric(pairs: Sequence[Pair]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for pair in pairs:
        for metric, ratio in () if pair.marks else pair.ratios.items():
            found.setdefault(metric, []).append(ratio)
    return found


def deciding(pairs: Sequence[Pair], rule: StoppingRule) -> tuple[str, ...]:
    metrics = ratios_by_metric(pairs)
    if rule.metric and metrics and rule.metric not in metrics:
        raise unknown("metric", rule.metric, metrics)
    return (rule.metric,) if rule.metric else key_metrics(metrics)


def is_decided(pairs: Sequence[Pair], rule: StoppingRule) -> bool:
    ratios = ratios_by_metric(pairs)
    return bool(ratios) and all(
        ratio_over(metric, ratios[metric], rule.margin).verdict != "unsure"
        for metric in deciding(pairs, rule)
    )


def all_ratios(pairs: Sequence[Pair], rule: StoppingRule, spent_s: float) -> tuple[Ratio, ...]:
    """With `rule.pairs`, the intervals are those of a single look, which are narrower."""
    fixed, weighed = rule.pairs is not None, []
    for metric, ratios in ratios_by_metric(pairs).items():
        ratio = ratio_over(metric, ratios, rule.margin, fixed=fixed)
        if ratio.verdict == "unsure" and (total := pairs_needed(ratios, rule.margin, fixed=fixed)):
            more = total - len(ratios)
            ratio = ratio.but(more_pairs=more, more_s=round(more * spent_s / len(ratios), 1))
        weighed.append(ratio)
    return tuple(weighed)
