"""The ExecuTorch runtime of this Python environment. This package runs in child processes."""

import importlib
import os
import re
from collections.abc import Sequence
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
        """ExecuTorch raises only a code. What went wrong is in what it logged."""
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


def _log_size() -> int:
    return os.fstat(2).st_size


def _log_since(start: int) -> str:
    """coldlap gives each child a file as its standard error, so the child can read it back."""
    try:
        return os.pread(2, _log_size() - start, start).decode(errors="replace")
    except OSError:
        return ""
