"""What is measured about a program before any device is booked. The parent judges it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from coldlap.export.child.evaluation import DEAD
from coldlap.inputs.arrays import as_declared, candidates
from coldlap.runners.child.engine import PTE, Decoder, Loaded, MissingOperatorError
from coldlap.runners.child.values import to_torch
from coldlap.runners.layout import Method, backends_of, methods_of
from coldlap.runners.values import Value, encode
from coldlap.system.serving import Progress, RefusalError

_NO_EAGER = "output and delegated share: there is no eager model to compare with"


def check_given(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    """Checks a program that someone else exported, and finds inputs that it runs on."""
    words, backends, data = tokenizer(), backends_of(Path(PTE)), merged_weights(Path())
    unchecked = cannot_run(backends)
    check: dict[str, Any] = {"backends": backends}
    try:
        if not unchecked:
            loaded = Loaded(PTE, data=data)
            if words:
                prompt = tokens_of(words, "The capital of France is")
                check["text"] = Decoder(loaded).continue_text(prompt, words)
            for index, method in enumerate(() if words else methods_of(Path(PTE)).values()):
                if values := _inputs_that_run(method, data):
                    Path(f"tried-{index}.clv").write_bytes(encode(values))
            check["loads"] = True
    except MissingOperatorError:
        unchecked = ["load: it uses an operator that the host lacks"]
    return {"check": check | {"unchecked": [*unchecked, _NO_EAGER]}}


def cannot_run(backends: Iterable[str]) -> list[str]:
    # The wheel registers other backends too, but they need libraries or hardware of their own.
    foreign = sorted(set(backends) - {"XnnpackBackend"})
    return [f"load and output: the host cannot run {', '.join(foreign)}"] if foreign else []


def require_alive(outputs: Sequence[Any]) -> None:
    """Refuses outputs that prove nothing: any program agrees with zeros, and none with NaN."""
    floats = [each for each in outputs if torch.is_tensor(each) and each.is_floating_point()]
    if any(each.isnan().any() for each in floats):
        raise RefusalError("The eager model's output has NaN. Fix its weights or its inputs.")
    if floats and all((each.abs() < DEAD).all() for each in floats):
        raise RefusalError(
            f"All of the eager model's output is within {DEAD} of 0, so its program "
            "cannot be checked. Give it trained or larger weights."
        )


def delegated_share(edge: Any) -> float:
    from executorch.devtools.backend_debug import get_delegation_info

    info = get_delegation_info(edge.exported_program().graph_module)
    total = info.num_delegated_nodes + info.num_non_delegated_nodes
    return float(info.num_delegated_nodes / total) if total else 0.0


def float_share(edge: Any, quantizes: bool) -> float | None:
    """The share of its weights that are floats. None if none is quantized, or was meant to be."""
    from executorch.exir.lowered_backend_module import get_lowered_backend_modules

    outer = edge.exported_program()
    delegates = [each.original_module for each in get_lowered_backend_modules(outer.graph_module)]
    weights = {name: value for each in (outer, *delegates) for name, value in _weights_in(each)}
    total = sum(each.numel() for each in weights.values())
    floats = sum(each.numel() for each in weights.values() if each.is_floating_point())
    return floats / total if total and (quantizes or floats < total) else None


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


def tokens_of(words: Any, text: str) -> list[int]:
    """With the start token, if the model uses one. A `tokenizer.json` says so itself."""
    if hasattr(getattr(words, "model", None), "no_truncation"):
        words.model.no_truncation()
        words.model.no_padding()
    return list(words.encode(text, bos=True, eos=False))


def _weights_in(program: Any) -> Iterator[tuple[str, Any]]:
    """Its matrices, kernels and tables. Biases, scales, indices and state are no weights."""
    signature, nodes = program.graph_signature, program.graph.find_nodes(op="placeholder")
    state = set(signature.buffers_to_mutate.values())
    for node, spec in zip(nodes, signature.input_specs, strict=True):
        value = node.meta.get("val")
        if not spec.target or spec.target in state or not node.users or value.dim() < 2:
            continue
        # These operators take the values first, and then their scales and zero points.
        readers = [each for each in node.users if "quantize" in str(each.target)]
        if readers[0].args[0] is node if readers else value.is_floating_point():
            # The partitioner copies a weight that several delegates read.
            yield re.sub(r"(_copy_\d+)+$", "", spec.target).replace(".", "_"), value


def _inputs_that_run(method: Method, data: list[str]) -> list[Value] | None:
    """The first generated inputs that run. None if there is nothing to choose, or none runs."""
    for values in candidates(method.inputs):
        pairs = zip(values, method.inputs, strict=True)
        inputs = [to_torch(as_declared(value, slot), slot.dim_order) for value, slot in pairs]
        try:
            outputs = Loaded(PTE, method.name, data).method(inputs)
        except RuntimeError:
            continue
        if not any(each.isnan().any() for each in outputs if torch.is_tensor(each)):
            return values
    return None


def merged_weights(folder: Path) -> list[str]:
    """Merges the `.ptd` files into one, since ExecuTorch's Python runtime takes no more."""
    files = sorted(folder.glob("*.ptd"))
    if len(files) > 1:
        from executorch.exir._serialize._cord import Cord
        from executorch.exir._serialize.data_serializer import DataPayload
        from executorch.extension.flat_tensor.serialize.serialize import FlatTensorSerializer

        serializer, buffers, entries = FlatTensorSerializer(), list[Any](), dict[str, Any]()
        for file in files:
            payload = serializer.deserialize(Cord(file.read_bytes()))
            for key, entry in payload.named_data.items():
                entries.setdefault(key, replace(entry, buffer_index=len(buffers)))
                buffers.append(payload.buffers[entry.buffer_index])
            file.unlink()
        with files[0].open("wb") as merged:
            serializer.serialize(DataPayload(buffers, entries)).write_to_file(merged)
    return [str(file) for file in files[:1]]
