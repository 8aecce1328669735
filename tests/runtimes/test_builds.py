import shutil
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.runtime import RuntimeSpec
from coldlap.runtimes.builds import commits_between, missing_files, resolve_build, stored_build
from coldlap.system.files import sha256_of


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "built").mkdir()
    (tmp_path / "built/executor_runner").write_text("one")
    return tmp_path / "built"


@pytest.fixture
def archive(tmp_path, folder):
    return Path(shutil.make_archive(tmp_path / "runners", "gztar", folder))


@pytest.fixture
def site(tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}"
        web.shutdown()


@pytest.fixture
def commit(folder):
    def git(*arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        return subprocess.check_output(["git", *who, *arguments], cwd=folder, text=True).strip()

    def commit(text):
        (folder / "executor_runner").write_text(text)
        git("add", ".")
        git("commit", "-m", text)
        return git("rev-parse", "HEAD")

    git("init", "-b", "main")
    return commit


def test_a_folder_is_followed_and_its_old_builds_are_kept(home, folder):
    spec = RuntimeSpec(name="mine", folder=folder)
    old = resolve_build(spec, home)
    assert resolve_build(spec, home) == old
    (folder / "executor_runner").write_text("two")
    (folder / "commit.txt").write_text("abc123\r\n", encoding="utf-16")
    new = resolve_build(spec, home)
    assert (old.commit, new.commit) == (None, "abc123")
    assert [(each.path / "executor_runner").read_text() for each in (old, new)] == ["one", "two"]


def test_a_missing_folder_is_what_the_runtime_lacks(home, tmp_path):
    spec = RuntimeSpec(name="mine", folder=tmp_path / "absent")
    assert "runtimes/mine.yaml" in missing_files(spec)
    with pytest.raises(InputError, match="has no files"):
        resolve_build(spec, home)


def test_the_same_files_are_one_build_from_any_source(home, folder, archive, site):
    url = f"{site}/{archive.name}"
    (archive.parent / "sum").write_text(f"{sha256_of(archive).upper()}  {archive.name}\n")
    sources = [{"url": url, "sha256_url": f"{site}/sum"}, {"archive": archive}, {"folder": folder}]
    assert len({resolve_build(RuntimeSpec(name="a", **each), home) for each in sources}) == 1


def test_a_url_is_fetched_once(home, archive, site):
    spec = RuntimeSpec(name="a", url=f"{site}/{archive.name}", sha256=sha256_of(archive))
    first = resolve_build(spec, home)
    archive.unlink()
    assert resolve_build(spec, home) == first


@pytest.mark.parametrize(("name", "reason"), [("runners.tar.gz", "SHA-256"), ("gone", "404")])
def test_a_bad_download_is_refused_without_its_token(home, archive, site, name, reason):
    spec = RuntimeSpec(name="a", url=f"{site}/{name}?token=hush", sha256="0" * 64)
    with pytest.raises(InputError, match=reason) as caught:
        resolve_build(spec, home)
    assert "hush" not in str(caught.value)


def test_a_branch_is_followed_and_each_commit_is_built_once(home, folder, commit, tmp_path):
    command = f'cp executor_runner "$COLDLAP_OUT"; echo built >> {tmp_path}/count'
    spec = RuntimeSpec(name="a", repository=str(folder), build=command)
    first = commit("one")
    assert resolve_build(spec, home).commit == first
    second, third = commit("two"), commit("three")
    assert (resolve_build(spec, home).path / "executor_runner").read_text() == "three"
    assert (resolve_build(spec, home, first[:8]).path / "executor_runner").read_text() == "one"
    assert (tmp_path / "count").read_text().count("built") == 2
    assert commits_between(spec, home, first, "main") == [first, second, third]
    with pytest.raises(InputError, match="not an ancestor"):
        commits_between(spec, home, third, first)


@pytest.mark.parametrize(
    ("changes", "error", "reason"),
    [
        ({"build": "exit 3"}, ProgramError, r"exited with status 3 .* Read .*\.log"),
        ({"build": "true"}, InputError, "left nothing"),
        ({"branch": "--help"}, InputError, "no branch, tag or commit"),
        ({"repository": "/absent/repository"}, DeviceError, "git fetch failed"),
    ],
)
def test_a_commit_that_cannot_be_built_says_why(home, folder, commit, changes, error, reason):
    commit("one")
    spec = RuntimeSpec(**{"name": "a", "repository": str(folder), "build": "true"} | changes)
    with pytest.raises(error, match=reason):
        resolve_build(spec, home)


def test_head_is_the_repositorys_and_not_what_was_built_last(home, folder, commit):
    spec = RuntimeSpec(name="a", repository=str(folder), build='cp executor_runner "$COLDLAP_OUT"')
    first, second, third = commit("one"), commit("two"), commit("three")
    resolve_build(spec, home, first)
    assert commits_between(spec, home, "HEAD~1", "HEAD") == [second, third]


def test_a_branch_that_is_behind_is_told_where_it_parted(home, folder, commit):
    spec = RuntimeSpec(name="a", repository=str(folder), build="true")
    fork, _ = commit("one"), commit("two")
    subprocess.run(["git", "-C", folder, "checkout", "-qb", "topic", fork], check=True)
    commit("other")
    with pytest.raises(InputError, match=rf"parted: {fork[:12]}\.\.topic"):
        commits_between(spec, home, "main", "topic")


@pytest.mark.parametrize("source", ["folder", "archive", "repository"])
def test_a_damaged_build_is_replaced_also_for_a_stored_result(
    home, folder, commit, source, request
):
    commit("one")
    if source == "repository":
        spec = RuntimeSpec(name="a", repository=str(folder), build='cp * "$COLDLAP_OUT"')
    else:
        spec = RuntimeSpec(name="a", **{source: request.getfixturevalue(source)})
    build = resolve_build(spec, home)
    runner = build.path / "executor_runner"
    for find in (partial(resolve_build, spec, home), partial(stored_build, build, home, [spec])):
        runner.write_text("eno")
        assert (find(), runner.read_text()) == (build, "one")
    for pointer in home.path.glob("runtimes/recipes/*"):
        pointer.write_bytes(b"\xff" * 64)
    assert resolve_build(spec, home) == build
    runner.write_text("eno")
    with pytest.raises(InputError, match=r"kept copy .* is damaged"):
        stored_build(build, home, [])
