"""A language model's checkpoint and tokenizer, with the real layout and seeded values."""

import base64
import itertools
import string
from pathlib import Path
from typing import Any

import torch

_SPECIAL_TOKENS = 256


def special_ids(vocab_size: int) -> tuple[int, list[int]]:
    """The start and end tokens of a Llama 3 tokenizer, whose special tokens come last."""
    first = vocab_size - _SPECIAL_TOKENS
    return first, [first + 9, first + 1]


def write(params: dict[str, Any], checkpoint: Path) -> tuple[int, list[int]]:
    torch.manual_seed(0)
    torch.save(_state(params), checkpoint)
    _write_tokenizer(params["vocab_size"] - _SPECIAL_TOKENS)
    return special_ids(params["vocab_size"])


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
