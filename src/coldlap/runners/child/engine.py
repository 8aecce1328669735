"""The ExecuTorch runtime of this Python environment. This package runs in child processes."""

import importlib
from pathlib import Path
from typing import Any

import executorch
import torch

from coldlap.runners.layout import methods_of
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

# By ExecuTorch's ScalarType.
_DTYPES = {
    0: torch.uint8,
    1: torch.int8,
    2: torch.int16,
    3: torch.int32,
    4: torch.int64,
    5: torch.float16,
    6: torch.float32,
    7: torch.float64,
    11: torch.bool,
    15: torch.bfloat16,
}


class MissingOperatorError(RefusalError):
    pass


class Loaded:
    """A program, with its main method ready to run."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self._program = native._load_program(
                path, program_verification=native.Verification.InternalConsistency
            )
            self._names = [
                self._program.get_method_name(i) for i in range(self._program.num_methods())
            ]
            self.name = "forward" if "forward" in self._names else self._names[0]
            self.method = self._program.load_method(self.name)
        except RuntimeError as error:
            raise _refusal(str(error)) from None
        self.meta = self._program.method_meta(self.name)

    def constant(self, name: str) -> Any:
        """What a language model says of itself, such as `get_max_context_len`, or None."""
        return self._program.load_method(name)([])[0] if name in self._names else None

    def ones(self, index: int) -> Any:
        """An input of the size and type that the program asks for, as the stock runner fills it."""
        try:
            info = self.meta.input_tensor_meta(index)
        except (IndexError, RuntimeError):
            if (value := methods_of(Path(self.path))[self.name].inputs[index].number) is not None:
                return value
            raise RefusalError(
                f"Input {index} is neither a tensor nor a number. Export the model without it."
            ) from None
        return torch.ones(info.sizes(), dtype=_DTYPES[info.dtype()])


def _refusal(message: str) -> RefusalError:
    code = message.rpartition("0x")[2].strip(": .")
    if code == "14":
        return MissingOperatorError(
            "The program uses an operator that this runtime lacks. Use a runtime that has it."
        )
    if code == "20":
        return RefusalError(
            "The program needs a backend that this runtime lacks. Run it on a pool that has it."
        )
    return RefusalError(
        f"The program does not load ({message}). It is damaged or truncated, or this runtime is "
        "too old for it or lacks its backend. Export it again."
    )
