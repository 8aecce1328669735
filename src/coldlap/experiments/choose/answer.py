"""A choice, and how measured candidates become one: the frontier, the best and the sentence."""

import math
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from coldlap.core.answer import Answer
from coldlap.core.base import Params, Record
from coldlap.core.comparison import Ratio, higher_is_better
from coldlap.core.lap import Lap
from coldlap.core.metric import METRICS, Estimate
from coldlap.core.pool import ClockMode, Device
from coldlap.core.program import Program
from coldlap.core.quality import Quality, difference_in_words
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
    """The headline and the details together."""
    headline: str = ""
    """One sentence: what to ship, how it stands against float, and at what loss."""
    details: tuple[str, ...] = ()
    inputs: str = ""
    """The shapes that the candidates were fed."""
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
        only = self.pools[0].headline if len(self.pools) == 1 else ""
        return f"{self.model}: {only or self.answer}"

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


def answered(
    found: PoolChoice, candidates: Sequence[Candidate], speed: str, aim: str
) -> PoolChoice:
    best = next((each for each in candidates if found.best and each.name == found.best.name), None)
    closest = None if best or found.doubt else closest_of(candidates)
    found = found.but(best=best, closest=closest and closest.name)
    headline, *details = filter(None, _sentences(found, candidates, speed, aim))
    return found.but(answer=" ".join([headline, *details]), headline=headline, details=details)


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


def _sentences(
    choice: PoolChoice, candidates: Sequence[Candidate], speed: str, aim: str
) -> Iterator[str]:
    where = choice.pool + " (simulated)" * bool(choice.device and choice.device.simulated)
    by_name = {each.name: each for each in candidates}
    if choice.doubt:
        yield from (f"On {where}, coldlap cannot tell which to ship.", choice.doubt)
    elif not (best := choice.best):
        yield f"No candidate qualifies on {where}."
        if closest := by_name.get(choice.closest or ""):
            yield f"{closest.name} came closest: {closest.ruled_out}"
    else:
        plain = _float_beside(best, candidates)
        gains = [
            _against(best, plain, name) for name in dict.fromkeys((aim, speed)) if name in METRICS
        ]
        yield f"On {where}, ship {best.name}: {', '.join([*gains, _loss_of(best, plain)])}."
        yield _costs(best, choice.inputs)
        if choice.lead and (rival := by_name.get(choice.runner_up or "")):
            yield _lead(choice.lead, best, rival, aim)
        elif candidates[1:] and all(each.ruled_out for each in candidates if each != best):
            yield "No other candidate qualifies."
        yield from (each.in_words for each in best.requirements if each.outcome == "unsure")
        yield from best.program.warnings if best.program else ()
    if failed := [each.name for each in candidates if each.failed]:
        yield f"{counted(len(failed), 'candidate')} failed: {', '.join(failed)}."


def _float_beside(best: Candidate, candidates: Sequence[Candidate]) -> Candidate | None:
    """The candidate of the same model and parameters that is not quantized, and is the widest."""
    plain = [
        each
        for each in candidates
        if (each.model, each.params) == (best.model, best.params)
        and each.program
        and each.program.check.delegated_share is not None
        and each.program.check.float_share is None
    ]
    widest = max((cost_in(each, "size_mb") or 0 for each in plain), default=0)
    # Of several in float32, the fastest is the fair one to be held against.
    wide = [each for each in plain if (cost_in(each, "size_mb") or 0) > 0.8 * widest]
    return min(wide, key=lambda each: cost_in(each, "latency_ms") or math.inf, default=None)


def _against(best: Candidate, plain: Candidate | None, metric: str) -> str:
    label, unit, is_rate = METRICS[metric]
    own = best.metrics[metric]
    said = (
        f"{label} {with_interval(own, unit) if metric != 'size_mb' else f'{figure(own.median)} MB'}"
    )
    if not plain or plain == best or not (theirs := plain.metrics.get(metric)):
        return said
    if unit == "MB":
        return f"{said} against {figure(theirs.median)} MB in float"
    times = own.median / theirs.median if is_rate else theirs.median / own.median
    return f"{said}, which is {times:.2f} times as fast as float"


def _loss_of(best: Candidate, plain: Candidate | None) -> str:
    if not (quality := best.quality):
        return "at an unknown quality, since it has no evaluation data"
    if not quality.loss:
        return f"at a quality of {quality.describe()}"
    if plain == best and not quality.unlike_float:
        return "with no loss, since it is the float model"
    loss = difference_in_words(quality.metric, quality.loss.median).removeprefix("+")
    word = "gain" if loss.startswith("-") else "loss"
    return f"at a {word} of {loss.removeprefix('-')} in {quality.metric}"


def _lead(lead: Ratio, best: Candidate, rival: Candidate, aim: str) -> str:
    if aim in KNOWN_BEFORE_LAPS and cost_in(best, aim) != cost_in(rival, aim):
        own = figures_of(rival.program).get(aim) if rival.program else None
        return (
            f"Next comes {rival.name}, whose {aim} is {figure(own.median) if own else 'unknown'}."
        )
    label = METRICS[lead.metric].label
    paired = f"In laps that were taken side by side, its {label} differs by {lead.in_words}."
    medians = [each.metrics[lead.metric].median for each in (rival, best)]
    if abs(medians[0] / medians[1] - lead.ratio) > 0.02 * lead.ratio:
        paired += " Go by that figure, since the medians in the table also hold the device's drift."
    if lead.verdict in ("same", "unsure"):
        return f"{best.name} cannot be told apart from {rival.name}. {paired}"
    return f"Next comes {rival.name}. {paired}"


def _costs(best: Candidate, inputs: str) -> str:
    sizes = (("peak_memory_mb", "of memory"), ("size_mb", "on disk"))
    takes = " and ".join(
        f"{figure(best.metrics[name].median)} MB {what}"
        for name, what in sizes
        if name in best.metrics
    )
    said = f"{best.name} takes {takes}{f', with inputs of {inputs}' * bool(inputs)}."
    if not (quality := best.quality):
        return said
    samples = counted(quality.samples, "chunk" if quality.on_text else "sample")
    return f"{said} On {samples}, it scores {quality.describe()}."


def _misses(candidate: Candidate) -> Iterator[float]:
    for each in candidate.requirements:
        if not each.holds and each.estimate:
            limit = Requirement.parse(each.requirement).limit
            yield abs(each.estimate.median - limit) / (abs(limit) or 1)
