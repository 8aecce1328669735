"""What each release stored opens whole. A folder here is named for its store's revision.

Never edit one. Add another when a format changes.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from coldlap import api
from coldlap.core.comparison import Comparison
from coldlap.experiments.choose.answer import Choice
from coldlap.experiments.frame import close_abandoned
from coldlap.experiments.profile.answer import Profile
from coldlap.export import cache
from coldlap.export import key as keys
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.lab.schedules import series_of
from coldlap.output.report import report
from coldlap.store import outbox, runs
from coldlap.store.answers import find_answer, list_answers, titles
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.series import list_series
from tests.formats.surface import surface
from tests.support.labs import stock
from tests.support.results import a_lap

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
REMOVED = {"--runtimes"}
"""Each has its upgrade step in CHANGELOG.md."""


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def its_home(release, tmp_path, then=""):
    with closing(sqlite3.connect(tmp_path / "coldlap.db")) as database:
        for script in sorted(release.glob("store*.sql")):
            database.executescript(script.read_text())
        database.executescript(then)
    shutil.copytree(release / "programs", tmp_path / "programs")
    return Home(tmp_path)


def test_its_store_and_cache_open_whole(release, tmp_path):
    home = its_home(release, tmp_path)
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
    cached = cache.find(home, result.program.key)
    assert cached.check == result.program.check
    assert cached.calibration == result.program.calibration == "noise"
    assert result.runner == "executor_runner"
    (comparison,) = list_answers(home.db, Comparison, commit="bbb")
    assert (comparison.b.label, comparison.headline.pairs) == ("stack51.pte", 6)
    assert comparison.a.workload.runner == comparison.b.workload.runner == "python"


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
def test_its_choices_and_profiles_open(release, tmp_path):
    home = its_home(release, tmp_path)
    assert len(find_answer(home.db, Choice, "chosen").candidates) == 2
    assert [len(each.changes) for each in list_answers(home.db, Profile)] == [1]
    kinds = {"compare": Comparison, "choose": Choice, "profile": Profile}
    for each in titles(home.db):
        title = find_answer(home.db, kinds[each.experiment], each.id).title
        assert each.title == title.replace("A: ", "").replace("B: ", "")


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
def test_a_comparison_that_it_left_unfinished_keeps_its_laps_and_stops_nothing(release, tmp_path):
    lap = a_lap().model_dump_json()
    home = its_home(
        release,
        tmp_path,
        "UPDATE comparisons SET process = '1@gone', laps = '[]', document = json_set("
        "json_remove(document, '$.comparisons', '$.pairs'), '$.deciding', json('[\"none\"]'));"
        f"INSERT INTO open_laps (job, lap) SELECT id, '{lap}' FROM comparisons;",
    )
    close_abandoned(home)
    assert report(home, since_s=1e9).comparisons == ()
    (left,) = list_answers(home.db, Comparison, purpose="unfinished")
    assert len(find_answer(home.db, Comparison, left.id).laps) == 1


def test_its_lab_files_are_all_read(release):
    lab = Lab(release / "lab")
    assert lab.model("llama-qlora").source.language.shape.n_layers == 16
    assert lab.pool("google_pixel_3_private_rooted").clock_mode == "locked"
    assert lab.runtime("android").folder == release / "lab/runtimes/android"
    assert lab.deployment("pixel_3").schedule.every == "2h"


def test_its_functions_flags_and_json_keys_are_all_there(release):
    now = surface()
    for line in (release / "surface.txt").read_text().splitlines():
        thing, _, names = line.partition(":")
        assert set(names.split()) - set(now[thing]) - REMOVED == set(), thing


@pytest.mark.parametrize(
    ("model", "job_id", "series", "key"),
    [
        ("tiny", "744e5e8f0f047756", "55c961b3d57cecc5", "f4ea342f093bedc3"),
        ("mv3", "9cb798559d76b073", "cf59772942633d84", "6da97ee2d5108c71"),
        ("llama-qlora", "fe39e96caa053789", "17763bd7456b818b", "132ecb0095f180d1"),
    ],
)
def test_its_runs_resume_its_series_go_on_and_its_cache_is_hit(
    home, monkeypatch, model, job_id, series, key
):
    """The values are those that the release of format 0005 gave for these versions."""
    versions = {"torch": "2", "torchao": "0", "executorch": "1", "torchvision": "0", "timm": "1"}
    monkeypatch.setattr(keys, "environment_of", lambda _: SimpleNamespace(versions=versions))
    (job,) = plan(Lab(RELEASES[0] / "lab"), home, api.request(model), "run", resolve=False).jobs
    assert (job.id, series_of(job), keys.key_of(home, job.export)[:16]) == (job_id, series, key)


@pytest.mark.usefixtures("_exporting_home")
def test_its_script_runs_unchanged_in_its_lab_and_home(release, tmp_path, request):
    lab, home = shutil.copytree(release / "lab", tmp_path / "lab"), its_home(release, tmp_path)
    stock(request.getfixturevalue("_exporting_home"), home, lab, "tiny")
    env = os.environ | {"COLDLAP_HOME": str(home.path)}
    done = subprocess.run(
        [sys.executable, release / "script.py"], cwd=lab, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    title = "tiny xnnpack_fp32 layers=2 threads=1 on host"
    assert json.loads(done.stdout) == {
        "planned": [title],
        "cached": [True],
        "failed": [],
        "measured": [[title, "measured", "55c961b3d57cecc5"]],
        "latency": True,
        "published": True,
        "old": ["measured"],
        "changes": [],
        "models": True,
        "refusal": "Unknown model 'mv33'. Did you mean 'mv3'",
    }
