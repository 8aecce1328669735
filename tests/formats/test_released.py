"""What each release stored opens whole. A folder here is named for its store's revision.

Never edit one. Add another when a format changes.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from coldlap.export import cache
from coldlap.lab.lab import Lab
from coldlap.store import outbox, runs
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.series import list_series

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def test_its_store_and_cache_open_whole(release, tmp_path):
    with closing(sqlite3.connect(tmp_path / "coldlap.db")) as database:
        database.executescript((release / "store.sql").read_text())
    shutil.copytree(release / "programs", tmp_path / "programs")
    home = Home(tmp_path)

    result = get_result(home.db, "measured")
    assert (result.metrics["latency_ms"].low, result.commit, result.simulated) == (
        2.25,
        "abc",
        True,
    )
    assert [(lap.before.skin_c, lap.marks) for lap in result.laps] == [
        (31.5, ()),
        (None, ("ran hot",)),
    ]
    assert get_result(home.db, "failed").fault == "program"
    # New results must go on landing in the old series.
    assert result.series == "d03810e30d7f2e8f"
    assert result.series in {each.id for each in list_series(home.db)}
    assert runs.request_of(home.db, "run").params == {"threads": (4,)}
    assert outbox.backlog(home.db)[0] == 2
    assert cache.find(home, result.program.key).check == result.program.check


def test_its_lab_files_are_all_read(release):
    lab = Lab(release / "lab")
    assert lab.model("llama-qlora").source.language.shape.n_layers == 16
    assert lab.pool("google_pixel_3_private_rooted").clock_mode == "locked"
    assert lab.runtime("android").folder == release / "lab/runtimes/android"
    assert lab.deployment("pixel_3").schedule.every == "2h"
