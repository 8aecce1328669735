"""The example package, really installed, works wherever a built-in part does."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples/plugin"
LOOK_AT_PAGES = """
import json, sys
from fastapi.testclient import TestClient
from coldlap.lab.lab import Lab
from coldlap.orchestrate.parameters import choices_in
from coldlap.store.home import Home
from coldlap.web.app import create_app

lab = Lab.open()
client = TestClient(create_app(Home.open(), lab), base_url="http://localhost")
pages = {path: client.get(path).raise_for_status().text for path in sys.argv[1:]}
print(json.dumps({"form": choices_in(lab), "pages": pages}))
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python where the example is installed, and gives the JSON that it prints."""
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    pip = [sys.executable, "-m", "pip", *install, tmp_path / "site", EXAMPLE]
    subprocess.run(pip, check=True, capture_output=True)

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}
        done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    return python


def test_a_package_adds_an_experiment_a_pool_a_runner_a_recipe_and_an_importer(
    python, lab, native_build
):
    def coldlap(*arguments):
        return python("-m", "coldlap", *arguments, "--json")

    native_build("x86_64" if os.uname().machine == "x86_64" else "aarch64")
    (lab / "devices/niced.yaml").write_text(
        "{kind: wrapped, wrapper: [nice], runner: steady,"
        " sampling: {max_laps: 6, trust_within: 1e99, max_slowdown: 1000}}"
    )
    (lab / "configs/plain.yaml").write_text("recipe: undelegated")
    (lab / "runtimes/pinned.yaml").write_text(f"release: {version('executorch')}")

    options = ("--pool", "niced", "--set", "layers=1")
    (result,) = coldlap("run", "tiny", "--config", "plain", *options, "--require", "on_time>=50")[
        "results"
    ]
    assert (result["trusted"], result["runner"]) == (True, "steady")
    assert (result["program"]["check"]["backends"], result["requirements"][0]["holds"]) == (
        [],
        True,
    )

    options += ("--pairs", "6", "--margin", "90%")
    compared = coldlap("compare", "tiny:plain", "tiny:plain", *options, "--metric", "on_time")
    assert (compared["deciding"], len(compared["laps"])) == (["on_time"], 12)
    bisected = coldlap("bisect", "tiny:plain", "--runtime", "installed,pinned", *options[:-2])
    assert bisected["steps"][0]["ratio"]["pairs"] == 6

    scaled = coldlap("scaling", "tiny:plain", *options[:4], "--rounds", "2")
    assert [each["threads"] for each in scaled["speedups"]] == [1, 2]

    (lab / "times.log").write_text("starting\nSTOPWATCH mv2 3.2 ms\n")
    coldlap("import", lab / "times.log")
    (imported,) = coldlap("results", "--model", "mv2")["results"]
    assert imported["metrics"]["latency_ms"]["median"] == 3.2

    seen = python("-c", LOOK_AT_PAGES, page := f"/results/{result['id']}", "/measure")
    assert ("niced" in seen["form"]["pools"], "plain" in seen["form"]["configs"]) == (True, True)
    assert "on time" in seen["pages"][page].lower()
    assert "niced" in seen["pages"]["/measure"]
