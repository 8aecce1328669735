"""Puts a checkpoint and a tokenizer in the working folder, for ExecuTorch's LLM export."""

import base64
import itertools
import json
import re
import shutil
import string
from pathlib import Path
from typing import Any

import torch

from coldlap.system.serving import RefusalError

Adopted = tuple[dict[str, Any], int, list[int]]
"""The model's params, its start token and its end tokens."""

_SPECIAL_TOKENS = 256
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
    """Makes the two files from pretrained weights in Meta's or Transformers' format."""
    for place in (folder, folder / "original"):
        if (place / "consolidated.00.pth").exists():
            return _from_meta(place, params, checkpoint)
    if any(folder.glob("*.safetensors")) and "quantization_args" not in params:
        return _from_transformers(folder, params, checkpoint)
    raise RefusalError(
        f"{folder} has no consolidated.00.pth. Put it there with params.json and tokenizer.model; "
        "a config that is not pre-quantized also takes a Transformers folder."
    )


def write_seeded(params: dict[str, Any], checkpoint: Path) -> tuple[int, list[int]]:
    """Writes the two files with seeded values, and gives the start and end tokens."""
    torch.manual_seed(0)
    torch.save(_state(params), checkpoint)
    _write_tokenizer(params["vocab_size"] - _SPECIAL_TOKENS)
    return _special_ids(params["vocab_size"])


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
    return merged, *_special_ids(merged["vocab_size"])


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


def _special_ids(vocab_size: int) -> tuple[int, list[int]]:
    """The start and end tokens of a Llama 3 tokenizer, whose special tokens come last."""
    first = vocab_size - _SPECIAL_TOKENS
    return first, [first + 9, first + 1]


def _state(params: dict[str, Any]) -> dict[str, Any]:
    dim, hidden = params["dim"], params["hidden_dim"]
    head = params.get("head_dim", dim // params["n_heads"])
    queries, keys = head * params["n_heads"], head * params["n_kv_heads"]
    linears = {
        "attention.wq": (queries, dim),
        "attention.wk": (keys, dim),
        "attention.wv": (keys, dim),
        "attention.wo": (dim, queries),
        "feed_forward.w1": (hidden, dim),
        "feed_forward.w2": (dim, hidden),
        "feed_forward.w3": (hidden, dim),
    }
    norms = {"attention_norm": dim, "ffn_norm": dim}
    if params.get("use_qk_norm"):
        norms |= {"attention.q_norm_fn": head, "attention.k_norm_fn": head}
    group = params.get("quantization_args", {}).get("group_size")
    rank = params.get("lora_args", {}).get("rank")

    state = _norm("norm", dim)
    for name in ("tok_embeddings", "output"):
        state |= _matrix(name, params["vocab_size"], dim, bits=8, group=group and dim)
    for layer in range(params["n_layers"]):
        for name, size in norms.items():
            state |= _norm(f"layers.{layer}.{name}", size)
        for name, (rows, columns) in linears.items():
            prefix = f"layers.{layer}.{name}"
            state |= _matrix(prefix, rows, columns, bits=4, group=group)
            if rank:
                state |= _matrix(f"{prefix}.adaptor.A", rank, columns)
                state |= _matrix(f"{prefix}.adaptor.B", rows, rank, gain=0.1)
    return state


def _norm(name: str, size: int) -> dict[str, Any]:
    # No two tensors are equal, here or below: the exporter would store them once.
    return {f"{name}.weight": (1 + 0.1 * torch.randn(size)).bfloat16()}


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


def _write_tokenizer(size: int) -> None:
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
    Path("tokenizer.model").write_text("".join(itertools.islice(lines, size)))
