"""A small store that has one of everything."""

import time
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from coldlap.core.answer import Side
from coldlap.core.change import Change, Difference, Span
from coldlap.core.comparison import Comparison, Pair, StoppingRule
from coldlap.core.device import Reading, Sighting
from coldlap.core.job import Workload
from coldlap.core.lap import Conditions
from coldlap.core.lease import Claim
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device
from coldlap.core.program import Program
from coldlap.core.runtime import Build
from coldlap.experiments.choose.answer import Candidate, Choice, PoolChoice
from coldlap.experiments.profile.answer import (
    Breakdown,
    Instance,
    Operator,
    OperatorChange,
    Profile,
)
from coldlap.judge.ratios import all_ratios
from coldlap.store import devices, leases
from coldlap.store.answers import save_answer
from coldlap.store.changes import amend_change
from coldlap.store.results import save_results
from coldlap.system.clock import now
from tests.support.results import a_lap, a_result

OLD, NEW = "a1" * 20, "b2" * 20
PROGRAM = Program(path=Path("model.pte"), sha256="c3" * 32, bytes=2**20, weights="seeded")


def around(latency_ms, width=0.002):
    low, high = latency_ms * (1 - width), latency_ms * (1 + width)
    return {"latency_ms": Estimate(median=latency_ms, low=low, high=high)}


def measured(hours_ago, latency_ms=10, commit=OLD, **fields):
    build = Build(name="android", sha256=commit[:2] * 32, path=Path("android"), commit=commit)
    usual = {"metrics": around(latency_ms), "program": PROGRAM, "build": build}
    return a_result(ended_at=now() - timedelta(hours=hours_ago), **usual | fields)


def failed(hours_ago, why="It crashed.", **fields):
    fields |= {"status": "failed", "trusted": False, "metrics": {}, "laps": ()}
    return measured(hours_ago, reasons=(why,), **fields)


def a_change(old, new, **fields):
    at = {"old_at": old.ended_at.timestamp(), "new_at": new.ended_at.timestamp()}
    usual = {
        "id": new.id,
        "series": new.series,
        "title": new.title,
        "pool": new.pool,
        "metric": "latency_ms",
        "ratio": 1.1,
        "index": 1,
        "result": new.id,
        "at": new.ended_at,
        "commit": new.commit,
        "span": Span(old=old.id, new=new.id, **at),
        "status": "confirmed",
    }
    return Change(**usual | fields)


def store_change(home, old, new, **fields):
    return amend_change(home.db, a_change(old, new, **fields), lambda change: change)


def tell(home, name="mv3"):
    """`name` goes wherever a user's text can. The newest results are 10 % slower."""
    warm = Conditions(skin_c=31, battery_c=30, clocks_khz={name: 1_459_200})
    unit = Device(id=name, product=name, os=name, fingerprint={name: name}, simulated=True)
    laps = (a_lap(before=warm, after=warm), a_lap(marks=(name,)))
    named = {"model": name, "config": name, "pool": name, "device": name, "unit": unit}
    named |= {"laps": laps, "notes": (name,), "params": {"threads": 4, name: name}}
    before = [measured(hours, **named) for hours in (12, 11, 10)]
    after = [measured(hours, 11, NEW, **named) for hours in (9, 8, 7)]
    others = [
        measured(6, 14, NEW, **named | {"trusted": False, "reasons": (name,)}),
        failed(5, name, commit=NEW, **named),
        measured(4, 20, **named | {"params": {"threads": 1, name: name}}),
        measured(4, 21, **named | {"params": {"threads": 4, name: "other"}}),
        measured(3, 30, **named | {"config": "other"}),
        measured(3, 9, **named | {"runtime": name}),
    ]
    save_results(home.db, [*before, *after, *others])
    comparison = compared(home, after[0], name)
    evidence = {"comparison": comparison.id, "confirmation": comparison.headline, "note": name}
    evidence["differences"] = (Difference(what=name, before=name, after=name),)
    change = store_change(home, before[-1], after[0], **evidence)
    _farm(home, name, warm)
    save_answer(home.db, a_profile(name, unit), ())
    save_answer(home.db, a_choice(name, unit), ())
    first, series = after[0], after[0].series
    pages = [
        *("/", "/series", "/changes", "/results", "/compare", "/sweeps", "/farm"),
        *("/compare?by=config", "/compare?by=runtime", "/compare?by=model", f"/runs/{first.run}"),
        *(f"/series/{series}", f"/sweeps/{series}", f"/changes/{change.id}"),
        *(f"/results/{each.id}" for each in (first, *others[:2])),
        *(f"/comparisons/{comparison.id}", "/profiles", "/profiles/profiled"),
        *("/runs", "/runs/profiled", "/runs/chosen", "/choices/chosen"),
    ]
    return SimpleNamespace(change=change, first=first, series=series, pages=pages, failed=others[1])


def compared(home, result, name):
    workload = Workload(
        program=result.program, build=result.build, runner="python", params=result.params
    )
    pair = Pair(a={"latency_ms": 10}, b={"latency_ms": 11}, ratios={"latency_ms": 1.1})
    pairs = [*[pair] * 9, pair.but(marks=(name,))]
    comparison = Comparison(
        id="compared",
        a=Side(label=name, workload=workload),
        b=Side(label=name, workload=workload),
        pool=name,
        device=result.unit,
        margin=0.01,
        comparisons=all_ratios(pairs, StoppingRule(), 60),
        deciding=("latency_ms",),
        pairs=pairs,
        spent_s=60,
        ended_at=now(),
    )
    save_answer(home.db, comparison, ())
    return comparison


def a_profile(name, device):
    """Two sides, in which `name` is the slowest operator and is not delegated."""
    operators = [
        Operator(name=name, delegated=False, calls=1, ms=7, low=6.9, high=7.1, share=0.7),
        Operator(name="Convolution", delegated=True, calls=12, ms=3, share=0.3),
    ]
    side = Breakdown(
        label=name,
        program_sha256=PROGRAM.sha256,
        latency_ms=around(10)["latency_ms"],
        total_ms=10,
        operators=operators,
        instances=[Instance(**dict(each), instruction=0, module=name) for each in operators],
        delegate_calls=1,
        between_delegates_ms=0,
    )
    grown = OperatorChange(name=name, delegated=False, a_ms=7, b_ms=7, ms=0, verdict="unsure")
    about = {"id": "profiled", "pool": name, "device": device, "ended_at": now(), "laps": 6}
    return Profile(**dict(side), **about, b=side, changes=[grown])


def a_choice(name, device):
    about = {"model": name, "params": {}, "pool": name, "program": PROGRAM, "laps": 6}
    size = {"size_mb": Estimate(median=1)}
    best, other = (
        Candidate(name=config, config=config, metrics=around(ms) | size, **about)
        for config, ms in ((name, 10), ("other", 30))
    )
    said = {"best": best, "answer": f"Ship {name}."}
    aim = {"metric": "latency_ms", "speed": "latency_ms", "margin": 0.02, "require": ()}
    raced = {"candidates": [best, other], "pools": [PoolChoice(pool=name, device=device, **said)]}
    return Choice(id="chosen", model=name, ended_at=now(), **said, **aim, **raced)


def _farm(home, name, conditions):
    at = time.time()
    seen = Sighting(id=name, pool=name, at=at, address=name, state="set_aside", reason=name)
    with home.db.write() as connection:
        devices.save_sightings(connection, name, [seen.but(conditions=conditions, limit_c=33)])
        for minutes, celsius in enumerate((31, 34, 37)):
            devices.add_reading(connection, name, Reading(at - 300 * minutes, celsius))
        leases.grant(connection, name, Claim(holder=name, run="run"), 3600, by_hand=True)
        leases.join(connection, Claim(holder=name), 0, 3600)
