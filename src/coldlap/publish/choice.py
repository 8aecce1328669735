"""A choice as rows: for a terminal, a run's page and the dashboard."""

from coldlap.core.metric import METRICS
from coldlap.core.requirement import Requirement
from coldlap.core.words import figure, with_interval
from coldlap.experiments.choose.answer import Candidate, Choice, PoolChoice, cost_in
from coldlap.output.results import Row, as_markdown, escaped


def ordered(choice: Choice, pool: PoolChoice) -> list[Candidate]:
    """The best, then the others that qualify by their speed, then the rest."""

    def place(each: Candidate) -> tuple[bool, bool, bool, float]:
        cost = cost_in(each, choice.speed)
        return each != pool.best, bool(each.ruled_out), cost is None, cost or 0

    return sorted(choice.candidates_on(pool.pool), key=place)


def candidate_rows(choice: Choice, pool: PoolChoice) -> list[Row]:
    """The aim and what is required have their intervals."""
    candidates = ordered(choice, pool)
    asked = [choice.speed, *(Requirement.parse(text).metric for text in choice.require)]
    names = dict.fromkeys([*asked, "peak_memory_mb", "size_mb"])
    names = {name: None for name in names if any(name in each.metrics for each in candidates)}
    qualities = [each.program.describe_quality() if each.program else "" for each in candidates]

    def cell(candidate: Candidate, name: str) -> str:
        if not (found := candidate.metrics.get(name)):
            return "-"
        if name in asked and name != "size_mb":
            return with_interval(found, METRICS[name].unit)
        return f"{figure(found.median)} {METRICS[name].unit}"

    return [
        {"candidate": each.name}
        | {METRICS[name].label: cell(each, name) for name in names}
        | ({"quality": quality or "-"} if any(qualities) else {})
        | {"laps": str(each.laps), "outcome": outcome_of(each, pool)}
        for each, quality in zip(candidates, qualities, strict=True)
    ]


def outcome_of(candidate: Candidate, pool: PoolChoice) -> str:
    if candidate.ruled_out:
        return "failed" if candidate.failed else "ruled out" if candidate.program else "skipped"
    return "best" if candidate == pool.best else "qualifies"


def choice_markdown(choice: Choice) -> str:
    parts = [f"## coldlap: which {escaped(choice.model)} to ship\n"]
    parts += [f"{escaped(choice.answer)}\n"] if len(choice.pools) > 1 else []
    for pool in choice.pools:
        parts += [f"{escaped(pool.answer)}\n", as_markdown(candidate_rows(choice, pool))]
    return "\n".join(parts)
