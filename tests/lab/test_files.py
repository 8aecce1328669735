import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldlap.core.errors import InputError
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.lab.schemas import copy_lab
from coldlap.lab.yamlfile import MAX_BYTES, YamlFile

GOOD = """\
description: Café
source:
  torchvision: resnet18
weights: seeded
inputs:
  - shape: [1, 3, 8, 8]
configs: [xnnpack_q8]
"""


def refusal(lab, text, folder="models"):
    (lab / folder / "mine.yaml").write_text(text)
    (problem,) = Lab(lab).problems
    return problem.removeprefix(str(lab / folder / "mine.yaml"))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("weights:", "wieghts:", ":4: wieghts: unknown key. Did you mean 'weights'?"),
        ("torchvision", "torchvison", ":3: source.torchvison: unknown key. Did you mean 'torchvis"),
        ("- shape", "- shap", ":6: inputs.0.shap: unknown key. Did you mean 'shape'?"),
        ("seeded", "seded", ":4: weights: 'seded' is not allowed. Did you mean 'seeded'?"),
        ("xnnpack_q8", "xnnpack_q9", ":7: configs.0: 'xnnpack_q9' is not a config"),
        ("xnnpack_q8", "llama3_qlora", ":7: configs.0: 'llama3_qlora' is not a config"),
        ("[xnnpack_q8]", "[]", ":7: configs: the list is empty"),
        ("[xnnpack_q8]", "xnnpack_q8", ":7: configs: give a list, as in [xnnpack_q8]"),
        ("[1, 3,", "[batch, 3,", ":1: the size 'batch'"),
        ("  torchvision", "\ttorchvision", ":3: this is not YAML"),
        ("weights: seeded\n", "", ":1: add 'weights: pretrained'"),
        ("description: Café", "weights: seeded", ":4: the key 'weights' is given twice"),
        ("description: Café", "name: mv3", "is already a name in"),
        ("description: Café", "name: a;b", ":1: name: 'a;b' cannot be a name"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_its_mend(lab, old, new, expected):
    assert expected in refusal(lab, GOOD.replace(old, new))


def test_a_family_members_mistake_points_at_its_own_line(lab):
    text = GOOD + "models:\n  - name: a\n  - name: b\n    needs: {memory: 2}\n"
    assert refusal(lab, text).startswith(
        ":11: needs.memory: unknown key. Did you mean 'memory_gb'?"
    )


def test_a_pool_needs_a_known_kind(lab):
    assert ":1: kind: 'hots' is not a kind of pool. Did you mean 'host'?" in refusal(
        lab, "kind: hots", "devices"
    )


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + GOOD.replace("\n", "\r\n").encode(),
        GOOD.encode("utf-16"),
        GOOD.encode("cp1252"),
        b"---\n" + GOOD.replace("\n", "  \r").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(lab, saved):
    (lab / "models/mine.yml").write_bytes(saved)
    model = Lab(lab).model("mine")
    assert (model.description, model.inputs[0].shape) == ("Café", (1, 3, 8, 8))


def test_versions_and_serials_are_not_mangled_into_numbers(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "os: 17.10\nserial: 0123\ncommit: 12e45\nn: 4\nday: 2026-01-01"
    )
    expected = {"os": "17.10", "serial": "0123", "commit": "12e45", "n": 4, "day": "2026-01-01"}
    assert YamlFile(tmp_path / "a.yaml").data == expected


def test_anchors_and_merges_work(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert YamlFile(tmp_path / "a.yaml").data["b"] == {"x": 1, "y": 3}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BOMB, "values"),
        ("a: &a [*a]", "levels"),
        ("a: " + "[" * 50_000, "deep"),
        ("#" * (MAX_BYTES + 1), "larger than"),
        ("", "is empty"),
    ],
    ids=["aliases", "cycle", "nesting", "size", "empty"],
)
def test_a_file_past_the_limits_is_refused(lab, text, expected):
    assert expected in refusal(lab, text)


@given(st.binary(max_size=60) | st.text("ab: -[]{},&*!?|>'\"\n\t#%<0", max_size=40).map(str.encode))
def test_any_bytes_are_read_or_refused_by_name(tmp_path, raw):
    (tmp_path / "a.yaml").write_bytes(raw)
    try:
        outcome = YamlFile(tmp_path / "a.yaml").data
    except InputError as error:
        outcome = error
    assert isinstance(outcome, dict) or "a.yaml" in str(outcome)


def test_the_lab_is_the_named_one_then_the_one_around_then_the_built_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Lab.open().root == BUILT_IN
    copy_lab(tmp_path / "mine")
    monkeypatch.chdir(tmp_path / "mine/models")
    assert Lab.open().root == tmp_path / "mine"
    with pytest.raises(InputError, match="coldlap init"):
        Lab.open(tmp_path / "absent")


def test_copying_the_lab_again_overwrites_nothing(lab):
    (lab / "models/mv3.yaml").write_text("mine")
    (lab / "models/dlrm.py").unlink()
    assert copy_lab(lab)[0] == [lab / "models/dlrm.py"]
    assert (lab / "models/mv3.yaml").read_text() == "mine"


MODEL = """\
source: {{torchvision: mobilenet_v2}}
weights: {0}
quality: {1}
configs: [xnnpack_fp32]
params: {{batch: {2}, gain: {3}, serial: "007"}}
inputs: [{{shape: [batch, {4}], dtype: {5}}}]
"""


def lab_of(root, model, pool):
    for name, text in {"models/net.yaml": model, "devices/phones.yaml": pool}.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(text)
    lab = Lab(root)
    return lab.models["net"], lab.pools["phones"]


def test_keywords_in_any_case_and_quoted_sizes_mean_what_they_say(tmp_path):
    plain = MODEL.format("seeded", "top1", 1, 0.5, 3, "int8")
    typed = MODEL.format("Seeded", "Top1", '"1"', 0.5, '"3"', "INT8")
    model, pool = lab_of(tmp_path / "a", typed, 'kind: ADB\nplatform: Android\nthreads: "2"')
    assert (model, pool) == lab_of(tmp_path / "b", plain, "kind: adb\nthreads: 2")
    assert model.params == {"batch": 1, "gain": 0.5, "serial": "007"}
