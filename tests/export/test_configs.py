import pytest

from coldlap import api
from coldlap.core.errors import InputError, ProgramError
from coldlap.export import key
from coldlap.lab.lab import Lab
from coldlap.orchestrate.parameters import choices_in
from coldlap.runners.layout import backends_of
from tests.support.labs import edit

SMALL = "from torch import nn\nbuild = lambda layers: nn.Linear(48, 4)"
OWN = """
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

def lower(exported, calibration, delegate):
    partitioners = [XnnpackPartitioner()] if delegate else []
    return to_edge_transform_and_lower(exported, partitioner=partitioners).to_executorch()
"""


def key_of(home, config):
    (order,) = api.exports(api.request("tiny", configs=config))
    return key.key_of(home, order)


def test_a_function_in_the_lab_is_a_config_and_editing_it_exports_again(lab):
    (lab / "models/tiny.py").write_text(SMALL)
    (lab / "configs/mine.py").write_text(OWN)
    (lab / "configs/mine.yaml").write_text(
        "function: configs/mine.py:lower\nsettings: {delegate: true}"
    )
    wanted = api.request("tiny", configs="mine")
    (first,), (again,) = api.export(wanted), api.export(wanted)
    edit(lab / "configs/mine.py", {"if delegate": "if not delegate"})
    (edited,) = api.export(wanted)
    assert [each.cached for each in (first, again, edited)] == [False, True, False]
    assert (first.check.backends, edited.check.backends) == (("XnnpackBackend",), ())
    assert (first.calibration, first.warnings) == (None, [])
    assert "Nothing was delegated" in edited.warnings[0]
    assert "mine" in choices_in(Lab(lab))["configs"]


def test_a_vulkan_program_is_exported_and_says_that_the_host_cannot_check_it(lab):
    (lab / "models/tiny.py").write_text(SMALL)
    (program,) = api.export(api.request("tiny", configs="vulkan_fp16"))
    assert list(backends_of(program.path)) == ["VulkanBackend"]
    assert "cannot run VulkanBackend" in program.check.unchecked[0]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("{quantise: true}", "'quantise'.*it takes: quantize, dynamic"),
        ("{quantize: 'no'}", "Write true or false"),
    ],
)
def test_a_wrong_setting_is_named(lab, settings, expected):
    (lab / "configs/mine.yaml").write_text(f"recipe: xnnpack\nsettings: {settings}")
    with pytest.raises(ProgramError, match=expected):
        api.export(api.request("tiny", configs="mine"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("recipe: xnpack", r"mine.yaml:1: recipe: .*Did you mean 'xnnpack'"),
        ("recipie: xnnpack", r"mine.yaml:1: recipie: unknown key"),
        ("settings: {}", "give either a recipe"),
        ("function: configs/mine.py", "names no function"),
        ("function: configs/absent.py:lower", "absent.py, which does not exist"),
        ("recipe: language", "tiny has no config mine"),
    ],
)
def test_a_wrong_config_stops_only_whoever_names_it(lab, text, expected):
    (lab / "configs/mine.yaml").write_text(text)
    assert api.exports("tiny")
    assert "xnnpack_dq8" in Lab(lab).configs.of(Lab(lab).model("tiny"))
    with pytest.raises(InputError, match=expected):
        api.exports(api.request("tiny", configs="mine"))


def test_a_lab_keeps_the_shipped_configs_that_it_has_no_file_for(lab):
    for file in (lab / "configs").iterdir():
        file.unlink()
    (lab / "configs/xnnpack_q8.yaml").write_text("recipe: xnnpack\ndescription: Mine")
    configs = Lab(lab).configs
    assert (configs["xnnpack_q8"].description, configs["xnnpack_fp32"].min_sqnr_db) == ("Mine", 40)


def test_a_config_suits_every_model_of_its_kind_but_a_checkpoint_keeps_its_own(lab):
    opened = Lab(lab)
    of = {name: opened.configs.of(opened.model(name)) for name in ("dlrm", "qwen3", "llama-qlora")}
    assert {"xnnpack_fp16", "vulkan_fp16"} < set(of["dlrm"])
    assert of["qwen3"] == ["xnnpack_8da4w", "portable_bf16", "xnnpack_8da4w_basic"]
    assert of["llama-qlora"] == ["llama3_qlora"]


def test_a_toolchains_version_counts_only_for_the_configs_that_use_it(lab, home, monkeypatch):
    (lab / "configs/vendor.yaml").write_text("recipe: xnnpack\ntoolchain: pytest")
    before = key_of(home, "vendor"), key_of(home, "xnnpack_q8")
    monkeypatch.setattr(key, "version_of", lambda *_: "99")
    assert key_of(home, "vendor") != before[0]
    assert key_of(home, "xnnpack_q8") == before[1]


def test_the_code_of_an_installed_recipe_counts_in_the_key(lab, home, tmp_path, monkeypatch):
    (tmp_path / "vendor").mkdir()
    (tmp_path / "vendor/__init__.py").touch()
    (tmp_path / "vendor/recipe.py").write_text("import vendor.passes")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(key.RECIPES, "reference", lambda name: "vendor.recipe:lower")
    keys = set()
    for text in ("a = 1", "a = 2"):
        (tmp_path / "vendor/passes.py").write_text(text)
        keys.add(key_of(home, "xnnpack_q8"))
    assert len(keys) == 2
