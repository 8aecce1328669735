"""Scores a program against its eager model, on each sample of the evaluation data."""

import hashlib
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from coldlap.export.child import agreement
from coldlap.export.child.code import accepted_by, load_function
from coldlap.export.child.data import Sample, fingerprint, samples_of
from coldlap.export.child.eager import Eager
from coldlap.export.child.signature import Inputs
from coldlap.system.serving import RefusalError, in_brief

Outputs = list[Any]
Scorer = Callable[[Outputs, Outputs, Sample], float]


def evaluate(
    order: dict[str, Any], eager: Eager, method: Any, agreed: agreement.Agreement
) -> dict[str, Any]:
    """Also adds each sample's outputs to `agreed`."""
    metric, definition, score = _metric(order["model"]["quality"])
    calibration = set(map(fingerprint, eager.calibration))
    identity, scores, overlap = hashlib.sha256(definition), [], 0
    for sample in samples_of(order, "evaluation", eager.signature):
        overlap += fingerprint(sample.inputs) in calibration
        identity.update(fingerprint((sample.inputs, sample.label)).encode())
        expected, got = outputs_of(eager, method, sample.inputs, sample.origin)
        agreed.add(expected, got)
        scores.append(score(expected, got, sample))
    return {"metric": metric, "scores": scores, "overlap": overlap, "sha256": identity.hexdigest()}


def outputs_of(
    eager: Eager, method: Any, inputs: Inputs, origin: str = "inputs"
) -> tuple[Outputs, Outputs]:
    """The eager model's outputs, and the program's."""
    expected = eager.outputs_for(inputs, origin)
    try:
        got = method(tree_leaves(inputs))
    except RuntimeError as error:
        shapes = [list(each.shape) for each in tree_leaves(inputs) if torch.is_tensor(each)]
        raise RefusalError(
            f"The program failed on {origin} of shape {shapes}: {in_brief(error)} "
            "Sizes that vary must be under dynamic in the model's file, and the config must keep "
            "them dynamic."
        ) from error
    # A program that changes its buffers returns them before the model's own outputs.
    return expected, got[-len(expected) :]


def _metric(quality: str | dict[str, str]) -> tuple[str, bytes, Scorer]:
    """Its name, what defines it, and its function."""
    if isinstance(quality, dict):
        code = quality["name"].encode() + Path(quality["file"]).read_bytes()
        return quality["name"], code, _own_scorer(quality["file"], quality["name"])
    function = {"top1": _top1, "cosine": _cosine, "sqnr": agreement.sqnr_db}[quality]
    return quality, quality.encode(), lambda expected, got, _: function(expected, got)


def _top1(expected: Outputs, got: Outputs) -> float:
    """The share of the first output's rows whose largest entry is in the same place."""
    if not torch.is_tensor(expected[0]) or expected[0].shape[-1:].numel() < 2:
        raise RefusalError(
            "top1 needs a score for each class in the last dimension of the model's first output. "
            "Set quality to cosine, sqnr or a function."
        )
    agrees = (expected[0].argmax(-1) == got[0].argmax(-1)) & ~got[0].isnan().any(-1)
    return float(agrees.double().mean())


def _cosine(expected: Outputs, got: Outputs) -> float:
    """For the output that agrees least. An output with NaN agrees not at all."""
    pairs = [
        [torch.as_tensor(each).double().flatten() for each in pair]
        for pair in zip(expected, got, strict=True)
        if pair[0] is not None
    ]
    return min(
        1.0 if a.equal(b) else float(torch.cosine_similarity(a, b, dim=0, eps=0).nan_to_num(0))
        for a, b in pairs
    )


def _own_scorer(file: str, name: str) -> Scorer:
    function = load_function(file, name, "quality")
    arguments = list(inspect.signature(function).parameters.values())[1:]
    required = {each.name for each in arguments if each.default is each.empty}
    if unknown := required - {"expected", "label", "inputs"}:
        raise RefusalError(
            f"{name} in {file} takes {min(unknown)!r}. Its first argument is the program's output. "
            "Name the others expected, label or inputs."
        )

    def score(expected: Outputs, got: Outputs, sample: Sample) -> float:
        if "label" in required and sample.label is None:
            raise RefusalError(f"{sample.origin} has no label, which {name} takes. Add one.")
        output, wanted = (each[0] if len(each) == 1 else tuple(each) for each in (got, expected))
        offered = {"expected": wanted, "label": sample.label, "inputs": sample.inputs}
        value = function(output, **accepted_by(function, offered))
        try:
            if math.isfinite(number := float(value)):
                return number
        except (TypeError, ValueError, RuntimeError):
            pass
        raise RefusalError(
            f"{sample.origin}: {name} in {file} returned {str(value)[:80]}. "
            "Return one finite number for each sample."
        )

    return score
