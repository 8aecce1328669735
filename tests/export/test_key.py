import shutil

import pytest

from coldlap import api
from coldlap.export import key
from coldlap.runtimes.python import environment_of
from tests.support.labs import edit


def key_of(home, lab, **options):
    (order,) = api.exports(api.request("tiny", **options), lab=lab)
    return key.key_of(home, order)


def test_the_key_does_not_depend_on_where_the_lab_lies_or_on_its_prose(home, lab, tmp_path):
    moved = shutil.copytree(lab, tmp_path / "moved")
    edit(moved / "models/tiny.yaml", {"weights:": "description: New words\nweights:"})
    assert key_of(home, moved) == key_of(home, lab)


@pytest.mark.parametrize(
    ("model", "config", "released"),
    [
        ("mv3", "xnnpack_q8", "87e86f9c34f5"),
        ("mv3", "xnnpack_fp32", "c2a3bd88c50e"),
        ("qwen3", "xnnpack_8da4w", "8d11f14b48dd"),
        ("llama-qlora", "llama3_qlora", "505b79b731b1"),
    ],
)
def test_the_keys_of_the_first_release_still_find_its_programs(
    home, monkeypatch, model, config, released
):
    monkeypatch.setattr(key, "versions_for", lambda _: {})
    (order,) = api.exports(api.request(model, configs=config))
    assert key.key_of(home, order)[:12] == released


def test_config_weights_and_parameters_each_change_the_key(home, lab):
    edit(lab / "models/tiny.py", {"build(layers)": "build(layers, weights)"})
    variants = [
        {},
        {"configs": "xnnpack_q8"},
        {"weights": "pretrained"},
        {"params": {"layers": [3]}},
    ]
    assert len({key_of(home, lab, **each) for each in variants}) == 4


def test_editing_the_function_what_it_imports_or_what_it_reads_changes_the_key(home, lab):
    edit(lab / "models/tiny.yaml", {"weights:": "files: [weights.pt]\nweights:"})
    (lab / "models/blocks").mkdir()
    edits = {
        "weights.pt": "1",
        "models/tiny.py": "from blocks import conv\n",
        "models/blocks/conv.py": "from . import pad\n",
        "models/blocks/pad.py": "SIZE = 1\n",
    }
    keys = set()
    for name, text in [*edits.items(), ("weights.pt", "2")]:
        with (lab / name).open("a") as file:
            file.write(text)
        keys.add(key_of(home, lab))
    assert len(keys) == 5
    (lab / "models/dlrm.py").write_text("unrelated = True")
    assert key_of(home, lab) in keys


@pytest.mark.parametrize("package", ["torch", "torchao", "executorch"])
def test_an_upgrade_changes_the_key(home, lab, monkeypatch, package):
    before, own = key_of(home, lab), environment_of(None)
    upgraded = own.but(versions=own.versions | {package: "99"})
    monkeypatch.setattr(key, "environment_of", lambda python: upgraded)
    assert key_of(home, lab) != before
