"""Holds figures against requirements."""

import math
from collections.abc import Iterable, Mapping

from coldlap.core.metric import TAILS, Estimate, samples_needed
from coldlap.core.program import Program
from coldlap.core.requirement import OF_QUALITY, QUALITY, QUALITY_LOSS, Check, Requirement
from coldlap.core.result import Result


def checks_of(result: Result, requirements: Iterable[Requirement]) -> tuple[Check, ...]:
    """The figures of an untrusted result settle nothing."""
    figures, laps = result.metrics, result.counted_laps
    if not result.trusted:
        figures = {name: Estimate(median=each.median) for name, each in figures.items()}
    program = result.program if result.status == "measured" else None
    return tuple(check(each, figures, laps, program) for each in requirements)


def check(
    requirement: Requirement,
    metrics: Mapping[str, Estimate],
    laps: int = 0,
    program: Program | None = None,
) -> Check:
    """`metrics` come from so many `laps`. The program has the size and the quality."""
    metric, text = requirement.metric, str(requirement)
    if not (found := {**metrics, **(figures_of(program) if program else {})}.get(metric)):
        return Check(requirement=text, advice=_to_have(metric) if metrics or program else None)
    holds = requirement.allows(found.median)
    ends = [end for end in (found.low, found.high) if end is not None]
    if ends and all(requirement.allows(end) == holds for end in ends):
        return Check(
            requirement=text, estimate=found, outcome="met" if holds else "broken", holds=holds
        )
    count, what = laps, "laps"
    quality = program.quality if program and metric in OF_QUALITY else None
    if quality:
        count, what = quality.samples, "chunks of text" if quality.on_text else "evaluation samples"
    needed = count_to_settle(requirement, found, count)
    if quality and metric == QUALITY_LOSS and quality.unlike_float is not None:
        alike = f"{count - quality.unlike_float} of {count} samples score as with the float model."
        # With no difference at all, the interval shrinks with the count itself.
        if not quality.unlike_float and found.high and requirement.limit > 0:
            needed = math.ceil((count + 2) * found.high / requirement.limit)
        advice = alike + (f" About {needed} would make it certain." if needed else "")
    elif needed:
        advice = f"About {needed} {what} would settle it."
    elif ends:
        advice = f"The figure equals the limit, so more {what} will not help."
    else:
        advice = f"It has no interval that can be trusted, which takes at least 6 good {what}."
    return Check(requirement=text, estimate=found, outcome="unsure", holds=holds, advice=advice)


def count_to_settle(requirement: Requirement, found: Estimate, count: int) -> int | None:
    """An interval shrinks with the root of the count, until it no longer reaches the limit."""
    end = found.high if requirement.limit > found.median else found.low
    if end is None or requirement.limit == found.median:
        return None
    shrinking = (end - found.median) / (requirement.limit - found.median)
    return max(math.ceil(count * shrinking**2), count + 1)


def figures_of(program: Program) -> dict[str, Estimate]:
    """Those that are known before any lap."""
    size_mb = program.bytes / 1e6
    found = {"size_mb": Estimate(median=size_mb, low=size_mb, high=size_mb)}
    if quality := program.quality:
        found[QUALITY] = Estimate(median=quality.value, low=quality.low, high=quality.high)
        found |= {QUALITY_LOSS: quality.loss} if quality.loss else {}
        found |= {name: each.estimate for name, each in quality.on_text.items()}
    return found


def least_iterations(metrics: Iterable[str | None]) -> int:
    return max(map(samples_needed, metrics), default=1)


def _to_have(metric: str) -> str:
    if metric in OF_QUALITY:
        return "It needs evaluation data that this program can be scored on. See docs/quality.md."
    if metric in TAILS:
        return f"It takes {samples_needed(metric)} samples a lap, which `run --require` asks for."
    return "This model and runner do not give that metric."
