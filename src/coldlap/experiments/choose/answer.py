"""A choice, and how measured candidates become one: the frontier, the best and the sentence."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from coldlap.core.answer import Answer
from coldlap.core.base import Params, Record
from coldlap.core.comparison import Ratio, higher_is_better
from coldlap.core.lap import Lap
from coldlap.core.metric import METRICS, Estimate
from coldlap.core.pool import ClockMode, Device
from coldlap.core.program import Program
from coldlap.core.quality import Quality
from coldlap.core.requirement import KNOWN_BEFORE_LAPS, QUALITY, Check, Requirement
from coldlap.core.runtime import Build
from coldlap.core.words import counted, figure, with_interval
from coldlap.judge.requirements import figures_of


class Candidate(Record):
    name: str
    """What tells it from the others. It is the same on every pool."""
    model: str
    config: str
    params: Params
    pool: str
    program: Program | None = None
    metrics: dict[str, Estimate] = {}
    quality: Quality | None = None
    laps: int = 0
    """How many laps it ran in all."""
    finalist: bool = False
    """If so, its figures come from fresh laps, which had no part in picking it."""
    frontier: bool = False
    """Whether no other candidate is both faster and of higher quality."""
    requirements: tuple[Check, ...] = ()
    ruled_out: str | None = None
    """Why it cannot be chosen. None for one that qualifies, even if it lost."""
    failed: bool = False
    """Whether that is because it did not export or run."""


class PoolChoice(Record):
    """The answer for one pool."""

    pool: str
    best: Candidate | None = None
    answer: str = ""
    runner_up: str | None = None
    lead: Ratio | None = None
    """The runner-up over the best."""
    closest: str | None = None
    """Where none qualifies, the one that missed by the least."""
    doubt: str | None = None
    """Why the laps cannot tell the candidates apart. There is then no best."""
    device: Device | None = None
    clocks: ClockMode = "free"
    build: Build | None = None
    runner: str | None = None
    laps: tuple[Lap, ...] = ()


class Choice(Answer):
    experiment = "choose"

    model: str
    metric: str
    speed: str
    """The metric that the candidates raced on, which is `metric` unless that needs no laps."""
    margin: float
    require: tuple[str, ...]
    best: Candidate | None
    """With several pools, the best for all of them, with its figures on the first."""
    answer: str
    candidates: tuple[Candidate, ...]
    pools: tuple[PoolChoice, ...]

    @property
    def title(self) -> str:
        return f"{self.model}: {self.answer}"

    @property
    def simulated(self) -> bool:
        return any(each.device and each.device.simulated for each in self.pools)


def speed_metric(metric: str, *, language: bool) -> str:
    """What candidates race on. It is the aim itself, unless that is known before any lap."""
    if metric not in KNOWN_BEFORE_LAPS:
        return metric
    return "decode_tokens_per_s" if language else "latency_ms"


def cost_in(candidate: Candidate, metric: str) -> float | None:
    """Its figure, turned so that less is better."""
    known = figures_of(candidate.program) if candidate.program else {}
    if not (found := (known | candidate.metrics).get(metric)):
        return None
    return -found.median if higher_is_better(metric) else found.median


def other_axis(candidates: Sequence[Candidate]) -> str:
    """What speed is traded against: quality, or size where there is no evaluation data."""
    return QUALITY if any(each.quality for each in candidates) else "size_mb"


def with_frontier(candidates: Sequence[Candidate], speed: str) -> list[Candidate]:
    axes = speed, other_axis(candidates)
    costs = [[cost_in(each, axis) for axis in axes] for each in candidates]
    points = [None if x is None or y is None else (x, y) for x, y in costs]

    def is_unbeaten(point: tuple[float, float]) -> bool:
        others = (other for other in points if other and other != point)
        return not any(x <= point[0] and y <= point[1] for x, y in others)

    return [
        each.but(frontier=bool(point and is_unbeaten(point)))
        for each, point in zip(candidates, points, strict=True)
    ]


def answered(found: PoolChoice, candidates: Sequence[Candidate], speed: str) -> PoolChoice:
    best = next((each for each in candidates if found.best and each.name == found.best.name), None)
    closest = None if best or found.doubt else closest_of(candidates)
    found = found.but(best=best, closest=closest and closest.name)
    return found.but(answer=answer_for(found, candidates, speed))


def overall(
    answers: Sequence[PoolChoice], fields: Sequence[Sequence[Candidate]], metric: str
) -> tuple[Candidate | None, str]:
    if len(answers) == 1:
        return answers[0].best, answers[0].answer
    if doubted := [each.pool for each in answers if each.doubt]:
        return None, f"coldlap cannot tell which to ship on {', '.join(doubted)}."
    if answers[0].best and len({each.best and each.best.name for each in answers}) == 1:
        return answers[0].best, f"{answers[0].best.name} is the best on every pool."
    if best := best_for_all(fields, metric):
        return best, (
            f"For all pools together, ship {best.name}: of those that qualify on each, it has the "
            f"best geometric mean of {metric}."
        )
    return None, "No candidate qualifies on every pool."


def closest_of(candidates: Sequence[Candidate]) -> Candidate | None:
    """The one whose worst miss is the smallest share of its limit."""
    misses = [(max(found), each) for each in candidates if (found := list(_misses(each)))]
    return min(misses, key=lambda pair: pair[0])[1] if misses else None


def best_for_all(pools: Sequence[Sequence[Candidate]], metric: str) -> Candidate | None:
    """Of those that qualify on every pool, the best by the geometric mean of their figures."""
    by_name = [{each.name: each for each in pool if not each.ruled_out} for pool in pools]

    def cost(name: str) -> tuple[float, float]:
        own = [pool[name] for pool in by_name]
        speeds = [each.metrics["latency_ms"].median for each in own]
        if metric in KNOWN_BEFORE_LAPS:
            return cost_in(own[0], metric) or 0, geometric_mean(speeds)
        overall = geometric_mean(each.metrics[metric].median for each in own)
        return -overall if higher_is_better(metric) else overall, 0

    names = [name for name in by_name[0] if all(name in pool for pool in by_name)]
    return by_name[0][min(names, key=cost)] if names else None


def answer_for(choice: PoolChoice, candidates: Sequence[Candidate], speed: str) -> str:
    where = choice.pool + " (simulated)" * bool(choice.device and choice.device.simulated)
    failed = [each.name for each in candidates if each.failed]
    aside = f" {counted(len(failed), 'candidate')} failed: {', '.join(failed)}." if failed else ""
    if choice.doubt:
        return f"On {where}, coldlap cannot tell which to ship. {choice.doubt}"
    if not (best := choice.best):
        closest = next((each for each in candidates if each.name == choice.closest), None)
        nearly = f" {closest.name} came closest: {closest.ruled_out}" if closest else ""
        return f"No candidate qualifies on {where}.{nearly}{aside}"
    label, unit, *_ = METRICS[speed]
    said = f"On {where}, ship {best.name}: {label} {with_interval(best.metrics[speed], unit)}"
    if choice.lead and choice.runner_up:
        said += _lead(choice.lead, choice.runner_up)
    elif candidates[1:] and all(each.ruled_out for each in candidates if each != best):
        said += ", and no other candidate qualifies"
    unsure = (each.in_words for each in best.requirements if each.outcome == "unsure")
    warnings = best.program.warnings if best.program else ()
    return " ".join([f"{said}.", _costs(best, candidates), *unsure, *warnings]) + aside


def _lead(lead: Ratio, rival: str) -> str:
    if lead.verdict == "same":
        return f". It cannot be told apart from {rival}, which is the same within the margin"
    if lead.verdict == "unsure":
        return f". It cannot be told apart from {rival}, which differs by {lead.in_words}"
    label = METRICS[lead.metric].label
    return f". Next comes {rival}, whose {label} differs by {lead.in_words}"


def _costs(best: Candidate, candidates: Sequence[Candidate]) -> str:
    sizes = (("peak_memory_mb", "of memory"), ("size_mb", "on disk"))
    takes = " and ".join(
        f"{figure(best.metrics[name].median)} MB {what}"
        for name, what in sizes
        if name in best.metrics
    )
    if not best.quality:
        return f"It takes {takes}. Its quality is unknown, since it has no evaluation data."
    top = max(candidates, key=lambda each: each.quality.value if each.quality else -1e99)
    better = top.quality and top.quality.value > best.quality.value
    against = (
        f", against {top.quality.describe()} for {top.config}" if top.quality and better else ""
    )
    return f"It takes {takes}, and its quality is {best.quality.describe()}{against}."


def _misses(candidate: Candidate) -> Iterator[float]:
    for each in candidate.requirements:
        if not each.holds and each.estimate:
            limit = Requirement.parse(each.requirement).limit
            yield abs(each.estimate.median - limit) / (abs(limit) or 1)
