"""The families of language models that ExecuTorch exports, and their shape from their own config.

Child processes import this too.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from coldlap.system.serving import RefusalError

Config = dict[str, Any]
"""Transformers' `config.json`."""
Params = dict[str, Any]
"""The arguments of ExecuTorch's `ModelArgs`, most of which are keys of Meta's `params.json`."""

_BRING_A_PTE = (
    "Export it yourself, for example with optimum-executorch, and then measure the file with "
    "`coldlap run model.pte --tokenizer tokenizer.json`."
)
_SIZES = {
    "dim": "hidden_size",
    "hidden_dim": "intermediate_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "n_kv_heads": "num_key_value_heads",
    "vocab_size": "vocab_size",
    "head_dim": "head_dim",
}
_HF_ROPE = {"use_hf_rope": True}
_QK_NORM = _HF_ROPE | {"use_qk_norm": True, "qk_norm_before_rope": True}

ARCHITECTURES: dict[str, Params] = {
    "llama3_2": {"use_scaled_rope": True, "rope_scale_factor": 32},
    "smollm2": {},
    "qwen3": _QK_NORM,
}
"""What a model's file means by `architecture`, beside its `shape`."""


def _lfm2(config: Config) -> Params:
    hidden = config.get("block_ff_dim") or config["intermediate_size"]
    if config.get("block_auto_adjust_ff_dim", True):
        step = config.get("block_multiple_of", 256)
        hidden = int(config.get("block_ffn_dim_multiplier", 1) * int(2 * hidden / 3))
        hidden = -(-hidden // step) * step
    kinds = config.get("layer_types") or [
        "full_attention" if at in config["full_attn_idxs"] else "conv"
        for at in range(config["num_hidden_layers"])
    ]
    return _QK_NORM | {"hidden_dim": hidden, "layer_types": kinds}


def _qwen3_5(config: Config) -> Params:
    own = {
        key: value for key, value in config.items() if key.startswith(("linear_", "layer_types"))
    }
    return _QK_NORM | own | {"use_q_gate": True, "rms_norm_add_unit_offset": True}


_FAMILIES: dict[str, Callable[[Config], Params]] = {
    "llama": lambda _: {},
    "qwen2": lambda _: _HF_ROPE | {"attention_qkv_bias": True},
    "qwen3": lambda _: _QK_NORM,
    "qwen3_5": _qwen3_5,
    "phi3": lambda _: _HF_ROPE,
    "lfm2": _lfm2,
}
"""By Transformers' `model_type`. `llama` is also that of SmolLM2 and TinyLlama."""


def config_in(folder: Path) -> Config:
    """That of the text model, with its family as `model_type`. Any other family is refused."""
    config = json_in(folder / "config.json")
    family = str(config.get("model_type")).removesuffix("_text")
    if family not in _FAMILIES:
        raise RefusalError(
            f"{folder / 'config.json'} describes a model of the family {family}. ExecuTorch's "
            f"exporter supports only {', '.join(_FAMILIES)}. {_BRING_A_PTE}"
        )
    return config | (config.get("text_config") or {}) | {"model_type": family}


def params_of(config: Config) -> Params:
    try:
        params = {ours: config[theirs] for ours, theirs in _SIZES.items() if config.get(theirs)}
        params.setdefault("n_kv_heads", config["num_attention_heads"])
        params["norm_eps"] = config.get("rms_norm_eps") or config["norm_eps"]
        params |= _FAMILIES[config["model_type"]](config) | _rope(config)
    except KeyError as error:
        raise RefusalError(f"The model's config.json lacks {error}. Download it again.") from None
    is_windowed = config.get("use_sliding_window", True) and config.get("sliding_window")
    unsupported = {
        "quantized weights": config.get("quantization_config"),
        "biases": config.get("attention_bias") or config.get("mlp_bias") or config.get("conv_bias"),
        "a sliding window": is_windowed and is_windowed < config.get("max_position_embeddings", 0),
        f"the activation {config.get('hidden_act')}": config.get("hidden_act", "silu") != "silu",
    }
    for what in (what for what, has in unsupported.items() if has):
        raise RefusalError(f"The model has {what}, which the exporter lacks. {_BRING_A_PTE}")
    return params


def json_in(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except OSError:
        raise RefusalError(f"{file} is missing. Download it from the model's repository.") from None
    except (ValueError, TypeError) as error:
        raise RefusalError(f"{file} is not a JSON object: {error}. Download it again.") from None


def _rope(config: Config) -> Params:
    rope = config | (config.get("rope_scaling") or config.get("rope_parameters") or {})
    params = {"rope_theta": rope.get("rope_theta", 10_000)}
    if rope.get("partial_rotary_factor", 1) != 1:
        params["partial_rotary_factor"] = rope["partial_rotary_factor"]
    kind, trained = rope.get("rope_type") or rope.get("type"), "original_max_position_embeddings"
    if kind in (None, "default"):
        return params
    if kind == "llama3" and (rope["low_freq_factor"], rope[trained]) == (1, 8192):
        factors = {
            "rope_scale_factor": rope["factor"],
            "high_freq_factor": rope["high_freq_factor"],
        }
        return params | factors | {"use_scaled_rope": True}
    if kind == "longrope":
        names = ("short_factor", "long_factor", "attention_factor")
        params |= {f"rope_scaling_{name}": rope.get(name) for name in names}
        return params | {key: rope[key] for key in (trained, "max_position_embeddings")}
    raise RefusalError(f"The model has {kind} positions, which the exporter lacks. {_BRING_A_PTE}")
