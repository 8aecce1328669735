"""Checks a program that someone else exported, and finds inputs that it runs on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from coldlap.export.child import checks
from coldlap.inputs.arrays import as_declared, candidates
from coldlap.runners.child.engine import PTE, Decoder, Loaded, MissingOperatorError
from coldlap.runners.child.values import to_torch
from coldlap.runners.layout import Method, backends_of, methods_of
from coldlap.runners.values import Value, encode
from coldlap.system.serving import Progress

_NO_EAGER = "output and delegated share: there is no eager model to compare with"


def export(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    tokenizer, backends, data = checks.tokenizer(), backends_of(Path(PTE)), _weights()
    check = {"backends": backends, "unchecked": [_NO_EAGER]}
    if unchecked := checks.cannot_run(backends):
        return check | {"unchecked": [*unchecked, _NO_EAGER]}
    try:
        loaded = Loaded(PTE, data=data)
        if tokenizer:
            prompt = tokenizer.encode("The capital of France is", bos=False, eos=False)
            return check | {"loads": True, "text": Decoder(loaded).continue_text(prompt, tokenizer)}
        for index, method in enumerate(methods_of(Path(PTE)).values()):
            if values := _inputs_that_run(method, data):
                Path(f"tried-{index}.clv").write_bytes(encode(values))
    except MissingOperatorError:
        return check | {"unchecked": ["load: it uses an operator that the host lacks", _NO_EAGER]}
    return check | {"loads": True}


def _inputs_that_run(method: Method, data: list[str]) -> list[Value] | None:
    """None if there is nothing to choose, or if no choice runs."""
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


def _weights() -> list[str]:
    """ExecuTorch's Python runtime takes one `.ptd`, so several become one."""
    files = sorted(Path().glob("*.ptd"))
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
