from pathlib import Path

import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.core.inputs import shape_text
from coldlap.lab import needs
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.lab.models import model_of_file
from coldlap.lab.plan import plan
from coldlap.lab.sweep import shape_combinations

SPINQUANT = "meta-llama/Llama-3.2-1B-Instruct-SpinQuant_INT4_EO8"


def jobs(*models, **options):
    return api.plan(api.request(models, **options), lab=BUILT_IN).jobs


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"models": ["mv33"]}, "Unknown model 'mv33'. Did you mean 'mv3'?"),
        ({"configs": ["xnpack_q8"]}, "Did you mean 'xnnpack_q8'?"),
        ({"configs": ["llama3_qlora"]}, "mv3 has no config llama3_qlora"),
        ({"pools": ["hots"]}, "Did you mean 'host'?"),
        ({"runtime": "android"}, "needs a Python environment"),
        ({"models": []}, "models: the list is empty"),
        ({"configs": []}, "configs: the list is empty"),
        ({"pools": []}, "pools: the list is empty"),
        ({"params": {"threads": []}}, "the list is empty"),
        ({"params": {"thread": [1]}}, "Did you mean 'threads'?"),
        ({"params": {"batch": [1]}}, "Unknown parameter 'batch'"),
        ({"params": {"threads": [0]}}, "1 or more"),
        ({"params": {"threads": ["1; ls"]}}, "whole number"),
        ({"tokenizer": "t.json"}, "only with a .pte"),
        ({"models": ["dlrm"], "params": {"batch": range(1, 10**5)}}, "more than 10000 jobs"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(options, expected):
    with pytest.raises(InputError) as caught:
        api.plan(api.request(**{"models": ["mv3"]} | options), lab=BUILT_IN)
    assert expected in str(caught.value)


def test_a_sweep_has_a_job_for_each_combination_and_a_program_for_each_export():
    sweep = {"batch": ["1", 1, 128, 512], "threads": [1, 2]}
    planned = api.plan(api.request(["dlrm", "mv3"], params=sweep), lab=BUILT_IN)
    assert len({job.id for job in planned.jobs}) == len(planned.jobs) == 3 * 2 + 2
    assert [order.params.get("batch") for order in planned.exports] == [1, 128, 512, None]


def test_an_alias_and_the_full_name_are_one_job():
    (job,) = jobs("llama-spinquant", SPINQUANT)
    assert (job.export.model.name, job.export.config) == (SPINQUANT, "llama3_spinquant")
    assert job.params == {"threads": 1, "prompt_tokens": 64, "new_tokens": 64}


def test_weights_are_the_files_choice_unless_asked_for():
    assert [job.export.weights for job in jobs("mv3", SPINQUANT)] == ["seeded", "pretrained"]
    assert jobs(SPINQUANT, weights="seeded")[0].export.weights == "seeded"


def test_a_job_has_the_same_id_wherever_its_lab_lies(lab, home):
    def ids(root, run):
        return [
            job.id for job in plan(Lab(root), home, api.request("dlrm"), run, resolve=False).jobs
        ]

    assert ids(lab, "a") == ids(BUILT_IN, "a") != ids(lab, "b")


def test_what_a_pool_cannot_run_is_skipped_with_the_reason(lab):
    assert "only on ios" in jobs("mv3", configs="coreml_fp16")[0].skip
    assert "needs 6 GB" in jobs("llama-bf16", pools="google_pixel_3_private_rooted")[0].skip
    (lab / "devices/old.yaml").write_text("kind: adb\nos_version: 9")
    with (lab / "models/tiny.yaml").open("a") as file:
        file.write("needs: {os_version: {android: 10}, platforms: [android]}")
    old, host = api.plan(api.request("tiny", pools=["old", "host"])).jobs
    assert "needs OS version 10" in old.skip
    assert "only on android" in host.skip


def test_a_config_without_its_toolchain_is_skipped(monkeypatch):
    monkeypatch.setattr(needs, "version_of", lambda *_: None)
    (job,) = jobs("mv3", configs="coreml_fp16", pools="apple_iphone_15_public")
    assert "pip install coremltools" in job.skip


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ("1x1x32,1x32x32 1,32", "1x1x32 1, 1x32x32 32"),
        ("1x1x32,1x32x32 32,1", "1x1x32 1, 1x32x32 32"),
        ("8x8,8x16,16x16 8x8,8x16,16x16", "8x8 8x8, 8x16 8x16, 16x16 16x16"),
        ("1x8,1x16,2x8,2x16 8,16", "1x8 8, 1x16 16, 2x8 8, 2x16 16"),
        ("1x4,1x8 1x1x4x4,1x1x8x8 3", "1x4 1x1x4x4 3, 1x8 1x1x8x8 3"),
        ("1,2 8,9 1x8,2x9", "1 8 1x8, 2 9 2x9"),
        ("1x8,1x16 1x4,1x32", "1x8 1x4, 1x8 1x32, 1x16 1x4, 1x16 1x32"),
    ],
)
def test_inputs_that_share_a_size_move_together_and_others_multiply(lists, expected):
    shapes = {index: each.split(",") for index, each in enumerate(lists.split())}
    model = model_of_file("net", Path("net.pte"))
    found = shape_combinations(model, api.request("net.pte", shapes=shapes))
    assert ", ".join(" ".join(map(shape_text, each.values())) for each in found) == expected
