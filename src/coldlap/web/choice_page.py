"""What the page of a choice shows, on the dashboard and as one file that opens offline."""

from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from coldlap import __version__
from coldlap.core.lap import CONDITIONS
from coldlap.core.words import figure
from coldlap.experiments.choose.answer import Candidate, Choice, PoolChoice
from coldlap.output.results import Row
from coldlap.publish.choice import candidate_rows, ordered
from coldlap.web.charts.frontier import Plot, plot_of

_STYLES = ("theme.css", "layout.css", "parts.css", "choice.css")


class Section(NamedTuple):
    pool: PoolChoice
    candidates: list[Candidate]
    rows: list[Row]
    plot: Plot | None
    facts: dict[str, dict[str, str]]


def sections_of(choice: Choice) -> list[Section]:
    found = []
    for pool in choice.pools:
        candidates = ordered(choice, pool)
        plot = plot_of(candidates, choice.speed, choice.require)
        facts = {"Conditions": _conditions(pool), "Versions": _versions(pool, candidates)}
        found.append(Section(pool, candidates, candidate_rows(choice, pool), plot, facts))
    return found


def standalone(choice: Choice) -> str:
    loader = PackageLoader("coldlap.web")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    styles = "".join(
        (files("coldlap.web") / "static" / name).read_text("utf-8") for name in _STYLES
    )
    page = templates.get_template("choice_file.html")
    return page.render(choice=choice, sections=sections_of(choice), styles=styles, zip=zip)


def _conditions(pool: PoolChoice) -> dict[str, str]:
    if not pool.device:
        return {}
    marked = sum(bool(lap.marks) for lap in pool.laps)
    found = {"device": pool.device.product, "system": pool.device.os, "clocks": pool.clocks}
    found["laps"] = f"{len(pool.laps)}, of which {marked} were marked and left out"
    for field, (label, unit, _) in CONDITIONS.items():
        readings = (getattr(each, field) for lap in pool.laps for each in (lap.before, lap.after))
        if known := [reading for reading in readings if reading is not None]:
            found[f"{label} ({unit})" if unit else label] = (
                f"{figure(min(known))} to {figure(max(known))}"
            )
    return found


def _versions(pool: PoolChoice, candidates: list[Candidate]) -> dict[str, str]:
    found = {"coldlap": __version__}
    if build := pool.build:
        known = (build.name, build.version, build.commit and f"at {build.commit[:12]}")
        found |= {
            "runtime": " ".join(dict.fromkeys(filter(None, known))),
            "runner": pool.runner or "",
        }
    for program in (each.program for each in candidates if each.program):
        found |= {f"exported with {name}": version for name, version in program.versions.items()}
    if best := pool.best and pool.best.program:
        found |= {"weights": best.weights, "best program's SHA-256": best.sha256}
    return found
