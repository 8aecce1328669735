"""Writes a checkpoint, and a tokenizer beside it, for ExecuTorch's LLM export."""

import base64
import itertools
import re
import shutil
import string
from pathlib import Path
from typing import Any

import torch

from coldlap.export.families import Config, Params, config_in, json_in, params_of
from coldlap.system.serving import RefusalError

Adopted = tuple[Params, int, list[int]]
"""The model's params, its start token and its end tokens."""

_SPECIAL_TOKENS = 256
_SIZES = ("dim", "hidden_dim", "n_layers", "n_heads", "n_kv_heads", "vocab_size")
_SECTIONS = ("quantization_args", "lora_args")
_OF_META = (*_SIZES, *_SECTIONS, "norm_eps", "rope_theta", "use_scaled_rope")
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


def adopt(folder: Path, params: Params, checkpoint: Path) -> Adopted:
    """Makes the two files from pretrained weights in Meta's or Transformers' format.

    `params` are those that the model's file and its config give. The checkpoint's own must agree.
    """
    for place in (folder, folder / "original"):
        if (place / "consolidated.00.pth").exists():
            return _from_meta(place, params, checkpoint)
    if any(folder.glob("*.safetensors")) and "quantization_args" not in params:
        return _from_transformers(folder, params, checkpoint)
    raise RefusalError(
        f"{folder} has no consolidated.00.pth. Put it there with params.json and tokenizer.model. "
        "A config that is not pre-quantized also takes a folder of .safetensors files."
    )


def shape_in(folder: Path) -> Params:
    """The params of a model, whose weights need not be there."""
    if not (folder / "params.json").exists():
        return params_of(config_in(folder))
    return {key: value for key, value in _meta_params(folder).items() if key not in _SECTIONS}


def write_seeded(params: Params, checkpoint: Path) -> tuple[int, list[int]]:
    """Writes the two files with seeded values, and gives the start and end tokens."""
    torch.save(_state(params), checkpoint)
    _write_tokenizer(
        params["vocab_size"] - _SPECIAL_TOKENS, checkpoint.with_name("tokenizer.model")
    )
    return _special_ids(params["vocab_size"])


def _meta_params(folder: Path) -> Params:
    from executorch.examples.models.llama.model_args import ModelArgs

    theirs = json_in(folder / "params.json")
    params = {key: theirs[key] for key in _OF_META if theirs.get(key)}
    if "multiple_of" in theirs:
        given = {key: theirs.get(key) for key in ("dim", "multiple_of", "ffn_dim_multiplier")}
        params.setdefault("hidden_dim", ModelArgs(**given).hidden_dim)
    # Meta's file leaves this factor out. Llama 3.2, whose models are the small ones, has its own.
    is_3_2 = theirs.get("use_scaled_rope") and theirs.get("dim", 0) < 4096
    return params | ({"rope_scale_factor": 32} if is_3_2 else {})


def _from_meta(folder: Path, params: Params, checkpoint: Path) -> Adopted:
    theirs = _meta_params(folder)
    _require_same(folder, params, theirs)
    for section in _SECTIONS:
        if (section in params) != (section in theirs):
            raise RefusalError(
                f"The checkpoint in {folder} {'has' if section in theirs else 'lacks'} {section}, "
                "so it belongs to another config. Point the model at its own checkpoint."
            )
    if (params := params | theirs).get("vocab_size", -1) < 0:
        raise RefusalError(
            f"{folder} is older than Llama 3. Use the model in Transformers' format."
        )
    checkpoint.symlink_to(folder / "consolidated.00.pth")
    shutil.copyfile(_required(folder / "tokenizer.model"), checkpoint.with_name("tokenizer.model"))
    return params, *_special_ids(params["vocab_size"])


def _from_transformers(folder: Path, ours: Params, checkpoint: Path) -> Adopted:
    from safetensors.torch import load_file

    params = params_of(config := config_in(folder))
    _require_same(folder, ours, params)
    shutil.copyfile(_required(folder / "tokenizer.json"), checkpoint.with_name("tokenizer.json"))
    theirs = {k: v for file in folder.glob("*.safetensors") for k, v in load_file(file).items()}
    state = _renamed(theirs, config, params)
    if config.get("tie_word_embeddings") is not False:
        state.setdefault("output.weight", state["tok_embeddings.weight"])
    torch.save(state, checkpoint)
    eos = config.get("eos_token_id") or 0
    eos = eos if isinstance(eos, list) else [eos]
    return params, eos[0] if config.get("bos_token_id") is None else config["bos_token_id"], eos


def _renamed(theirs: dict[str, Any], config: Config, params: Params) -> dict[str, Any]:
    """Transformers' tensors under the names that ExecuTorch gives them."""
    if config["model_type"] == "lfm2":
        from executorch.examples.models.lfm2.convert_weights import lfm_2_to_meta

        found = dict(lfm_2_to_meta(theirs))
        return {key.replace("lm_head", "output"): tensor for key, tensor in found.items()}
    if config["model_type"] == "qwen3_5":
        from executorch.examples.models.qwen3_5.convert_weights import qwen_3_5_to_meta

        return dict(qwen_3_5_to_meta(theirs))
    heads = {"q": params["n_heads"], "k": params["n_kv_heads"], "v": params["n_kv_heads"]}
    state = {}
    for key, whole in theirs.items():
        layer, name, kind = re.findall(r"^(?:model\.(layers\.\d+\.))?(.*?)\.?(\w+)$", key)[0]
        parts = {name: whole}
        if name == "self_attn.qkv_proj":  # Phi joins these matrices.
            rows = [count * len(whole) // sum(heads.values()) for count in heads.values()]
            names = [f"self_attn.{each}_proj" for each in heads]
            parts = dict(zip(names, whole.split(rows), strict=True))
        elif name == "mlp.gate_up_proj":
            parts = dict(zip(("mlp.gate_proj", "mlp.up_proj"), whole.chunk(2), strict=True))
        for name, tensor in parts.items() if kind != "inv_freq" else ():
            if name not in _META_NAMES:
                raise RefusalError(f"The weights have {key}, so they are of another family.")
            if name.endswith(("q_proj", "k_proj")) and not params.get("use_hf_rope"):
                tensor = _interleaved(tensor, heads["q" if "q_" in name else "k"])
            state[f"{layer}{_META_NAMES[name]}.{kind}"] = tensor
    return state


def _interleaved(weight: Any, heads: int) -> Any:
    """Transformers rotates the two halves of each head; Meta rotates neighbouring rows."""
    return weight.view(heads, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def _require_same(folder: Path, ours: Params, theirs: Params) -> None:
    for name in _SIZES:
        if name in ours and theirs.get(name, ours[name]) != ours[name]:
            raise RefusalError(
                f"The weights in {folder} have {name} {theirs[name]}, and the model's file says "
                f"{ours[name]}. Remove shape and architecture from it."
            )


def _required(path: Path) -> Path:
    if not path.is_file():
        raise RefusalError(f"{path} is missing. Download it from the model's repository.")
    return path


def _special_ids(vocab_size: int) -> tuple[int, list[int]]:
    """The start and end tokens of a Llama 3 tokenizer, whose special tokens come last."""
    first = vocab_size - _SPECIAL_TOKENS
    return first, [first + 9, first + 1]


def _state(params: Params) -> dict[str, Any]:
    """No two tensors are equal, since the exporter would store them once."""
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs

    with torch.device("meta"):
        model = construct_transformer(ModelArgs(**params, max_seq_len=1, max_context_len=1))
    shapes = {name: each.shape for name, each in model.named_parameters()}

    def place(name: str) -> tuple[int, ...]:
        layer = int(name.split(".")[1]) if name.startswith("layers.") else -1
        return layer, len(shapes[name]), name.count(".")

    group = params.get("quantization_args", {}).get("group_size")
    rank = params.get("lora_args", {}).get("rank")
    state: dict[str, Any] = {}
    torch.manual_seed(0)
    for key in sorted(shapes, key=place):
        name, shape = key.removesuffix(".weight"), shapes[key]
        if len(shape) != 2:
            state[key] = (("norm" in name) + 0.1 * torch.randn(shape)).bfloat16()
        elif not name.startswith("layers."):
            state |= _matrix(name, shape[0], shape[1], bits=8, group=group and shape[1])
        else:
            state |= _matrix(name, shape[0], shape[1], bits=4, group=group)
            if rank:
                state |= _matrix(f"{name}.adaptor.A", rank, shape[1])
                state |= _matrix(f"{name}.adaptor.B", shape[0], rank, gain=0.1)
    return state


def _matrix(
    name: str, rows: int, columns: int, bits: int = 16, group: int | None = None, gain: float = 1
) -> dict[str, Any]:
    spread = gain * columns**-0.5
    if not group:
        return {f"{name}.weight": (torch.randn(rows, columns) * spread).bfloat16()}
    limit = 2 ** (bits - 1)
    # Symmetric about 0, since weights that share a mean would drown the signal in it.
    weight = torch.randint(1 - limit, limit, (rows, columns), dtype=torch.int8)
    scales = (1 + torch.rand(rows, columns // group)) * spread / limit
    return {f"{name}.weight": weight, f"{name}.scales": scales.bfloat16().float()}


def _write_tokenizer(size: int, file: Path) -> None:
    """A tiktoken file: every byte, then ever longer words, each one a merge of two before it."""
    words = (
        " " + "".join(letters)
        for length in itertools.count(1)
        for letters in itertools.product(string.ascii_lowercase, repeat=length)
    )
    # A phone's runner is given its prompt as this one word, over and over.
    first = [" t", " th", " the"]
    merged = itertools.chain(first, (word for word in words if word not in first))
    tokens = itertools.chain((bytes([byte]) for byte in range(256)), map(str.encode, merged))
    lines = (f"{base64.b64encode(token).decode()} {rank}\n" for rank, token in enumerate(tokens))
    file.write_text("".join(itertools.islice(lines, size)))
