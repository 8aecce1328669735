"""A secret in an address is used to log in, and is neither stored nor shown."""

import base64
import json
import os
import socket
import subprocess
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest.mock import patch

import pytest
from alembic import command
from alembic.config import Config
from fastapi.testclient import TestClient
from sqlalchemy import select, text

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.request import Labels
from coldlap.core.runtime import RuntimeSpec
from coldlap.lab.lab import Lab
from coldlap.orchestrate.deployments import check_deployments
from coldlap.orchestrate.environment import prefect_settings
from coldlap.output.v3 import deliver, files_for
from coldlap.runtimes.builds import resolve_build
from coldlap.store import jobs, runs
from coldlap.store.database import MIGRATIONS, Database
from coldlap.store.home import Home
from coldlap.store.results import get_result
from coldlap.store.schema import outbox
from coldlap.web.app import create_app
from tests.support.cli import coldlap, coldlap_here
from tests.support.results import a_result

SECRET = "hush4711"
LOGIN = f"ci:{SECRET}/x@{SECRET}"
REPO = "https://example.test/team/app.git"
SECRET_REPO = REPO.replace("//", f"//{LOGIN}@")


def files_holding_the_secret(*folders):
    def content(file):
        if file.suffix != ".zip":
            return file.read_bytes()
        with zipfile.ZipFile(file) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    paths = (path for folder in folders for path in folder.rglob("*"))
    secret = SECRET.encode()
    return [p for p in paths if SECRET in p.name or (p.is_file() and secret in content(p))]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://me:hush@host/a.git", "https://host/a.git"),
        ("https://hush@host/a.git", "https://host/a.git"),
        ("https://me:hu/s@h?#@host/a.git", "https://host/a.git"),
        ("https://j.doe:12/hush@a.test/x", "https://a.test/x"),
        ("https://me@a.test:hush@b.test", "https://b.test"),
        ("https://me:hush@a.test/app@main", "https://a.test/app@main"),
        ("https://host/a.whl?token=hu@sh.test/x#hush", "https://host/a.whl"),
        ("https://host/t/xy-hush/conda-forge", "https://host/conda-forge"),
        ("ssh://git:hush@host/a.git", "ssh://git@host/a.git"),
        ("me:hush@host/a.git", "host/a.git"),
        ("https://me:cut-off-hush", "https://…"),
        ("No 'http://a:b@[::1]:9/x?k=v', or s3://k:s@b.", "No 'http://[::1]:9/x', or s3://b."),
    ],
)
def test_each_kind_of_secret_is_dropped(given, shown):
    assert without_secrets(given) == without_secrets(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        *("team/app", "git@a.test:team/app.git", "ssh://git@host:22/a", "mv3:q8@1.6.0"),
        *("https://a.test/@scope/x#top", "http://127.0.0.1:80/a@1.6/x", "sqlite:////t/a@b/c.db"),
    ],
)
def test_an_address_without_a_secret_stays_as_it_is(text):
    assert without_secrets(text) == with_quoted_login(text) == text


def test_a_label_may_be_too_long_only_for_its_token():
    assert Labels(repo=REPO.replace("//", f"//ci:{'x' * 900}@")).repo == REPO


def test_the_login_in_prefects_address_becomes_its_auth_string(home, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", f"http://{LOGIN}@127.0.0.1:9/api")
    settings = prefect_settings(home)
    assert settings["PREFECT_API_URL"] == "http://127.0.0.1:9/api"
    assert settings["PREFECT_API_AUTH_STRING"] == LOGIN


class _AsksForLogin(SimpleHTTPRequestHandler):
    def send_head(self):
        if self.headers["Authorization"] == f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            return super().send_head()
        self.send_response(401)
        self.send_header("WWW-Authenticate", "Basic")
        return self.end_headers()

    def do_POST(self):
        """Answers `trigger` as Prefect would, and names the run after all that it was sent."""
        sent = self.rfile.read(int(self.headers["Content-Length"])).decode()
        answer = {"id": sent}
        if self.path.endswith("/filter"):
            mine = {"id": "1", "name": "mine", "work_pool_name": "coldlap", "parameters": {}}
            schema = {"parameter_openapi_schema": {"properties": {"repo": {}}}}
            answer = [] if json.loads(sent)["offset"] else [mine | schema]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    """The host and port of a server that gives the files of `site/` only to `LOGIN`."""
    with HTTPServer(("127.0.0.1", 0), partial(_AsksForLogin, directory=tmp_path / "site")) as web:
        threading.Thread(target=web.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{web.server_port}"
        web.shutdown()


def test_git_logs_in_also_for_a_submodule_and_no_clone_keeps_the_login(home, server, tmp_path):
    def git(folder, *words):
        who = ["-c", "user.name=t", "-c", "user.email=t@localhost"]
        return subprocess.check_output(["git", "-C", folder, *who, *words], text=True).strip()

    part, app = tmp_path / "site/part", tmp_path / "site/app"
    for folder in (part, app):
        folder.mkdir(parents=True)
        git(folder, "init", "-qb", "main")
        (folder / "executor_runner").write_text(folder.name)
        if folder == app:
            (app / ".gitmodules").write_text('[submodule "p"]\npath = p\nurl = ../../part/.git')
        git(folder, "add", ".")
        if folder == app:
            pinned = git(part, "rev-parse", "HEAD")
            git(app, "update-index", "--add", "--cacheinfo", f"160000,{pinned},p")
        git(folder, "commit", "-qm", "First")
        git(folder, "update-server-info")
    address = f"http://{LOGIN}@{server}/app/.git"
    spec = RuntimeSpec(name="a", repository=address, build='cp p/executor_runner "$COLDLAP_OUT"')
    assert (resolve_build(spec, home).path / "executor_runner").read_text() == "part"
    assert files_holding_the_secret(home.path) == []

    (clone,) = home.path.glob("runtimes/checkouts/*/*/.git")
    for folder in (clone, clone / "modules/p"):
        git(tmp_path, "config", "--file", folder / "config", "remote.origin.url", address)
        (folder / "FETCH_HEAD").write_text(f"{pinned}\t\tbranch 'main' of {address}\n")
    assert coldlap_here("results").status == 0
    assert files_holding_the_secret(home.path) == []


def test_a_secret_in_any_setting_is_found_nowhere(
    exported, lab, home, server, prefect_server, tmp_path, caplog, monkeypatch
):
    caplog.set_level("INFO", "coldlap")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    monkeypatch.delenv("PREFECT_API_URL")
    exported("tiny")
    said = []

    def run(*words, fails=None, by=coldlap_here, **settings):
        with patch.dict(os.environ, settings, XDG_CACHE_HOME=str(tmp_path / "cache")):
            outcome = by(*words)
        said.append(outcome.out + outcome.err)
        assert fails in said[-1] if fails else outcome.status == 0, said[-1]

    here = f"http://{LOGIN}@{server}"
    joined = {
        "PREFECT_API_URL": prefect_server.replace("//", f"//{LOGIN}@"),
        **dict.fromkeys(("PREFECT_UI_URL", "COLDLAP_DASHBOARD_URL"), here),
        **dict.fromkeys(("COLDLAP_WEBHOOK_URL", "COLDLAP_SLACK_URL"), f"{here}/{SECRET}"),
    }
    run("run", "tiny", "--laps", 6, "--repo", SECRET_REPO, "--json", by=coldlap, **joined)
    (result,) = json.loads(said[-1].partition("\n")[0])["results"]
    assert result["labels"]["repo"] == REPO
    run("compare", "tiny", "tiny", "--pairs", 6, "--repo", SECRET_REPO, "--json")
    (tmp_path / "rows.csv").write_text(f"model,repo,latency_ms\nm,{SECRET_REPO},2\n")
    run("import", tmp_path / "rows.csv")
    run("results", "--json")
    run("trigger", "mine", "--repo", SECRET_REPO, PREFECT_API_URL=f"{here}/api")
    assert REPO in said[-1]

    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        closed = f"{LOGIN}@127.0.0.1:{unheard.getsockname()[1]}"
        tokens = f"t/{SECRET}/x?token={SECRET}"
        wheel = tmp_path / "a.whl"
        with zipfile.ZipFile(wheel, "w") as zipped:
            zipped.writestr("executorch/lib/libexecutorch.so", b"\x7fELF".ljust(18) + b"\x3e\x00")
            zipped.writestr("executorch/include/a.h", "")
            zipped.writestr("executorch/version.py", "")
        (lab / "devices/mine.yaml").write_text("kind: host\nruntime: mine\nrunner: native")
        for source, fails in [
            ({"wheel": f"ftp://{closed}/a.whl"}, "starts with http"),
            ({"archive": f"{here}/a.zip"}, "goes under url"),
            ({"url": f"ftp://{SECRET * 20}@host/a.zip"}, "should match"),
            ({"wheel": f"{here}/{tokens}"}, "404"),
            ({"url": f"{here}/a.zip", "sha256_url": f"{here}/{tokens}"}, "404"),
            ({"repository": f"{here}/{tokens}", "build": "true"}, "git fetch failed"),
            ({"release": "9.0.0", "index": f"http://{closed}/{tokens}"}, "could not reach"),
            ({"wheel": str(wheel)}, "could not be fetched"),
        ]:
            (lab / "runtimes/mine.yaml").write_text(json.dumps(source))
            channel = f"{here}/t/{SECRET}/conda-forge"
            run("doctor", "--pool", "mine", fails=fails, COLDLAP_CONDA_CHANNEL=channel)
            assert files_holding_the_secret(home.path / "doctor") == []
        for name in ("COLDLAP_PUBLISH_URL", "COLDLAP_PROGRAMS_URL"):
            run("run", "tiny", fails="holds a login", **{name: f"s3://{LOGIN}@bucket/x"})
        run("results", fails="failed", COLDLAP_DATABASE_URL=f"postgresql://{closed}/x")
        proxy = {"http_proxy": f"http://{closed}", "PREFECT_API_URL": f"http://{closed}/api"}
        run("doctor", fails="S3 failed", COLDLAP_PUBLISH_URL="s3://b/x", no_proxy="", **proxy)
        run("trigger", "any", "--repo", SECRET_REPO, fails="does not answer", **proxy)

    for shipped in (lab / "deployments").glob("*.yaml"):
        shipped.unlink()
    (lab / "runtimes/mine.yaml").write_text("release: 9.0.0")
    (lab / "deployments/mine.yaml").write_text(
        json.dumps({"parameters": {"models": ["tiny"], "repo": SECRET_REPO}})
    )
    opened = Lab(lab)
    said += [str((each.parameters, each.plan)) for each in check_deployments(opened, home)]
    pages = ("/", "/runs", f"/runs/{result['run']}", "/results", f"/results/{result['id']}")
    with (
        patch.dict(os.environ, joined),
        TestClient(create_app(home, opened), base_url="http://127.0.0.1") as client,
    ):
        said += [client.get(page).raise_for_status().text for page in pages]
    assert REPO in said[-1]
    assert [each for each in (*said, caplog.text) if SECRET in each] == []
    assert files_holding_the_secret(home.path, tmp_path / "cache") == []


def test_an_upgrade_cleans_what_was_stored_and_keeps_the_rest(any_home):
    old = Home(any_home.path, any_home.database_url)
    old._db = Database(old.database_url)
    with old.db.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0010")
    labels = Labels.model_construct(repo=SECRET_REPO)
    sent = a_result(labels=labels, params={"page": "https://a.test/x?size=2"})
    waiting = a_result(labels=labels, status="failed", reasons=[f"{SECRET_REPO} is not valid."])
    jobs.open_all(old.db, [sent, waiting, a_result(labels=labels)])
    jobs.close(old.db, sent, files_for(sent))
    deliver(old)
    jobs.close(old.db, waiting, files_for(waiting))
    with old.db.write() as connection:
        asked = json.dumps({"models": ["m"], "labels": {"repo": SECRET_REPO}})
        run = "INSERT INTO runs (id, request, started_at, url) VALUES ('run', :asked, 0, :url)"
        connection.execute(text(run), {"asked": asked, "url": SECRET_REPO})
        document = {"text": json.dumps({"labels": {"repo": SECRET_REPO}, "note": SECRET_REPO})}
        connection.execute(text("INSERT INTO changes VALUES ('c', 's', 0, :text)"), document)
        comparison = "INSERT INTO comparisons VALUES ('c', 'p', 0, :text, NULL, NULL, '[]')"
        connection.execute(text(comparison), document)
    old.close()

    with any_home.db.read() as connection:
        for table in ("results", "open_jobs", "runs", "changes", "answers", "outbox"):
            rows = str(list(map(tuple, connection.exec_driver_sql(f"SELECT * FROM {table}"))))
            assert (REPO in rows, SECRET in rows) == (True, False), table
        queued = dict(connection.execute(select(outbox.c.key, outbox.c.body)).all())
    assert files_holding_the_secret(any_home.path) == []
    assert get_result(any_home.db, sent.id) == sent.but(labels=Labels(repo=REPO))
    assert runs.request_of(any_home.db, "run").labels.repo == REPO
    ((key, body),) = files_for(get_result(any_home.db, sent.id)).items()
    assert (any_home.path / "published" / key).read_bytes() == body
    assert queued == {key: b"", **files_for(get_result(any_home.db, waiting.id))}
