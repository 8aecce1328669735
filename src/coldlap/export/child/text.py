"""Scores a language model's program on a text, by the definitions of llama.cpp's `perplexity`.

The text is tokenized once and cut into chunks that do not overlap. Each starts with an empty cache,
and only its second half is scored. Memory holds the logits of one chunk, however long the text is.
"""

import hashlib
import os
from array import array
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from coldlap.export.child import checks
from coldlap.export.child.language import float_model
from coldlap.runners.child.engine import PTE, Decoder, Loaded, native
from coldlap.system.serving import Progress, RefusalError

CHUNK = 512
"""llama.cpp's default. A program with a shorter context gets chunks of that length."""
_WORST_LOG = -100.0
"""Stands for the logarithm of a probability that is 0 or NaN."""


def score(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """Returns the fields of `Scores`. `order` also has `text`, the path of a file in UTF-8."""
    # ExecuTorch's threads spin while they wait, so they get only half of the machine.
    native._unsafe_reset_threadpool(min(max((os.cpu_count() or 1) // 2, 1), 8))
    tokenizer, data = checks.tokenizer(), checks.merged_weights(Path())
    start = checks.tokens_of(tokenizer, "")[:1]
    tokens = array("i", checks.tokens_of(tokenizer, Path(order["text"]).read_text("utf-8")))
    decoder = Decoder(Loaded(PTE, data=data))
    size = min(CHUNK, decoder.context or CHUNK)
    if not (count := len(tokens) // size):
        raise RefusalError(
            f"{order['evaluation']} has {len(tokens)} tokens, and one chunk takes {size}. Give a "
            f"longer text. {10 * size} tokens or more give a useful interval."
        )
    # A cache of keys and values is written anew from position 0. Other state needs a new load.
    keeps_state = not decoder.logits_after(tokens[:1], 0).equal(decoder.logits_after(tokens[:1], 0))
    expected, rows, fingerprints = float_model(order, size, progress), [], []
    for at in range(count):
        progress(f"scoring chunk {at + 1} of {count}")
        chunk = [*start, *tokens[at * size + len(start) : (at + 1) * size]]
        decoder = Decoder(Loaded(PTE, data=data)) if keeps_state else decoder
        rows.append(_figures_of(chunk, decoder, expected))
        fingerprints.append(hashlib.sha256(array("i", chunk)).hexdigest()[:16])
    found = {name: [row[name] for row in rows] for name in rows[0]}
    if order["weights"] == "seeded":  # Random weights have no perplexity that means anything.
        found = {name: each for name, each in found.items() if not name.endswith("log_losses")}
    metric = "top1" if expected else "accuracy"
    identity = f"{metric} {order['model']['base']} {''.join(fingerprints)}"
    about = {
        "metric": metric,
        "sha256": hashlib.sha256(identity.encode()).hexdigest(),
        "definition": "text",
        "names": [f"chunk {at + 1}" for at in range(count)],
        "fingerprints": fingerprints,
        "needs_reference": bool(expected),
    }
    return {"scores": found | about}


def _figures_of(
    chunk: Sequence[int], decoder: Decoder, expected: Callable[[Sequence[int]], Any] | None
) -> dict[str, float]:
    """The mean of each figure over the chunk's second half."""
    half = len(chunk) // 2
    wanted = expected(chunk)[half:] if expected else None
    sums: dict[str, float] = {}
    for at in range(half, len(chunk) - 1):
        got, token = _logs(decoder.logits_after(chunk[: at + 1], at * (at > half))), chunk[at + 1]
        figures = {"log_losses": -got[token], "scores": got.numpy().argmax() == token}
        if wanted is not None:
            if (own := _logs(wanted[at - half])).shape != got.shape:
                raise RefusalError(
                    f"The program has {len(got)} tokens, and its base has {len(own)}. Name the "
                    "model that it was made from as its base."
                )
            figures |= {
                "scores": got.numpy().argmax() == own.numpy().argmax(),
                "reference_scores": 1,
                "float_log_losses": -own[token],
                "divergences": own.exp() @ (own - got),
            }
        sums = {name: sums.get(name, 0) + float(value) for name, value in figures.items()}
    return {name: total / (len(chunk) - 1 - half) for name, total in sums.items()}


def _logs(logits: Any) -> Any:
    return torch.log_softmax(logits.float(), -1).nan_to_num_(_WORST_LOG, 0, _WORST_LOG)
