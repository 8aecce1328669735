"""Loads and runs a program on the ExecuTorch of this Python environment."""

import importlib
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import executorch
import torch

from coldlap.runners.layout import Method, methods_of
from coldlap.system.serving import RefusalError

try:
    # Importing the native module alone skips the exporter, and half of the import's time.
    native = importlib.import_module("executorch.extension.pybindings._C")
except ImportError:
    native = importlib.import_module("executorch.extension.pybindings.portable_lib")

for _root in executorch.__path__:
    for _kernels in ("kernels/quantized", "extension/llm/custom_ops"):
        for _library in Path(_root, _kernels).glob("*_ops_aot_lib.*"):
            torch.ops.load_library(_library)

PTE = "model.pte"

_LOGGED = re.compile(r"^(?:\[\w+\.\w+:\d+\]|[EF] [\d:.]+ executorch:\S+\]) (.+)", re.MULTILINE)
_CHATTER = re.compile(r"threadpool|^Reading file|^Failed to open midr|^arg \d+ with type|^dim_")
_CONDITION = re.compile(r"^Check failed \(.*?\): (?=\S)")
_MOST_LINES = 4


class MissingOperatorError(RefusalError):
    """The runtime lacks a kernel or a back end."""


class Loaded:
    """A program, with one method ready to run: the one named, else `forward`, else the first."""

    def __init__(
        self, path: str, name: str | None = None, data: Sequence[str] = (), *, traced: bool = False
    ) -> None:
        if len(data) > 1:
            raise RefusalError("ExecuTorch's Python runtime takes one .ptd file. Merge them.")
        self.path, self.name = path, name or "forward"
        self._log_at = _log_size()
        options = {"data_path": data[0]} if data else {}
        try:
            self.program = native._load_program(
                path,
                enable_etdump=traced,
                program_verification=native.Verification.InternalConsistency,
                **options,
            )
            self._names = list(map(self.program.get_method_name, range(self.program.num_methods())))
            if not name and self.name not in self._names:
                self.name = self._names[0]
            self.method = self.program.load_method(self.name)
        except RuntimeError as error:
            raise self._refusal(error) from None

    @cached_property
    def layout(self) -> Method:
        return methods_of(Path(self.path))[self.name]

    def constant(self, name: str) -> Any:
        """What a language model says of itself, such as `get_max_context_len`, or None."""
        return self.program.load_method(name)([])[0] if name in self._names else None

    def cause(self, error: Exception) -> str:
        """Returns what ExecuTorch logged about an error, since it raises only a code."""
        lines = (each.strip(" .") for each in _LOGGED.findall(_log_since(self._log_at)))
        plain = (_CONDITION.sub("", line) for line in lines if not _CHATTER.search(line))
        told = list(dict.fromkeys(plain))
        # A failed check with no words of its own only echoes the one before, if there is one.
        told[1:] = [line for line in told[1:] if not line.endswith("):")]
        return "; ".join(told[:_MOST_LINES]) or " ".join(str(error).split()).rstrip(".")

    def _refusal(self, error: RuntimeError) -> RefusalError:
        with suppress(ValueError, KeyError):
            for kind, needed, present in (
                ("back end", self.layout.backends, native._get_registered_backend_names()),
                ("kernel", self.layout.operators, native._get_operator_names()),
            ):
                if missing := sorted(set(needed) - set(present)):
                    return MissingOperatorError(
                        f"This runtime lacks the {kind}{'s' * (len(missing) > 1)} "
                        f"{', '.join(missing)}. Use a runtime that has what the program needs."
                    )
        return RefusalError(
            f"The method {self.name} does not load: {self.cause(error)}. The program may be "
            "damaged, or too new for this runtime. Export it again."
        )


class Decoder:
    """Greedy generation. ExecuTorch's own runner cannot serve, as it stops at an end token."""

    def __init__(self, loaded: Loaded) -> None:
        inputs = loaded.layout.inputs
        integers = 0 < len(inputs) <= 2 and all(each.dtype in ("int32", "int64") for each in inputs)
        if not integers or len(inputs[0].shape) != 2:
            raise RefusalError(
                "This is not a language model: it does not take tokens and a position. "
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

    def generate(self, prompt: Sequence[int], count: int, start: int = 0) -> Iterator[int]:
        """The cache holds the prompt's tokens before `start` already."""
        if self.context and len(prompt) + count > self.context:
            raise RefusalError(
                f"{len(prompt)} prompt tokens and {count} new ones do not fit the model's context "
                f"of {self.context}. Lower prompt_tokens or new_tokens with --set."
            )
        tokens = list(prompt)
        for _ in range(count):
            # NumPy's argmax is vectorised and torch's is not, which shows on a small model.
            token = int(self.logits_after(tokens, start).float().numpy().argmax())
            start = len(tokens)
            tokens.append(token)
            yield token

    def continue_text(self, prompt: Sequence[int], tokenizer: Any) -> str:
        count = min(16, (self.context or 2048) - len(prompt))
        return str(tokenizer.decode(list(self.generate(prompt, count))))


def _log_size() -> int:
    return os.fstat(2).st_size


def _log_since(start: int) -> str:
    """Reads back this process's standard error, which coldlap makes a file."""
    try:
        return os.pread(2, _log_size() - start, start).decode(errors="replace")
    except OSError:
        return ""
