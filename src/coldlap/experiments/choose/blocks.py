"""A choice for a person to read: the sentence, the chart, the candidates and the conditions."""

from collections.abc import Iterator, Sequence

from coldlap import __version__
from coldlap.core.lap import conditions_in
from coldlap.core.metric import METRICS
from coldlap.core.requirement import QUALITY, Requirement
from coldlap.core.words import figure, with_interval
from coldlap.experiments.choose.answer import Candidate, Choice, PoolChoice, cost_in, other_axis
from coldlap.judge.differences import build_in_words
from coldlap.judge.requirements import figures_of
from coldlap.output.blocks import (
    Block,
    Chart,
    Dot,
    Facts,
    Heading,
    Note,
    Row,
    Sentence,
    Table,
    Tone,
)

_CAPTION = (
    "Numbers are the table's rows, and bars are 95 % intervals. Green is the best, and yellow is "
    "ruled out. The line joins the candidates that no other beats on both axes. A dashed line is a "
    "limit that you set. Clear losers were dropped after a few laps, so their intervals are wide."
)


def blocks_of(choice: Choice) -> Iterator[Block]:
    if choice.pools[1:]:
        yield Sentence(choice.answer, "good" if choice.best else "bad")
    for pool in choice.pools:
        candidates = _in_order(choice, pool)
        yield from [Heading(pool.pool)] if choice.pools[1:] else ()
        yield Sentence(pool.answer, "good" if pool.best else "bad")
        yield from _charts(choice, pool, candidates)
        yield Table(_rows(choice, pool, candidates))
        yield from (Note(f"{each.name}: {each.ruled_out}") for each in candidates if each.ruled_out)
        yield from map(Note, dict.fromkeys(note for lap in pool.laps for note in lap.notes))
        yield Facts("Conditions", _conditions(choice, pool))
        yield Facts("Versions", _versions(pool, candidates))


def _in_order(choice: Choice, pool: PoolChoice) -> list[Candidate]:
    """The best, then the others that qualify by their speed, then the rest."""

    def place(each: Candidate) -> tuple[bool, bool, bool, float]:
        cost = cost_in(each, choice.speed)
        return each != pool.best, bool(each.ruled_out), cost is None, cost or 0

    return sorted((each for each in choice.candidates if each.pool == pool.pool), key=place)


def _rows(choice: Choice, pool: PoolChoice, candidates: Sequence[Candidate]) -> list[Row]:
    """The aim and what is required have their intervals."""
    asked = [choice.speed, *(Requirement.parse(text).metric for text in choice.require)]
    names = dict.fromkeys([*asked, "peak_memory_mb", "size_mb"])
    shown = [name for name in names if any(name in each.metrics for each in candidates)]
    qualities = [each.program.describe_quality() if each.program else "" for each in candidates]

    def cell(candidate: Candidate, name: str) -> str:
        if not (found := candidate.metrics.get(name)):
            return "-"
        if name in asked and name != "size_mb":
            return with_interval(found, METRICS[name].unit)
        return f"{figure(found.median)} {METRICS[name].unit}"

    return [
        {"#": str(number), "candidate": each.name}
        | {METRICS[name].label: cell(each, name) for name in shown}
        | ({"quality": quality or "-"} if any(qualities) else {})
        | {"laps": str(each.laps), "outcome": _outcome(each, pool)}
        for number, (each, quality) in enumerate(zip(candidates, qualities, strict=True), 1)
    ]


def _outcome(candidate: Candidate, pool: PoolChoice) -> str:
    if candidate.ruled_out:
        return "failed" if candidate.failed else "ruled out" if candidate.program else "skipped"
    return "unknown" if pool.doubt else "best" if candidate == pool.best else "qualifies"


def _charts(choice: Choice, pool: PoolChoice, candidates: Sequence[Candidate]) -> Iterator[Chart]:
    """Speed against quality or size. There is none if no candidate was measured."""
    speed, other, dots = choice.speed, other_axis(candidates), []
    for number, each in enumerate(candidates, 1):
        if each.program and speed in each.metrics and (y := figures_of(each.program).get(other)):
            tone: Tone = "good" if each == pool.best else "warn" if each.ruled_out else "plain"
            dots.append(Dot(each.name, each.metrics[speed], y, tone, str(number), each.frontier))
    quality = next((each.quality.metric for each in candidates if each.quality), None)
    labels = (
        f"{METRICS[speed].label} ({METRICS[speed].unit})",
        f"quality ({quality})" if other == QUALITY else "size (MB)",
    )
    limits = list(map(Requirement.parse, choice.require))
    x_limits, y_limits = ([r.limit for r in limits if r.metric == name] for name in (speed, other))
    if dots:
        yield Chart(*labels, dots, _CAPTION, x_limits, y_limits)


def _conditions(choice: Choice, pool: PoolChoice) -> Row:
    found = {"model": choice.model, "aim": choice.metric}
    found["required"] = ", ".join(choice.require) or "nothing"
    found["margin"] = f"{100 * choice.margin:g} %"
    if pool.device:
        marked = sum(bool(lap.marks) for lap in pool.laps)
        found |= {"device": pool.device.product, "system": pool.device.os, "clocks": pool.clocks}
        found["laps"] = f"{len(pool.laps)}, of which {marked} were marked and left out"
    return found | conditions_in(pool.laps)


def _versions(pool: PoolChoice, candidates: Sequence[Candidate]) -> Row:
    found = {"coldlap": __version__}
    if pool.build:
        found |= {"runtime": build_in_words(pool.build), "runner": pool.runner or ""}
    for program in (each.program for each in candidates if each.program):
        found |= {f"exported with {name}": version for name, version in program.versions.items()}
    if best := pool.best and pool.best.program:
        found |= {"weights": best.weights, "best program's SHA-256": best.sha256}
    return found
