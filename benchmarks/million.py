"""Fills a store with a million invented results, and all that comes with them."""

import hashlib
import json
import random
import time
from datetime import UTC, datetime
from itertools import islice, product
from pathlib import Path

from sqlalchemy import delete, insert, select, update

from coldlap.core.base import digest
from coldlap.core.change import Change, Span
from coldlap.core.device import Sighting
from coldlap.core.lap import Conditions
from coldlap.core.program import Program
from coldlap.core.request import Request
from coldlap.core.runtime import Build
from coldlap.judge.figures import metrics_of
from coldlap.store import devices, schema
from coldlap.store.answers import save_answer
from coldlap.store.results import save_results
from coldlap.store.schema import changes
from coldlap.store.series import Watch, list_series, newest_points, replace_watches
from tests.support.results import a_lap, a_result
from tests.web.story import a_choice, a_profile, compared, measured

POOLS, UNITS_A_POOL = 5, 4
LONG_MODEL = "long"
"""The one series that holds a tenth of all results. A thousand others share the rest."""
_EVERY_S, _READING_S = 7200, 10
_BATCH = 20_000
_RESULTS_A_RUN, _RESULTS_AN_ANSWER, _INSTANCES = 10, 5000, 500

rng = random.Random(1)


def fill(home, count):
    """Rows are written in bulk, and in the order in which a lab would have made them."""
    save_results(home.db, _first_of_each_series())
    with home.db.write() as connection:
        patterns = [dict(row) for row in connection.execute(select(schema.results)).mappings()]
        connection.execute(delete(schema.results))
    rows, last, last_trusted = _rows(patterns, count), {}, {}
    while batch := list(islice(rows, _BATCH)):
        with home.db.write() as connection:
            _insert(connection, schema.results, batch)
            _insert(connection, schema.leases, list(map(_lease, batch)))
            _insert(connection, schema.runs, list(map(_run, batch[::_RESULTS_A_RUN])))
        last |= {row["series"]: row for row in batch}
        last_trusted |= {row["series"]: row for row in batch if row["trusted"]}
    with home.db.write() as connection:
        for series, row in last.items():
            trusted = last_trusted.get(series, {})
            connection.execute(
                update(schema.series).where(schema.series.c.id == series),
                {"last_at": row["ended_at"], "last_result": row["id"]}
                | {"last_trusted_at": trusted.get("ended_at")}
                | {"last_trusted_result": trusted.get("id")},
            )
        _add_units(connection)
    _add_changes(home.db)
    _add_answers(home, 1 + count // _RESULTS_AN_ANSWER)


def _insert(connection, table, rows):
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA cache_size = -500000")
    connection.execute(insert(table), rows)


def _first_of_each_series():
    reading = Conditions(skin_c=30.1, battery_c=29.0, clocks_khz={"policy4": 1_459_200})
    lap = a_lap(before=reading, after=reading, values={"load_ms": 20.5, "peak_memory_mb": 31.5})
    laps = (lap.but(samples_ms=tuple(round(rng.gauss(10, 0.1), 3) for _ in range(10))),) * 6
    shared = {
        "laps": laps,
        "metrics": metrics_of(laps),
        "program": Program(path=Path("m.pte"), sha256=digest(1), bytes=10**6, weights="seeded"),
        "build": Build(name="android", sha256=digest(2), path=Path("android"), commit="COMMIT"),
    }
    yield a_result(model=LONG_MODEL, pool="pool0", **shared)
    for model, config, pool, threads, runtime in product(
        range(10), ("xnnpack_q8", "xnnpack_fp32"), range(POOLS), range(1, 6), ("main", "release")
    ):
        names = {"model": f"model{model}", "config": config, "pool": f"pool{pool}"}
        yield a_result(**names, runtime=runtime, params={"threads": threads}, **shared)


def _rows(patterns, count):
    documents = {row["series"]: json.loads(row["document"]) for row in patterns}
    (long,) = (row for row in patterns if documents[row["series"]]["model"] == LONG_MODEL)
    others, end = [row for row in patterns if row is not long], time.time()
    each_run = len(others) * 10 // 9
    for number in range(count):
        pattern = long if number % 10 == 9 else others[(number - number // 10) % len(others)]
        run, at = number // each_run, end - (count - number) * _EVERY_S / each_run
        document, luck = documents[pattern["series"]], rng.random()
        # A step near the end of each series gives the search for change points its work.
        level = 10 * rng.gauss(1, 0.005) * (1.05 if count - number < 4 * each_run else 1)
        latency = {"latency_ms": {"median": level, "low": level * 0.99, "high": level * 1.01}}
        own = {
            "id": f"{rng.getrandbits(64):016x}",
            "run": f"run{run}",
            "status": "failed" if luck < 0.01 else "measured",
            "trusted": luck > 0.03,
            "device": f"{document['pool']}-{rng.randrange(UNITS_A_POOL)}",
            "metrics": {} if luck < 0.01 else pattern["metrics"] | latency,
        }
        commit = hashlib.sha1(str(run).encode()).hexdigest()
        text = json.dumps(document | own | {"ended_at": at}).replace("COMMIT", commit)
        yield pattern | own | {"ended_at": at, "commit": commit, "document": text}


def _lease(row):
    at = row["ended_at"]
    held = {"started_at": at - 30, "expires_at": at, "ended_at": at}
    return held | {"device": row["device"], "holder": row["id"], "by_hand": False}


def _run(row):
    """Prefect ran them all, so the list of those that it did not has to rule out each."""
    request = Request(models=["model0"]).model_dump(mode="json")
    return {"id": row["id"], "request": request, "started_at": row["ended_at"], "url": "http://x"}


def _add_answers(home, count):
    """So many choices, comparisons and profiles of two sides."""
    result = measured(0)
    profile = a_profile("model0", result.unit)
    side = profile.b.but(instances=profile.instances * (_INSTANCES // len(profile.instances)))
    profile, comparison = profile.but(**dict(side), b=side), compared(home, result, "model0")
    for number in range(count):
        save_answer(home.db, a_choice("model0", result.unit).but(id=f"choice{number}"), ())
        save_answer(home.db, profile.but(id=f"profile{number}"), ())
        save_answer(home.db, comparison.but(id=f"comparison{number}"), ())


def _add_units(connection):
    """A day of readings for each."""
    now = time.time()
    for pool, number in product(range(POOLS), range(UNITS_A_POOL)):
        unit, warm = f"pool{pool}-{number}", Conditions(skin_c=30)
        seen = Sighting(id=unit, pool=f"pool{pool}", at=now, address=unit, state="ready")
        devices.save_sightings(connection, seen.pool, [seen.but(limit_c=33, conditions=warm)])
        readings = [
            {"device": unit, "at": now - ago, "celsius": 28 + ago % 1800 / 250, "worked_s": 0}
            for ago in reversed(range(0, 86_400, _READING_S))
        ]
        connection.execute(insert(devices.unit_readings), readings)


def _add_changes(db):
    """One in each series, of which a twentieth are open. Every series is watched."""
    every, rows = list_series(db), []
    for number, series in enumerate(every):
        old, new = newest_points(db, [series.id], 9)[series.id][:2]
        at = datetime.fromtimestamp(new.ended_at, UTC)
        change = Change(
            **series.model_dump(include={"id", "pool"}),
            series=series.id,
            title=series.title,
            metric="latency_ms",
            ratio=1.05,
            index=0,
            result=new.id,
            at=at,
            span=Span(old=old.id, old_at=old.ended_at, new=new.id, new_at=new.ended_at),
            status="confirmed",
            acknowledged_at=at if number % 20 else None,
        )
        place = {"id": change.id, "series": series.id, "at": new.ended_at}
        rows.append(place | {"document": change.model_dump_json(exclude_defaults=True)})
    with db.write() as connection:
        connection.execute(insert(changes), rows)
    replace_watches(db, (Watch(series.id, series.title, "all", _EVERY_S) for series in every))
