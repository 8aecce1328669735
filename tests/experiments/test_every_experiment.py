"""What the frame promises, proved for each registered experiment and for the example plugin's."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from contextvars import copy_context
from pathlib import Path

import pytest
from sqlalchemy import select

from coldlap.core.lease import automatic_retry
from coldlap.plugins import EXPERIMENTS
from coldlap.store import farm as ledger
from coldlap.store import jobs, leases, schema, uploads
from coldlap.store.results import save_results
from coldlap.system.clock import stopping
from tests.sim.farm.racks import Racks, fit_out
from tests.sim.farm.service import Farm
from tests.support.cli import coldlap_here
from tests.support.results import a_result

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"
PIXEL = "google_pixel_8_public"
ASKED = {
    "benchmark": "run MODEL --laps 5",
    "compare": "compare MODEL MODEL --pairs 6 --margin 50%",
    "choose": "choose MODEL --budget 0.01",
    "profile": "profile MODEL --laps 2",
    "sustain": "sustain MODEL --for 1s --repeats 4",
    "bisect": "bisect MODEL --runtime installed,same --pairs 6 --margin 50%",
    "reproduce": "reproduce RESULT",
    "scaling": "scaling MODEL --threads 1,2 --rounds 2",
}
KILLED_AT_ITS_SECOND_LAP = """
import os, signal, sys
from coldlap.cli.main import main
from coldlap.store import jobs

def add_lap(db, job, *more, add=jobs.add_lap):
    add(db, job, *more)
    if len(jobs.laps_of(db, job)) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

jobs.add_lap = add_lap
main(sys.argv[1:])
"""

pytestmark = pytest.mark.parametrize("name", [*EXPERIMENTS, "scaling"])


@pytest.fixture(autouse=True)
def _with_the_example(tmp_path, monkeypatch):
    (about := tmp_path / "site/example-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: example\nVersion: 1\n")
    entry = "scaling = coldlap_example.experiment:ThreadScaling"
    (about / "entry_points.txt").write_text(f"[coldlap.experiments]\n{entry}\n")
    for folder in (about.parent, EXAMPLE):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    vars(EXPERIMENTS).pop("_entries", None)
    yield
    vars(EXPERIMENTS).pop("_entries", None)


def words_of(name, pool, model="tiny", result=""):
    named = {"MODEL": model, "RESULT": result}
    return [*(named.get(word, word) for word in ASKED[name].split()), "--pool", pool]


def stored_laps(home):
    """The samples of each lap, wherever the store has it."""
    with home.db.read() as connection:
        laps = list(map(json.loads, connection.scalars(select(schema.open_laps.c.lap))))
        for table in (schema.results, schema.answers):
            laps += [
                lap for text in connection.scalars(select(table.c.laps)) for lap in json.loads(text)
            ]
    return {tuple(lap["samples_ms"]) for lap in laps}


def runs_in(home):
    with home.db.read() as connection:
        return connection.scalars(select(schema.runs.c.id).order_by("started_at")).all()


def test_a_run_of_an_upload_loses_no_lap_to_a_kill_or_a_cancel(
    name, lab, home, exported, monkeypatch, tmp_path
):
    with exported("tiny").path.open("rb") as file:
        (upload,) = uploads.save(home, {"mine.pte": file})
    (lab / "runtimes/same.yaml").write_text(f"python: {sys.executable}")
    first = name == "reproduce" and coldlap_here("run", upload, "--laps", 1, "--json").json
    words = words_of(name, "host", upload, first and first["results"][0]["id"])
    before = stored_laps(home)

    command = [sys.executable, "-c", KILLED_AT_ITS_SECOND_LAP, *words]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    after_the_kill = stored_laps(home)
    assert len(after_the_kill - before) == 2

    resume = [words[0], "--resume", runs_in(home)[-1], "--json"]
    with monkeypatch.context() as patch:
        add = jobs.add_lap
        patch.setattr(jobs, "add_lap", lambda *lap: (add(*lap), stopping.set()))
        assert coldlap_here(*resume).status == 130
    stopping.clear()
    after_the_cancel = stored_laps(home)
    assert (after_the_cancel > after_the_kill, leases.active(home.db)) == (True, {})

    done = coldlap_here(*resume, "--html", tmp_path / "page.html")
    assert (done.status, done.json["id"]) == (0, resume[2]), done.err
    assert (stored_laps(home) > after_the_cancel, leases.active(home.db)) == (True, {})
    assert "mine" in (tmp_path / "page.html").read_text() or name == "bisect"
    whole = stored_laps(home)
    assert (coldlap_here(*resume).status, stored_laps(home)) == (0, whole)


def test_the_quote_is_what_gets_booked_and_a_retry_pays_nothing_twice(
    name, lab, home, exported, native_build, monkeypatch, tmp_path
):
    program, build = exported("tiny", "xnnpack_q8"), native_build("aarch64")
    fit_out(lab, "cortex-a76")
    (lab / "runtimes/same.yaml").write_text(f"release: {build.version}")
    made = {"program": program, "build": build, "runtime": "installed", "runner": "native"}
    save_results(home.db, [result := a_result(**made, pool=PIXEL, params={"threads": 1})])
    words = words_of(name, PIXEL, str(program.path), result.id)
    monkeypatch.setattr("tests.sim.farm.run.Run._execute", lambda *_: "ERRORED")
    monkeypatch.setattr("coldlap.measure.workloads._on_the_host", lambda *_: b"")
    with closing(Farm(tmp_path / "farm", Racks(tmp_path, None).attach)) as farm:
        for key, value in farm.environment.items():
            monkeypatch.setenv(key, value)
        quote = coldlap_here(*words, "--dry-run", "--json").json
        assert farm.runs == []

        assert coldlap_here(*words).status == 1
        booking = ledger.latest(home.db, PIXEL)
        assert len(booking.slots) == sum(job["laps"] for job in quote["jobs"])
        minutes = re.search(r"about (\d+) device minutes in 1 ", " ".join(quote["notes"]))[1]
        assert minutes == f"{3 + (1.5 + 2 / 60 * (name == 'sustain')) * len(booking.slots):.0f}"

        (retried := copy_context()).run(automatic_retry.set, True)
        again = retried.run(coldlap_here, "run", "--resume", booking.run)
        assert (again.status, len(farm.runs)) == (1, 1)
        assert "does not pay again" in again.out + again.err


def test_a_wrong_value_is_refused_before_any_work(name, lab, home):
    save_results(home.db, [result := a_result()])
    for last in ([], ["--dry-run"]):
        done = coldlap_here(*words_of(name, "hots", result=result.id), *last)
        assert (done.status, "Did you mean 'host'" in done.err) == (2, True)
    assert (runs_in(home), (home.path / "programs").exists()) == ([], False)
