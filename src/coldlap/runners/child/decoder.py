"""Greedy generation. ExecuTorch's Python runner stops at an end token, so it cannot serve."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from coldlap.runners.child.engine import Loaded
from coldlap.system.serving import RefusalError


class Decoder:
    def __init__(self, loaded: Loaded) -> None:
        inputs = loaded.layout.inputs
        integers = 0 < len(inputs) <= 2 and all(each.dtype in ("int32", "int64") for each in inputs)
        if not integers or len(inputs[0].shape) != 2:
            raise RefusalError(
                "This is no language model: it does not take tokens and a position. "
                "Leave the tokenizer out."
            )
        self._method = loaded.method
        self._dtype = getattr(torch, inputs[0].dtype)
        self.first_outputs: list[Any] = []
        self._has_cache = len(inputs) == 2
        self._every_position = self._has_cache and math.prod(inputs[1].shape) > 1
        self._chunk = inputs[0].shape[1]
        limit = loaded.constant("get_max_context_len") or loaded.constant("get_max_seq_len")
        self.context: int | None = limit if self._has_cache else self._chunk

    def logits_after(self, tokens: Sequence[int], start: int) -> Any:
        """The last position's logits, after feeding the tokens from `start` on."""
        for at in range(start if self._has_cache else 0, len(tokens), self._chunk):
            chunk = tokens[at : at + self._chunk]
            inputs = [torch.tensor([chunk], dtype=self._dtype)]
            if self._has_cache:
                inputs.append(torch.arange(at, at + (len(chunk) if self._every_position else 1)))
            outputs = self._method(inputs)
            self.first_outputs = self.first_outputs or outputs
        return outputs[0].reshape(-1, outputs[0].shape[-1])[-1]

    def generate(self, prompt: Sequence[int], count: int) -> Iterator[int]:
        if self.context and len(prompt) + count > self.context:
            raise RefusalError(
                f"{len(prompt)} prompt tokens and {count} new ones do not fit the model's context "
                f"of {self.context}. Lower prompt_tokens or new_tokens with --set."
            )
        tokens, start = list(prompt), 0
        for _ in range(count):
            # NumPy's argmax is vectorised and torch's is not, which shows on a small model.
            token = int(self.logits_after(tokens, start).float().numpy().argmax())
            start = len(tokens)
            tokens.append(token)
            yield token

    def continue_text(self, prompt: Sequence[int], tokenizer: Any) -> str:
        count = min(16, (self.context or 2048) - len(prompt))
        return str(tokenizer.decode(list(self.generate(prompt, count))))
