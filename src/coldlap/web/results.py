"""Results: a list of them, and one in full, with a chart of its laps and what to do about it."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from statistics import fmean

from fastapi import APIRouter, Request, Response

from coldlap.core.lap import CONDITIONS, Conditions, Lap
from coldlap.core.result import Result
from coldlap.core.words import figure
from coldlap.store.results import newest_results
from coldlap.store.runs import url_of
from coldlap.store.series import names_of
from coldlap.web import figure as f
from coldlap.web.actions import obstacle
from coldlap.web.asked import PAGE_SIZE, Selected
from coldlap.web.render import render
from coldlap.web.site import Here

router = APIRouter()


MOST_SAMPLES = 12_000
_FEW = 100
_PAUSE_SHARE = 0.15
_GAP = 0.045
_RULE = {"color": "var(--faint)", "width": 1}
_SENSORS = {each.label: field for field, each in CONDITIONS.items() if each.unit == "°C"}
_KINDS: dict[str, f.Json] = {
    "timed": f.marker(0, 4),
    "warm-up": {"color": "var(--faint)", "symbol": "circle-open", "size": 5},
    "in a marked lap": {"color": "var(--warn)", "symbol": "x", "size": 5},
}
Spans = Sequence[tuple[float, float]]


@router.get("/results")
def results_page(request: Request, site: Here, wanted: Selected, after: str = "") -> Response:
    listed = newest_results(site.db, wanted, PAGE_SIZE + 1, after)
    return render(
        request,
        "results.html",
        results=listed[:PAGE_SIZE],
        has_more=len(listed) > PAGE_SIZE,
        pools=names_of(site.db, "pool"),
        models=names_of(site.db, "model"),
    )


@router.get("/results/{result_id}")
def result_page(request: Request, site: Here, result_id: str, axis: str = "") -> Response:
    result = site.result(result_id)
    return render(
        request,
        "result.html",
        result=result,
        chart=result.laps and _lap_figure(result.laps, by_clock=axis == "clock"),
        thinned=any(len(lap.samples_ms) > MOST_SAMPLES // len(result.laps) for lap in result.laps),
        run_url=url_of(site.db, result.run),
        command=result.program and result.build and shlex.join(["coldlap", "reproduce", result.id]),
        next_step=_next_step(result),
        obstacle=obstacle(site.lab, result),
    )


def _spans_of(laps: Sequence[Lap], *, by_clock: bool) -> Spans:
    """Each lap's start and end. Pauses dwarf laps, so they are cut short unless `by_clock`."""
    pause_s = _PAUSE_SHARE * fmean(lap.duration_s for lap in laps)
    spans: list[tuple[float, float]] = []
    for lap in laps:
        free_s = spans[-1][1] if spans else 0
        real_s = (lap.started_at - laps[0].started_at).total_seconds()
        start_s = max(real_s, free_s) if by_clock else free_s + pause_s * bool(spans)
        spans.append((start_s, start_s + (lap.duration_s or 1)))
    return spans


def _lap_figure(laps: Sequence[Lap], *, by_clock: bool) -> f.Json:
    """Draws samples, temperatures and clocks, one above the other on one time axis."""
    spans = _spans_of(laps, by_clock=by_clock)
    heat = list(_readings(laps, spans, _temperatures, "°C", 1))
    clocks = list(_readings(laps, spans, _clocks, "MHz", 1 + len(heat)))
    panels = [(list(_samples(laps, spans)), "each iteration (ms)"), (heat, "°C"), (clocks, "MHz")]
    panels = [panel for panel in panels if panel[0]]
    heights = [280, 130, 130][: len(panels)]
    traces, rules, axes, top = [], [], {}, 1.0
    for number, ((drawn, title), height) in enumerate(zip(panels, heights, strict=True), 1):
        name, bottom = str(number) * (number > 1), max(top - height / sum(heights), 0)
        traces += [each | {"yaxis": f"y{name}"} for each in drawn]
        axes[f"yaxis{name}"] = f.axis(title, domain=[bottom + _GAP, top])
        rules.append(f.level(bottom + _GAP, "", yref="paper", line=_RULE))
        top = bottom
    title = "seconds since the first lap" if by_clock else "seconds, with pauses cut short"
    return f.figure_of(
        traces,
        sum(heights) + 80,
        xaxis=f.axis(title, anchor=f"y{name}", showgrid=False, range=[0, 1.01 * spans[-1][1]]),
        shapes=[*rules, *(_stripe(number, span) for number, span in enumerate(spans, 1))],
        **axes,
    )


def _samples(laps: Sequence[Lap], spans: Spans) -> Iterator[f.Json]:
    dots: dict[str, list[tuple[float, float, str, None]]] = {kind: [] for kind in _KINDS}
    for number, (lap, (start_s, end_s)) in enumerate(zip(laps, spans, strict=True), 1):
        times_ms = (*lap.warmup_ms, *lap.samples_ms)
        # A runner tells how long each iteration took and not when, so they end with the lap.
        scale = min(1 / 1000, (end_s - start_s) / (sum(times_ms) or 1))
        ends_s = list(accumulate(ms * scale for ms in times_ms))
        for i in _thinned(times_ms, max(MOST_SAMPLES // len(laps), 2)):
            kind = "in a marked lap" if lap.marks else "timed"
            said = f"lap {number}: {figure(times_ms[i])} ms"
            dot = (round(end_s - ends_s[-1] + ends_s[i], 5), times_ms[i], said, None)
            dots["warm-up" if i < len(lap.warmup_ms) else kind].append(dot)
    # A language model has one sample a lap.
    larger = {"size": 8} if sum(map(len, dots.values())) < _FEW else {}
    return (f.trace(kind, dots[kind], marker=marker | larger) for kind, marker in _KINDS.items())


def _thinned(values: Sequence[float], most: int) -> Sequence[int]:
    """Of too many, the least and the greatest of each stretch, so that no outlier is lost."""
    places = range(len(values))
    if len(values) <= most:
        return places
    size = -(-2 * len(values) // most)
    parts = (places[start : start + size] for start in places[::size])
    return sorted({pick(part, key=values.__getitem__) for part in parts for pick in (min, max)})


def _temperatures(conditions: Conditions) -> dict[str, float]:
    read = {name: getattr(conditions, field) for name, field in _SENSORS.items()}
    return {name: celsius for name, celsius in read.items() if celsius is not None}


def _clocks(conditions: Conditions) -> dict[str, float]:
    return {name: khz / 1000 for name, khz in conditions.clocks_khz.items()}


def _readings(
    laps: Sequence[Lap],
    spans: Spans,
    read: Callable[[Conditions], dict[str, float]],
    unit: str,
    first_style: int,
) -> Iterator[f.Json]:
    lines: dict[str, list[tuple[float, float, str, None]]] = {}
    for number, (lap, span) in enumerate(zip(laps, spans, strict=True), 1):
        for at_s, when, conditions in zip(
            span, ("before", "after"), (lap.before, lap.after), strict=True
        ):
            for name, value in read(conditions).items():
                said = f.text(f"{name} {when} lap {number}: {figure(value)} {unit}")
                lines.setdefault(name, []).append((at_s, value, said, None))
    for index, (name, dots) in enumerate(lines.items(), first_style):
        line = {"color": f.colour(index), "width": 1.25}
        yield f.trace(name, dots, mode="lines+markers", marker=f.marker(index), line=line)


def _stripe(number: int, span: tuple[float, float]) -> f.Json:
    return {
        "type": "rect",
        "layer": "below",
        "yref": "paper",
        "x0": span[0],
        "x1": span[1],
        "y0": _GAP,
        "y1": 1,
        "fillcolor": "var(--stripe)",
        "line": {"width": 0},
        "label": {"text": str(number), "textposition": "top center", "yanchor": "bottom"},
    }


def _next_step(result: Result) -> str | None:
    if result.trusted:
        return None
    if not result.build and not result.fault and result.status != "skipped":
        return "Its source reported it so. Fix it there, and import the file again."
    resume = f"`coldlap run --resume {result.run}`"
    if result.status == "skipped":
        return f"Choose a pool that can run it. If its run was cancelled, {resume} resumes it."
    if result.fault == "program":
        return (
            "Measuring again will fail in the same way. Fix the model, its config or the runtime, "
            "starting from the reason above and the log below."
        )
    doctor = f"`coldlap doctor --pool {result.pool}`"
    if result.status == "failed":
        return f"Check the pool with {doctor}. Then {resume} measures what the run lacks."
    if any(lap.marks for lap in result.laps):
        return (
            f"Let the device cool and rest, check it with {doctor}, and measure again. If its laps "
            "are marked every time, use fewer threads or change the limits in the pool's file."
        )
    return "Measure again on a quiet device, with more laps or with `--laps` left out."
