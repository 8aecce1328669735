"""A choice for a person to read: the sentence, the chart, the candidates and the conditions."""

from collections.abc import Iterator, Sequence

from coldlap import __version__
from coldlap.core.lap import conditions_in
from coldlap.core.metric import METRICS
from coldlap.core.requirement import OF_QUALITY, QUALITY, Requirement
from coldlap.core.words import figure, with_interval
from coldlap.experiments.choose.answer import Candidate, Choice, PoolChoice, cost_in, other_axis
from coldlap.judge.differences import build_in_words
from coldlap.judge.requirements import figures_of
from coldlap.judge.speed import notes_on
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
    "ruled out. A yellow line is a candidate that was ruled out before it was timed. A dashed red "
    "line is a limit that you set."
)


def blocks_of(choice: Choice) -> Iterator[Block]:
    if choice.pools[1:]:
        yield Sentence(choice.answer, "good" if choice.best else "bad")
    for pool in choice.pools:
        candidates = _in_order(choice, pool)
        yield from [Heading(pool.pool)] if choice.pools[1:] else ()
        yield Sentence(pool.headline or pool.answer, "good" if pool.best else "bad")
        yield from map(Note, pool.details)
        yield Table(_rows(choice, pool, candidates))
        yield from (Note(f"{each.name}: {each.ruled_out}") for each in candidates if each.ruled_out)
        yield from map(Note, notes_on(pool.laps))
        yield from _charts(choice, pool, candidates)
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

    def limited(candidate: Candidate, name: str) -> str:
        found = figures_of(candidate.program).get(name) if candidate.program else None
        return with_interval(found) if found else "-"

    return [
        {"#": str(number), "candidate": each.name}
        | {METRICS[name].label: cell(each, name) for name in shown}
        | ({"quality": quality or "-"} if any(qualities) else {})
        | {name: limited(each, name) for name in OF_QUALITY[1:] if name in asked}
        | {"laps": str(each.laps), "outcome": _outcome(each, pool)}
        for number, (each, quality) in enumerate(zip(candidates, qualities, strict=True), 1)
    ]


def _outcome(candidate: Candidate, pool: PoolChoice) -> str:
    if candidate.ruled_out:
        return "failed" if candidate.failed else "ruled out" if candidate.program else "skipped"
    if pool.doubt:
        return "unknown"
    is_unsure = any(each.outcome == "unsure" for each in candidate.requirements)
    if candidate == pool.best:
        return "best, but unsure" if is_unsure else "best"
    return "unsure" if is_unsure else "qualifies"


def _charts(choice: Choice, pool: PoolChoice, candidates: Sequence[Candidate]) -> Iterator[Chart]:
    """Speed against the aim and each figure that has a limit, or else against quality or size."""
    speed, limits = choice.speed, list(map(Requirement.parse, choice.require))
    asked = [name for name in (choice.metric, *(each.metric for each in limits)) if name != speed]
    quality = next((each.quality.metric for each in candidates if each.quality), None)
    for other in dict.fromkeys(asked or [other_axis(candidates)]):
        dots, levels = [], []
        for number, each in enumerate(candidates, 1):
            known = (figures_of(each.program) if each.program else {}) | each.metrics
            tone: Tone = "good" if each == pool.best else "warn" if each.ruled_out else "plain"
            on_line = each.frontier and other == other_axis(candidates)
            if other in known and speed in known:
                dots.append(Dot(each.name, known[speed], known[other], tone, str(number), on_line))
            elif other in known:
                levels.append((f"{number}: {each.name}, ruled out", known[other].median))
        x_label, y_label = (
            f"{METRICS[name].label} ({METRICS[name].unit})"
            if name in METRICS
            else name + f" ({quality})" * name.startswith(QUALITY)
            for name in (speed, other)
        )
        lines = ([each.limit for each in limits if each.metric == name] for name in (speed, other))
        if dots:
            yield Chart(x_label, y_label, dots, _CAPTION, next(lines), next(lines), levels=levels)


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
