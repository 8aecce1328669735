"""coldlap's quality figures for SmolLM2, against a count with Transformers and ExecuTorch alone.

    python -m benchmarks.text_quality [TEXT]

Without a text it takes four pages of the manual. It uses the program cache of COLDLAP_HOME.
"""

import math
import sys
import tempfile
import time
from pathlib import Path

import torch
from executorch.extension.pybindings import portable_lib

# isort: split
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
from executorch.kernels import quantized  # noqa: F401
from transformers import AutoModelForCausalLM, AutoTokenizer

from coldlap import api

NAME, SIZE = "HuggingFaceTB/SmolLM2-135M-Instruct", 512
PAGES = ("judging", "pools", "changes", "deployments")


def count(program, text):
    """Returns the four figures, Transformers' own perplexity, and the time of one decode."""
    tokens = AutoTokenizer.from_pretrained(NAME)(text)["input_ids"]
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32).eval()
    portable_lib._unsafe_reset_threadpool(1)
    module, rows, own, decode_s = portable_lib._load_for_executorch(str(program)), [], [], []
    for start in range(0, len(tokens) - SIZE + 1, SIZE):
        chunk = torch.tensor([tokens[start : start + SIZE]])
        with torch.no_grad():
            done = model(chunk, labels=chunk.masked_fill(torch.arange(SIZE) <= SIZE // 2, -100))
        own.append(float(done.loss))
        for at in range(SIZE - 1):
            began = time.perf_counter()
            (logits,) = module.forward([chunk[:, at : at + 1].clone(), torch.tensor([at])])
            if at >= SIZE // 2:
                decode_s.append(time.perf_counter() - began)
                got, base = logits.flatten().log_softmax(0), done.logits[0, at].log_softmax(0)
                token, divergence = chunk[0, at + 1], base.exp() @ (base - got)
                row = (got.argmax() == base.argmax(), -got[token], -base[token], divergence)
                rows.append(list(map(float, row)))
    top1, loss, float_loss, divergence = torch.tensor(rows).mean(0).tolist()
    figures = [top1, math.exp(loss), math.exp(float_loss), divergence]
    return figures, math.exp(sum(own) / len(own)), sum(decode_s) / len(decode_s)


def scored(text):
    """Returns the program with its quality, and how long the scoring took."""
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        file.write(text + " " * (time.time_ns() % 97))  # So that no earlier scoring is reused.
        file.flush()
        began = time.perf_counter()
        (program,) = api.export(api.request("smollm2", data=file.name))
    return program, time.perf_counter() - began


def main(path=None):
    docs = Path(__file__).parents[1] / "docs"
    text = (
        Path(path).read_text() if path else "".join((docs / f"{p}.md").read_text() for p in PAGES)
    )
    api.export("smollm2")
    (program, long_s), (short, short_s) = scored(text), scored(text[: len(text) // 4])
    quality = program.quality
    figures, perplexity, decode_s = count(program.path, text)
    print(f"coldlap, on {quality.samples} chunks: {quality.describe()}")
    ours = [quality.value, *(each.value for each in quality.on_text.values())]
    for name, mine, theirs in zip(("top1", *quality.on_text), ours, figures, strict=True):
        print(f"{name}: {mine:.4f} against {theirs:.4f}")
    print(f"Transformers' own perplexity: {perplexity:.4f}")
    chunk_s = (long_s - short_s) / (quality.samples - short.quality.samples)
    print(f"A chunk takes {chunk_s:.2f} s, and one decode {decode_s * 1e3:.1f} ms.")
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32).eval()
    with torch.no_grad():
        began = time.perf_counter()
        for _ in range(3):
            model(torch.arange(SIZE)[None])
    float_s = (time.perf_counter() - began) / 3
    each_s = (chunk_s - float_s) / (SIZE // 2 - 1)
    print(f"Less {float_s:.2f} s of float, a scored token takes {each_s / decode_s:.2f} decodes.")


if __name__ == "__main__":
    main(*sys.argv[1:])
