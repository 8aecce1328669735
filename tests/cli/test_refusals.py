"""What cannot be measured is refused by each experiment, in a dry run and before any work."""

import json
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from sqlalchemy import select

from coldlap import api
from coldlap.store import schema
from tests.sim.phone import make_program
from tests.support.cli import coldlap
from tests.support.labs import edit
from tests.support.repository import slow_branch

COMMANDS = ("run", "compare", "choose", "profile")


@pytest.fixture(params=COMMANDS)
def command(request):
    return request.param


@pytest.fixture
def refusal(command, lab, home):
    """Gives the command's error, once it has checked that nothing was done."""

    def refusal(*flags, model="tiny", runtime=None):
        if command in ("run", "choose"):
            words = [model, *(["--runtime", runtime] if runtime else [])]
        else:
            words = [f"{model}@{runtime}" if runtime else model] * (1 + (command == "compare"))
        dry, real = (coldlap(command, *words, *flags, *last) for last in (["--dry-run"], []))
        assert (dry.status, real.status) == (2, 2), dry.out + real.err
        assert dry.err.splitlines()[-1] == real.err.splitlines()[-1]
        with home.db.read() as connection:
            for table in (schema.runs, schema.results, schema.leases):
                assert connection.execute(select(table)).all() == []
        assert list(home.path.glob("programs/*")) == []
        return real.err

    return refusal


@pytest.fixture
def empty_index(tmp_path, monkeypatch):
    """Points pip at an index on loopback that has no package."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with HTTPServer(("127.0.0.1", 0), handler) as index:
        threading.Thread(target=index.serve_forever, args=(0.05,), daemon=True).start()
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", url := f"http://127.0.0.1:{index.server_port}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield url
        index.shutdown()


def test_a_release_that_is_too_old_or_does_not_exist(refusal, empty_index):
    assert "1.0.0 have no C++ SDK" in refusal(runtime="1.0.0")
    assert "pip has no wheel of ExecuTorch 9.9.9" in refusal(runtime="9.9.9")


def test_a_commit_or_branch_that_the_repository_lacks(refusal, lab):
    slow_branch(lab)
    on_phones = partial(refusal, "--pool", "adb")
    edit(file := lab / "runtimes/source.yaml", {'"build"': '"runner": "native", "build"'})
    assert "no branch, tag or commit 'BADCOMMIT'" in on_phones(runtime="source#BADCOMMIT")
    source = json.loads(file.read_text())
    for key in ("branch", "commit"):
        file.write_text(json.dumps(source | {key: "0123abc"}))
        assert "no branch, tag or commit '0123abc'" in on_phones(runtime="source")


@pytest.mark.parametrize("command", ["run", "compare"])
@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ({"archive": "junk", "runner": "native"}, "junk"),
        ({"wheel": "junk", "sha256": "a" * 64}, "a" * 8),
        ({"python": "junk"}, "does not run as Python"),
        ({"release": "latest", "export_python": "junk"}, "does not run as Python"),
    ],
    ids=["archive", "wheel", "python", "export_python"],
)
def test_a_runtime_whose_file_is_damaged(refusal, lab, source, reason):
    (lab / "junk").write_text("This is not a build.")
    (lab / "runtimes/mine.yaml").write_text(json.dumps(source))
    assert reason in refusal(runtime="mine")


@pytest.mark.parametrize(
    ("command", "flag", "limit"),
    [
        ("run", "--require", ">1"),
        ("compare", "--metric", ""),
        ("choose", "--metric", ""),
        ("choose", "--require", ">1"),
    ],
)
def test_a_metric_that_the_model_lacks(command, refusal, flag, limit):
    assert "tiny is not a language model" in refusal(flag, f"decode_tokens_per_s{limit}")
    assert "Did you mean 'latency_ms'?" in refusal(flag, f"latency{limit}")
    if command != "compare":
        assert "tiny has no data on which" in refusal(flag, f"quality{limit}")


def test_weights_that_the_model_cannot_give(refusal, lab, tmp_path):
    pretrained = partial(refusal, "--weights", "pretrained")
    assert "build in" in pretrained()
    assert "already exported" in pretrained(model=str(make_program(tmp_path / "mine.pte")))
    (lab / "empty").mkdir()
    shape = dict.fromkeys(("dim", "hidden_dim", "n_layers", "n_heads", "n_kv_heads"), 2)
    language = {"architecture": "llama3_2", "shape": shape | {"vocab_size": 300}}
    for more, reason in (({}, "names no source"), ({"folder": "empty"}, "has no consolidated")):
        model = {"source": {"language": language | more}, "weights": "seeded"}
        (lab / "models/chat.yaml").write_text(json.dumps(model | {"configs": ["portable_bf16"]}))
        assert reason in pretrained(model="chat")


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("class build(nn.Module):\n    def __init__(self, layers): ...", 2),
        ("class build(nn.Module): ...", 2),
        ("build = lambda layers: None", 2),
        ("class build(nn.Module):\n    def __init__(self, layers, weights): ...", 0),
        ("class build(Other): ...", 0),
        ("@wrapped\ndef build(layers): ...", 0),
        ("from elsewhere import build", 0),
    ],
)
def test_other_weights_are_refused_only_where_the_code_surely_takes_none(lab, code, status):
    (lab / "models/tiny.py").write_text(code)
    assert coldlap("run", "tiny", "--weights", "pretrained", "--dry-run").status == status
    assert api.plan("tiny").jobs


def test_a_runtime_whose_folder_lacks_its_runner_is_refused(refusal, lab, command):
    (lab / "built").mkdir()
    (lab / "built/notes.txt").write_text("The build failed.")
    (lab / "runtimes/half.yaml").write_text("folder: built\nrunner: native")
    assert "has no file named coldlap_runner" in refusal(runtime="half")
