import json

import pytest
import torch

from coldlap import api
from coldlap.core.errors import ProgramError
from coldlap.export.child import checkpoints
from coldlap.lab.lab import Lab
from coldlap.runners.layout import operators_of
from coldlap.system.serving import RefusalError
from tests.support.labs import edit

SHAPE = {
    "dim": 64,
    "hidden_dim": 128,
    "n_layers": 1,
    "n_heads": 2,
    "n_kv_heads": 1,
    "vocab_size": 1000,
}
QLORA = SHAPE | {"quantization_args": {"group_size": 32}, "lora_args": {"rank": 16, "scale": 2.0}}


@pytest.fixture
def working(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.mark.parametrize("model", ["llama-spinquant", "llama-qlora"])
def test_a_seeded_llama_exports_agrees_and_writes(exported, model):
    program = exported(model)
    assert (program.weights, program.check.loads) == ("seeded", True)
    assert program.check.sqnr_db > 20
    assert program.check.text.strip()
    assert len(program.tokenizer.read_text().splitlines()) == 128_000


@pytest.mark.parametrize(
    ("model", "config"),
    [("llama-spinquant", "llama3_spinquant"), ("llama-bf16", "xnnpack_8da4w_basic")],
)
def test_a_config_states_exactly_the_custom_operators_of_its_program(exported, lab, model, config):
    names = {name.partition(".")[0] for name in operators_of(exported(model, config).path)}
    custom = {name for name in names if name.startswith("llama::")}
    assert custom == set(Lab(lab).configs[config].operators)


def test_a_seeded_checkpoint_has_the_layout_of_metas(working):
    checkpoints.write_seeded(QLORA, working / "c.pth")
    found = {
        name: (each.dtype, *each.shape) for name, each in torch.load(working / "c.pth").items()
    }
    assert {
        "layers.0.attention.wk.weight": (torch.int8, 32, 64),
        "layers.0.feed_forward.w2.scales": (torch.float32, 64, 4),
        "layers.0.feed_forward.w2.adaptor.A.weight": (torch.bfloat16, 16, 128),
        "layers.0.feed_forward.w2.adaptor.B.weight": (torch.bfloat16, 64, 16),
        "output.scales": (torch.float32, 1000, 1),
        "norm.weight": (torch.bfloat16, 64),
    }.items() <= found.items()


def test_a_folder_of_metas_files_is_used_only_by_its_own_config(working, tmp_path):
    theirs = QLORA | {"ffn_dim_multiplier": 1.5, "lora_args": {"rank": 16, "scale": 3.0}}
    (tmp_path / "params.json").write_text(json.dumps(theirs))
    (tmp_path / "consolidated.00.pth").write_text("weights")
    with pytest.raises(RefusalError, match="has lora_args"):
        checkpoints.adopt(tmp_path, SHAPE | {"quantization_args": {}}, working / "a.pth")
    with pytest.raises(RefusalError, match=r"tokenizer\.model is missing"):
        checkpoints.adopt(tmp_path, QLORA, working / "b.pth")
    (tmp_path / "tokenizer.model").touch()
    params, _, _ = checkpoints.adopt(tmp_path, QLORA, working / "c.pth")
    assert (params["lora_args"]["scale"], (working / "c.pth").read_text()) == (3.0, "weights")


def test_gated_weights_without_access_name_the_three_ways_on(lab, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    edit(lab / "models/llama3_2.yaml", {"\nweights: seeded": "\nweights: pretrained"})
    with pytest.raises(ProgramError, match=r"gated.*HF_TOKEN.*folder.*--weights seeded"):
        api.export("llama-qlora")
