import io
import re
import shutil

import pytest

from coldlap import api
from coldlap.core.result import Result
from coldlap.experiments.base import Planner
from coldlap.experiments.choose import Choose, ChooseRequest
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.measure.record import begin, record
from coldlap.store import runs, uploads
from coldlap.system.clock import now


@pytest.fixture
def named(lab, home, programs, tmp_path, monkeypatch):
    """`named("a/model.pte")` writes the files, stores a run of them, and gives their names."""
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.chdir(tmp_path)
    opened = Lab(lab)

    def names(*files, finish=True, **options):
        for file in (tmp_path / each for each in files if not uploads.is_upload(each)):
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(programs / "methods.pte", file)
        request = api.request(files, method="image", **options)
        request = request.but(models=files) if uploads.is_upload(files[0]) else request
        planned = plan(opened, home, request, resolve=False)
        runs.save_run(home.db, planned.run, planned.request)
        begin(home, planned)
        for job in planned.jobs if finish else ():
            record(home, Result.of(job, "measured", now()))
        return [job.export.model.name for job in planned.jobs]

    return names


def checkout(folder, project):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/config").write_text(f'[remote "origin"]\n\turl = /srv/{project}.git\n')


def test_files_of_one_name_in_one_command_are_told_apart_and_keep_their_names(named):
    assert named("a/model.pte", "b/model.pte", "b/../a/model.pte") == ["a/model", "b/model"]
    assert named("b/model.pte") + named("a/model.pte") == ["b/model", "a/model"]
    assert [each.model for each in api.results(models="b/model.pte")] == ["b/model"] * 2


@pytest.mark.parametrize("finish", [True, False])
def test_the_first_file_keeps_the_plain_name_when_another_comes(named, finish):
    assert named("a/model.pte", finish=finish) + named("b/model.pte") == ["model", "b/model"]
    assert named("b/model.pte", "a/model.pte") == ["b/model", "model"]


def test_names_that_differ_only_in_signs_or_endings_are_told_apart(named, lab, home):
    files = ["out/a b.pte", "out/a_b.pte", "out/a_b.PTE"]
    assert named(*files) == ["a%20b.pte", "a_b.pte", "a_b.PTE"]
    (group,) = Choose().plan(Planner(Lab(lab), home), ChooseRequest(models=files, method="image"))
    assert list(group.jobs) == ["a%20b.pte", "a_b.pte", "a_b.PTE"]


def test_a_file_does_not_take_the_name_of_a_labs_model(named):
    assert named("out/tiny.pte") == named("out/tiny.pte") == ["tiny.pte"]


def test_a_file_keeps_its_name_in_another_checkout_of_its_project(named, tmp_path):
    for job in ("one", "two", "three"):
        checkout(tmp_path / job, "app")
        assert named(f"{job}/a/app.pte") + named(f"{job}/b/app.pte") == ["app", "b/app"]
        if job == "two":
            shutil.rmtree(tmp_path / job)
    assert named("three/a/app.pte", "one/a/app.pte") == ["app", "a/app"]
    checkout(tmp_path / "other", "game")
    assert named("other/b/app.pte") == ["app.pte"]


def test_a_file_keeps_its_name_in_a_ci_job_with_no_repository(named, tmp_path, monkeypatch):
    assert named("temporary/app.pte") == ["app"]
    shutil.rmtree(tmp_path / "temporary")
    for job in ("one", "two"):
        (tmp_path / job).mkdir()
        monkeypatch.chdir(tmp_path / job)
        assert named(str(tmp_path / job / "app.pte"), commit="abc1234") == ["app"]


def test_uploads_of_one_name_share_a_series_that_no_local_file_has(named, home, programs):
    assert named("a/app.pte") == ["app"]
    names = []
    for padding in (b"", bytes(16), b""):
        content = io.BytesIO((programs / "methods.pte").read_bytes() + padding)
        names += named(*uploads.save(home, {"app.pte": content}))
    assert names[0] == names[2] != names[1], "an upload is known by its content"
    assert re.fullmatch(r"upload-\w{6}/app", names[1])
