"""Turns a folder of pretrained weights into what ExecuTorch's LLM export reads."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import torch

from coldlap.export.child.seeded import special_ids
from coldlap.system.serving import RefusalError

Adopted = tuple[dict[str, Any], int, list[int]]
"""The model's params, its start token and its end tokens."""

_META_NAMES = {
    "model.embed_tokens": "tok_embeddings",
    "model.norm": "norm",
    "lm_head": "output",
    "self_attn.q_proj": "attention.wq",
    "self_attn.k_proj": "attention.wk",
    "self_attn.v_proj": "attention.wv",
    "self_attn.o_proj": "attention.wo",
    "self_attn.q_norm": "attention.q_norm_fn",
    "self_attn.k_norm": "attention.k_norm_fn",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.down_proj": "feed_forward.w2",
    "mlp.up_proj": "feed_forward.w3",
}


def adopt(folder: Path, params: dict[str, Any], checkpoint: Path) -> Adopted:
    """Puts the checkpoint and the tokenizer in the working folder."""
    for place in (folder, folder / "original"):
        if (place / "consolidated.00.pth").exists():
            return _from_meta(place, params, checkpoint)
    if any(folder.glob("*.safetensors")) and "quantization_args" not in params:
        return _from_transformers(folder, params, checkpoint)
    raise RefusalError(
        f"{folder} has no consolidated.00.pth. Put it there with params.json and tokenizer.model; "
        "a config that is not pre-quantized also takes a Transformers folder."
    )


def _from_meta(folder: Path, params: dict[str, Any], checkpoint: Path) -> Adopted:
    theirs = json.loads(_required(folder / "params.json").read_bytes())
    _require_same(folder, params, theirs, {key: key for key in ("dim", "n_layers", "n_heads")})
    for section in {"quantization_args", "lora_args"}:
        if (section in params) != (section in theirs):
            raise RefusalError(
                f"The checkpoint in {folder} {'has' if section in theirs else 'lacks'} {section}, "
                "so it belongs to another config. Point the model at its own checkpoint."
            )
    checkpoint.symlink_to(folder / "consolidated.00.pth")
    shutil.copyfile(_required(folder / "tokenizer.model"), "tokenizer.model")
    # Meta's file also has keys that only its own code knows, in the sections above too.
    merged = params | {key: value for key, value in theirs.items() if key in params and value}
    return merged, *special_ids(merged["vocab_size"])


def _from_transformers(folder: Path, params: dict[str, Any], checkpoint: Path) -> Adopted:
    from safetensors.torch import load_file

    config = json.loads(_required(folder / "config.json").read_bytes())
    _require_same(folder, params, config, {"dim": "hidden_size", "n_layers": "num_hidden_layers"})
    shutil.copyfile(_required(folder / "tokenizer.json"), "tokenizer.json")
    state = {}
    for file in sorted(folder.glob("*.safetensors")):
        for key, tensor in load_file(file).items():
            layer, name = re.findall(r"^(?:model\.(layers\.\d+\.))?(.*)\.\w+$", key)[0]
            if name not in _META_NAMES or not key.endswith(".weight"):
                raise RefusalError(f"{file} has {key}, so it is of another architecture.")
            if name.endswith(("q_proj", "k_proj")) and not params.get("use_hf_rope"):
                tensor = _interleaved(tensor, params["n_heads" if "q_" in name else "n_kv_heads"])
            state[f"{layer}{_META_NAMES[name]}.weight"] = tensor
    state.setdefault("output.weight", state["tok_embeddings.weight"])
    torch.save(state, checkpoint)
    eos = config["eos_token_id"]
    return params, config["bos_token_id"], eos if isinstance(eos, list) else [eos]


def _interleaved(weight: Any, heads: int) -> Any:
    """Transformers rotates the two halves of each head; Meta rotates neighbouring rows."""
    return weight.view(heads, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def _require_same(
    folder: Path, ours: dict[str, Any], theirs: dict[str, Any], names: dict[str, str]
) -> None:
    for our_name, their_name in names.items():
        if theirs.get(their_name, ours[our_name]) != ours[our_name]:
            raise RefusalError(
                f"The weights in {folder} have {our_name} {theirs[their_name]}, and the model's "
                f"file says {ours[our_name]}. Correct source.language.shape."
            )


def _required(path: Path) -> Path:
    if not path.is_file():
        raise RefusalError(f"{path} is missing. Download it from the model's repository.")
    return path
