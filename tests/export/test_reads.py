"""A cached program is used only while all that its export really read is unchanged."""

import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from safetensors.numpy import save_file

from coldlap import api
from coldlap.export import cache, key
from coldlap.measure.programs import export, stored_program
from coldlap.store.home import Home
from tests.support.labs import make_lab

CODE = """
import os, subprocess, sys
from pathlib import Path

import torch
from safetensors.torch import load_file

LAB = Path(__file__).parents[1]
sys.path.append(str(LAB.parent / "project"))


def build():
    from mine import net

    load_file(LAB / "net.safetensors")
    subprocess.run(["cat", LAB.parent / "by_a_child"], check=True)
    (LAB / "best.pt").exists(), os.getenv("WHICH_NET")
    (LAB / "export.log").write_text("It ran.")
    os.listdir(LAB / "photos"), (LAB / "photos/cats/1.jpg").read_bytes()
    cached = Path(os.environ["HUB"], "models--team--net")
    (cached / "snapshots" / (cached / "refs/main").read_text() / "config.json").read_text()
    return net.make()
"""
OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The folder of a lab, of what lies around it, and of the home in which it was exported."""
    root = tmp_path_factory.mktemp("reads")
    lab = make_lab(root / "lab")
    for name, text in {
        "lab/models/net.py": CODE,
        "lab/models/net.yaml": "{source: {function: 'models/net.py:build'}, weights: pretrained, "
        "inputs: [{shape: [1, 4]}], configs: [xnnpack_fp32]}",
        "project/mine/net.py": "import torch\nmake = lambda: torch.nn.Linear(4, 2)",
        "by_a_child": "1",
        "elsewhere/1.jpg": "a cat",
        "hub/models--team--net/refs/main": OLD,
        f"hub/models--team--net/snapshots/{OLD}/config.json": "{}",
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (lab / "photos").mkdir()
    (lab / "photos/cats").symlink_to("../../elsewhere")
    save_file({"weight": np.zeros(4)}, lab / "net.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HUB", str(root / "hub"))
        patch.setattr(key, "_ask", lambda *_: OLD)
        export(Home(root / "home"), api.exports("net", lab=lab)[0])
    return root


@pytest.fixture
def root(original, tmp_path, monkeypatch):
    """A copy in the same place, which a test may change."""
    monkeypatch.setenv("HUB", str(original / "hub"))
    moved = shutil.copytree(original, tmp_path / "moved", symlinks=True)
    aside = original.rename(original.with_name("aside"))
    moved.rename(original)
    yield original
    shutil.rmtree(original)
    aside.rename(original)


def key_in(root, lab="lab", **options):
    return cache.current_key(Home(root / "home"), api.exports("net", lab=root / lab)[0], **options)


def append(name, root):
    with (root / name).open("a") as file:
        file.write(" ")


CHANGES = {
    "weights that native code reads": partial(append, "lab/net.safetensors"),
    "a file that a child process reads": partial(append, "by_a_child"),
    "code outside the lab": partial(append, "project/mine/net.py"),
    "a photograph behind a link": partial(append, "elsewhere/1.jpg"),
    "a file that was absent": partial(append, "lab/best.pt"),
    "a new folder": lambda root: (root / "lab/photos/dogs").mkdir(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_anything_that_was_read_needs_a_new_export(root, change):
    assert key_in(root)
    CHANGES[change](root)
    assert key_in(root) is None


def test_a_variable_that_the_users_code_reads_counts_and_no_other(root, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "other")
    assert key_in(root)
    monkeypatch.setenv("WHICH_NET", "large")
    assert key_in(root) is None


def test_what_was_only_written_or_never_read_does_not_count(root):
    for name in ("lab/export.log", "lab/models/other.py", "project/mine/other.py"):
        append(name, root)
    assert key_in(root)


def test_a_copy_of_the_lab_is_held_to_its_own_files(root):
    shutil.copytree(root / "lab", root / "copy", symlinks=True)
    assert key_in(root, "copy") == key_in(root)
    append("copy/net.safetensors", root)
    assert (key_in(root, "copy"), bool(key_in(root))) == (None, True)


def test_another_machine_takes_a_shared_program_only_while_its_files_agree(root, tmp_path):
    ours, theirs = (
        Home(at, programs_url=str(tmp_path / "shared")) for at in (root / "home", tmp_path)
    )
    (order,) = api.exports("net", lab=root / "lab")
    cache.share(ours, order, cache.find(ours, key_in(root)))
    assert cache.shared_key(theirs, order) == key_in(root)
    append("lab/net.safetensors", root)
    assert cache.shared_key(theirs, order) is None


def test_the_program_before_a_change_stays_for_comparing(root, monkeypatch):
    monkeypatch.setattr(key, "_ask", lambda *_: OLD)
    home, (order,) = Home(root / "home"), api.exports("net", lab=root / "lab")
    old = export(home, order)
    (root / "project/mine/net.py").write_text("import torch\nmake = lambda: torch.nn.Linear(4, 3)")
    new = export(home, order)
    assert (old.cached, new.cached, old.sha256 != new.sha256) == (True, False, True)
    assert stored_program(home, old).sha256 == old.sha256


@pytest.fixture
def hub(monkeypatch):
    """Its `commit` is what the main branch of every repository names."""

    class Hub(BaseHTTPRequestHandler):
        commit = OLD

        def do_HEAD(self):
            self.send_response(200 if self.commit else 404)
            for header, value in {"X-Repo-Commit": self.commit, "ETag": "1"}.items():
                self.send_header(header, value) if value else None
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/file"
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_, **__: url)
        yield Hub
        server.shutdown()


def test_weights_on_a_hub_count_by_the_commit_that_their_revision_names_now(root, hub):
    def exported_when(commit):
        hub.commit = commit
        key._ask.cache_clear()
        return key_in(root, ask_hub=True) and export(Home(root / "home"), order)

    (order,) = api.exports("net", lab=root / "lab")
    assert (exported_when(OLD).hub_commits, exported_when(OLD).warnings) == ({"team/net": OLD}, [])
    assert exported_when(NEW) is None
    assert f"its commit {OLD[:12]}, as last fetched" in exported_when(None).warnings[0]
