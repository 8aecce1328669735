"""What is measured about a program before any device is booked. The parent judges it."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch

from coldlap.system.serving import RefusalError

_DEAD = 1e-6
_EXACT_DB = 200.0


def cannot_run(backends: Iterable[str]) -> list[str]:
    # The wheel registers other backends too, but they need libraries or hardware of their own.
    foreign = sorted(set(backends) - {"XnnpackBackend"})
    return [f"load and output: the host cannot run {', '.join(foreign)}"] if foreign else []


def require_alive(outputs: Sequence[Any]) -> None:
    """Any program would agree with an output of zeros, and none with NaN."""
    floats = [each for each in outputs if torch.is_tensor(each) and each.is_floating_point()]
    if any(each.isnan().any() for each in floats):
        raise RefusalError("The eager model's output has NaN. Fix its weights or its inputs.")
    if floats and all((each.abs() < _DEAD).all() for each in floats):
        raise RefusalError(
            f"All of the eager model's output is within {_DEAD} of 0, so its program "
            "cannot be checked. Give it trained or larger weights."
        )


def sqnr_db(expected: Sequence[Any], got: Sequence[Any]) -> float:
    """The signal over the error, for the output that agrees least."""
    worst = _EXACT_DB
    # A program that changes its buffers returns them before the model's own outputs.
    for wanted, found in zip(expected, got[-len(expected) :], strict=True):
        if wanted is not None:
            wanted, found = (torch.as_tensor(each).double().flatten() for each in (wanted, found))
            error = torch.where(wanted == found, 0, wanted - found).square().sum().item()
            signal = wanted[wanted.isfinite()].square().sum().item()
            if not math.isfinite(error):
                return -_EXACT_DB
            if error and signal:
                worst = min(worst, 10 * math.log10(signal / error))
    return worst


def delegated_share(edge: Any) -> float:
    from executorch.devtools.backend_debug import get_delegation_info

    info = get_delegation_info(edge.exported_program().graph_module)
    total = info.num_delegated_nodes + info.num_non_delegated_nodes
    return float(info.num_delegated_nodes / total) if total else 0.0


def tokenizer() -> Any:
    """The program's tokenizer, or None if it has none."""
    if not (path := next(Path().glob("tokenizer*"), None)):
        return None
    from pytorch_tokenizers import get_tokenizer

    try:
        return get_tokenizer(str(path))
    except Exception as error:
        raise RefusalError(
            f"The tokenizer cannot be read ({error}). "
            "Give the model's tokenizer.json, or its tiktoken or SentencePiece tokenizer.model."
        ) from None
