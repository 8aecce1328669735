"""A small classifier is retrained. A worse or slower one never passes, and an equal one does."""

import shutil

import numpy as np
import pytest

from coldlap import api
from coldlap.lab.lab import Lab
from coldlap.orchestrate.alerts import judge_run
from tests.support.cli import coldlap

CLASSIFIER = """
from pathlib import Path

import torch
from torch import nn

def build():
    seed, noise, depth = map(int, Path(__file__).with_name("training.txt").read_text().split())
    torch.manual_seed(seed)
    x = torch.randn(400, 8)
    labels = nn.functional.one_hot(x[:, :3].argmax(1)) + noise * torch.randn(400, 3)
    head = nn.Linear(8, 3, bias=False)
    head.weight.data = torch.linalg.lstsq(x, labels.float()).solution.T.contiguous()
    wide = [nn.Linear(512, 512, bias=False) for _ in range(depth)]
    up, down = nn.Linear(3, 512, bias=False), nn.Linear(512, 3, bias=False)
    for layer in (up, *wide, down):
        nn.init.eye_(layer.weight)
    return nn.Sequential(head, up, *wide, down)
"""
FILE = """
source: {function: models/classifier.py:build}
weights: pretrained
inputs: [{shape: [1, 8]}]
data: {evaluation: samples}
quality: accuracy
configs: [xnnpack_fp32]
"""
GOOD, EQUAL, WORSE, SLOWER = "1 0 2", "2 0 2", "3 9 2", "1 0 8"


@pytest.fixture
def train(lab):
    (lab / "models/classifier.py").write_text(CLASSIFIER)
    (lab / "models/classifier.yaml").write_text(FILE)
    (lab / "samples").mkdir()

    def train(how, samples=80):
        (lab / "models/training.txt").write_text(how)
        for at, x in enumerate(np.random.default_rng(0).normal(size=(samples, 8))):
            np.savez(lab / f"samples/{at:02}.npz", x=x.astype("f"), label=x[:3].argmax())

    return train


def test_a_schedule_names_a_slower_and_a_worse_model_and_is_silent_for_an_equal_one(
    train, lab, home, monkeypatch
):
    # Two files of one shape differ by a few per cent while other tests share the cores.
    monkeypatch.setattr("coldlap.experiments.confirm.ARRIVAL_MARGIN", 0.5)
    monkeypatch.setattr("coldlap.store.changes.newcomer_in", lambda *_: None)

    def told_after(*training):
        train(*training)
        told = []
        judge_run(Lab(lab), home, api.run("classifier"), lambda *m: not told.append("\n".join(m)))
        return told

    assert told_after(GOOD) == told_after(EQUAL) == []
    (worse,) = told_after(WORSE, 81)
    assert worse.startswith("Lower quality: classifier")
    assert all(words in worse for words in ("points", "of 81 samples changed", ".npz"))
    slower, better = sorted(told_after(SLOWER, 81), reverse=True)
    assert (slower[:6], better[:14]) == ("Slower", "Higher quality")
    assert "It came with" in slower


def test_files_of_another_pipeline_are_scored_and_a_worse_one_fails_the_gate(train, lab, tmp_path):
    for name, how in {"base": GOOD, "head": WORSE}.items():
        train(how)
        (program,) = api.export("classifier")
        shutil.copy(program.path, tmp_path / f"{name}.pte")
    assert program.quality.loss.median == 0

    def compare(*more):
        gate = ["--pairs", 6, "--margin", "90%", "--fail-if-slower", "--commit", "c0ffee", "--json"]
        return coldlap("compare", "base.pte", "head.pte", *gate, *more, cwd=tmp_path)

    done = compare("--data", lab / "samples")
    quality = done.json["quality"]
    assert (done.status, quality["metric"], quality["verdict"]) == (3, "accuracy", "worse")
    assert (quality["b"], quality["samples"]) == (program.quality.value, 80)
    assert quality["low"] < quality["change"] < quality["high"] < 0
    report = coldlap("report", "--commit", "c0ffee", "--fail-if-slower")
    assert (report.status, "1 of worse quality" in report.out) == (3, True)
    assert compare("--data", lab / "samples", "--accept-loss", "90%").status == 0
    assert compare().json["quality"] is None

    for file in (lab / "samples").iterdir():
        np.savez(file, x=np.load(file)["x"])
    unlabelled = compare("--data", lab / "samples").json["quality"]
    assert (unlabelled["metric"], unlabelled["verdict"]) == ("sqnr", "worse")
