import json
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.experiments.base import experiment_named
from coldlap.orchestrate.flows import flow_of
from tests.support.cli import coldlap
from tests.support.labs import edit


def test_a_run_measures_stores_and_publishes(exported):
    exported("tiny")
    answer = coldlap("run", "tiny", "--set", "threads=1,2", "--commit", "abc", "--json")
    assert answer.status == 0
    one, two = answer.json["results"]
    assert [one["params"]["threads"], two["params"]["threads"]] == [1, 2]
    assert (one["status"], one["trusted"], one["reasons"]) == ("measured", True, [])
    assert (one["program"]["cached"], one["program"]["weights"]) == (True, "seeded")
    latency = one["metrics"]["latency_ms"]
    assert 0 < latency["low"] <= latency["median"] <= latency["high"]
    assert latency["median"] == median(median(lap["samples_ms"]) for lap in one["laps"])
    assert len(one["laps"]) >= 6
    assert one["laps"][0]["before"]["load_average"] is not None

    stored = coldlap("results", "--model", "tiny", "--since", "1h", "--json").json["results"]
    assert sorted(stored, key=lambda each: each["params"]["threads"]) == [one, two]
    files = [Path(each["location"]).read_text() for each in answer.json["published"]]
    records = [json.loads(line) for text in files for line in text.splitlines()]
    assert [latency["median"]] in [each["metric"]["benchmark_values"] for each in records]
    assert {each["head_sha"] for each in records} == {"abc"}
    assert coldlap("results", "--pool", "other", "--json").json == {"results": []}


def test_a_resume_from_a_form_measures_only_what_its_run_asked(exported):
    exported("tiny")
    first, flow = api.run(api.request("tiny", laps=2)), flow_of(experiment_named("benchmark"))
    assert flow.fn(models=["mv3"], resume=first.run).results == first.results
    with pytest.raises(InputError, match="has the id 'nonsense'"):
        flow.fn(models=["mv3"], resume="nonsense")
    assert len(api.results()) == 1


def test_a_crash_at_one_point_of_a_sweep_is_one_failed_result(lab):
    crash = "def build(layers):\n    assert layers < 9 or __import__('ctypes').string_at(0)"
    edit(lab / "models/tiny.py", {"def build(layers):": crash})
    answer = coldlap("run", "tiny", "--set", "layers=9,1")
    assert answer.status == 1
    rows = [line.split() for line in answer.out.splitlines() if line.startswith("tiny  ")]
    assert [(row[2], row[-1] in ("trusted", "rough")) for row in rows] == [
        ("layers=9", False),
        ("layers=1", True),
    ]
    assert rows[0][-1] == "failed"
    assert "killed by SIGSEGV" in answer.out
    assert not [word for word in ("v3 records", "p99", "percentile") if word in answer.out]
    assert "cpuinfo" not in answer.out + answer.err
    assert "Flow run" not in answer.out + answer.err


OWN = """
import torch
from executorch.exir import to_edge
class Net(torch.nn.Module):
    def forward(self, x, index, times: int):
        return x[index] * times
graph = torch.export.export(Net(), (torch.ones(4, 3), torch.tensor([0, 1]), 3))
open("my model.pte", "wb").write(to_edge(graph).to_executorch().buffer)
"""


def test_a_users_own_program_runs_with_no_lab(tmp_path):
    subprocess.run([sys.executable, "-c", OWN], cwd=tmp_path, check=True, capture_output=True)
    (result,) = coldlap("run", "my model.pte", "--laps", "2", "--json", cwd=tmp_path).json[
        "results"
    ]
    assert (result["model"], result["status"]) == ("my_model", "measured"), result["reasons"]
    assert result["program"]["weights"] == "unknown"
    assert "no eager model" in result["program"]["check"]["unchecked"][0]


def test_a_users_own_language_model_runs_with_its_tokenizer(exported, tmp_path):
    program = exported("llama-spinquant")
    own = shutil.copy(program.path, tmp_path / "chat.pte")
    answer = coldlap("run", own, "--tokenizer", program.tokenizer, "--laps", "2", "--json")
    (result,) = answer.json["results"]
    assert result["metrics"]["decode_tokens_per_s"]["median"] > 0


def test_the_model_in_the_docs_takes_one_function_and_one_file(lab):
    page = (Path(__file__).parents[2] / "docs/models.md").read_text()
    for block in page.split("```")[1:4:2]:
        _, heading, text = block.split("\n", 2)
        (lab / heading.removeprefix("# ")).write_text(text)
    (result,) = coldlap("run", "denoiser", "--set", "size=32", "--json").json["results"]
    assert (result["config"], result["trusted"]) == ("xnnpack_q8", True), result["reasons"]
    assert result["params"] == {"width": 16, "size": 32, "threads": 1}
