"""How closely a program agrees with its eager model, and its scores on the evaluation data."""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from coldlap.export.child.data import Sample, accepted_by, fingerprint, load_function, samples_of
from coldlap.export.child.eager import Eager
from coldlap.export.child.signature import Inputs, Signature
from coldlap.system.serving import RefusalError, in_brief

Outputs = list[Any]
Scorer = Callable[[Outputs, Outputs, Sample], float]
Run = Callable[[Inputs, str], Outputs]
"""Takes a sample's inputs, and where a user finds them."""
DEAD = 1e-6

_EXACT_DB = 200.0
_LOST_DB = 6.0
_FAR = 10
"""A part is at least this many times smaller than the rest of its output."""

_FEW_SLICES = 16
_NO_CHANCE_SLICES = 4
_ENOUGH_VALUES = 6


class Agreement:
    """Adds up the signal and the error of each output over samples, as a whole and in slices.

    An output may join values of very different sizes, as a detector joins boxes in pixels and
    scores from 0 to 1. One 8-bit scale then rounds the small part to nothing, and the whole
    output's SQNR does not show it.
    """

    def __init__(self) -> None:
        self._wholes: dict[int, Any] = {}
        self._slices: dict[tuple[int, int, int], Any] = {}
        """By output, axis and length: each slice's count, sum, signal and error."""

    def add(self, expected: Sequence[Any], got: Sequence[Any]) -> None:
        for output, wanted, error in _errors(expected, got):
            terms = (wanted != 0, wanted, wanted.square(), error.square())
            whole = torch.stack([each.sum() for each in terms[2:]])
            self._wholes[output] = self._wholes.get(output, 0) + whole
            is_float = torch.as_tensor(expected[output]).is_floating_point()
            for axis, length in enumerate(wanted.shape if is_float and wanted.numel() else ()):
                if length > 1:
                    others = [each for each in range(wanted.dim()) if each != axis]
                    sums = torch.stack([each.sum(others) if others else each for each in terms])
                    key = (output, axis, length)
                    self._slices[key] = self._slices.get(key, 0) + sums

    def sqnr_db(self) -> float:
        """All samples' signal over all their error, for the output that agrees least."""
        return min((_db(*each) for each in self._wholes.values()), default=_EXACT_DB)

    def weakest_part(self) -> dict[str, Any] | None:
        """The fields of the `Part` that agrees least, if any output has a small part."""
        found: list[dict[str, Any]] = [
            {"output": output, "axis": axis, "spans": _spans(part[0]), "sqnr_db": round(part[1], 1)}
            for (output, axis, _), sums in self._slices.items()
            if (part := _small_part(sums))
        ]
        return min(found, key=lambda part: part["sqnr_db"], default=None)


def sqnr_db(expected: Sequence[Any], got: Sequence[Any]) -> float:
    """One sample's signal over its error, for the output that agrees least."""
    pairs = _errors(expected, got)
    return min((_db(a.square().sum(), b.square().sum()) for _, a, b in pairs), default=_EXACT_DB)


def evaluate(
    order: dict[str, Any],
    signature: Signature,
    run: Run,
    reference: Run | None,
    agreed: Agreement | None = None,
) -> dict[str, Any] | None:
    """Returns the fields of `Scores`, or None if the metric needs a reference and there is none.

    The reference is the eager model, or another program. Both outputs are added to `agreed`.
    """
    rows, metric = [], None
    for sample in samples_of(order, "evaluation", signature):
        got, expected = run(sample.inputs, sample.origin), []
        if reference:
            expected = reference(sample.inputs, sample.origin)
            # A program that changes its buffers returns them before the model's own outputs.
            got = got[-len(expected) :]
        accuracy = _accuracy(got, sample.label)
        metric = metric or _metric(order, has_classes=accuracy is not None)
        if metric.needs_reference and not reference:
            return None
        if agreed:
            agreed.add(expected, got)
        floats = metric.score(expected, expected, sample) if reference else None
        identity = fingerprint((sample.inputs, sample.label))
        rows.append((sample.name, identity, metric.score(expected, got, sample), floats, accuracy))
    assert metric
    names, fingerprints, scores, references, accuracies = zip(*rows, strict=True)
    return {
        "metric": metric.name,
        "sha256": hashlib.sha256(metric.definition + "".join(fingerprints).encode()).hexdigest(),
        "definition": hashlib.sha256(metric.definition).hexdigest(),
        "names": names,
        "fingerprints": [each[:16] for each in fingerprints],
        "scores": scores,
        "reference_scores": references if reference else None,
        "needs_reference": metric.needs_reference,
        "accuracies": None if None in accuracies else accuracies,
    }


def evaluate_export(
    order: dict[str, Any], eager: Eager, method: Any, agreed: Agreement | None = None
) -> dict[str, Any]:
    """Scores a program against the eager model that it came from."""
    calibration, run, seen = set(map(fingerprint, eager.calibration)), running(method), []

    def counting(inputs: Inputs, origin: str) -> Outputs:
        seen.append(fingerprint(inputs) in calibration)
        return run(inputs, origin)

    found = evaluate(order, eager.signature, counting, eager.outputs_for, agreed)
    return {**(found or {}), "overlap": sum(seen)}


def outputs_of(eager: Eager, method: Any, inputs: Inputs) -> tuple[Outputs, Outputs]:
    """The eager model's outputs, and the program's."""
    expected = eager.outputs_for(inputs)
    return expected, running(method)(inputs, "inputs")[-len(expected) :]


def running(method: Callable[[list[Any]], Outputs]) -> Run:
    def run(inputs: Inputs, origin: str) -> Outputs:
        try:
            return method(tree_leaves(inputs))
        except RuntimeError as error:
            shapes = [list(each.shape) for each in tree_leaves(inputs) if torch.is_tensor(each)]
            raise RefusalError(
                f"The program failed on {origin} of shape {shapes}: {in_brief(error)} "
                "Sizes that vary must be under dynamic in the model's file, and the config must "
                "keep them dynamic."
            ) from error

    return run


class _Metric(NamedTuple):
    name: str
    definition: bytes
    score: Scorer
    needs_reference: bool


def _metric(order: dict[str, Any], *, has_classes: bool) -> _Metric:
    quality = order["model"]["quality"]
    if isinstance(quality, dict):
        name, file = quality["name"], quality["file"]
        return _Metric(name, name.encode() + Path(file).read_bytes(), *_own_scorer(file, name))
    if quality == "accuracy" or (has_classes and order.get("prefers_accuracy")):
        return _Metric("accuracy", b"accuracy", _required_accuracy, needs_reference=False)
    function = {"top1": _top1, "cosine": _cosine, "sqnr": sqnr_db}[quality]
    return _Metric(quality, quality.encode(), lambda a, b, _: function(a, b), needs_reference=True)


def _accuracy(got: Outputs, label: Any) -> float | None:
    """The share of the first output's rows whose top class is the label. None for other labels."""
    try:
        labels, output = torch.as_tensor(label).double().flatten(), got[0]
        classes = output.shape[-1]
    except (TypeError, ValueError, RuntimeError, AttributeError, IndexError):
        return None
    known = labels >= 0  # A negative label is PyTorch's way to leave a row out.
    are_classes = (labels == labels.round()).all() and (labels < classes).all() and known.any()
    if classes < 2 or not are_classes or labels.numel() * classes != output.numel():
        return None
    is_right = (output.argmax(-1).flatten() == labels) & ~output.isnan().any(-1).flatten()
    return float(is_right[known].double().mean())


def _required_accuracy(_: Outputs, got: Outputs, sample: Sample) -> float:
    if (accuracy := _accuracy(got, sample.label)) is None:
        raise RefusalError(
            f"{sample.origin} has no class label, which accuracy needs. Under `label`, give the "
            "index of a class for each row of the model's first output."
        )
    return accuracy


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
    """The cosine similarity of the output that agrees least, which is 0 if it has NaN."""
    pairs = [
        [torch.as_tensor(each).double().flatten() for each in pair]
        for pair in zip(expected, got, strict=True)
        if pair[0] is not None
    ]
    return min(
        1.0 if a.equal(b) else float(torch.cosine_similarity(a, b, dim=0, eps=0).nan_to_num(0))
        for a, b in pairs
    )


def _own_scorer(file: str, name: str) -> tuple[Scorer, bool]:
    """The user's function, and whether it needs the outputs of a reference."""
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

    return score, "expected" in (each.name for each in arguments)


def _errors(expected: Sequence[Any], got: Sequence[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Each output's index, its finite eager values, and the program's error in each."""
    for index, pair in enumerate(zip(expected, got, strict=True)):
        if pair[0] is not None:
            wanted, found = (torch.as_tensor(each).double() for each in pair)
            found = found.reshape(wanted.shape)
            yield index, wanted.nan_to_num(0, 0, 0), torch.where(wanted == found, 0, wanted - found)


def _db(signal: Any, error: Any) -> float:
    if not math.isfinite(error):
        return -_EXACT_DB
    return min(10 * math.log10(signal / error), _EXACT_DB) if error and signal else _EXACT_DB


def _small_part(sums: Any) -> tuple[list[int], float] | None:
    """The slices of one axis that are far smaller than the others, and their SQNR."""
    # Only values other than 0 count, since a channel that a ReLU seldom lets through is not small.
    sizes = (sums[2] / sums[0].clamp(min=1)).sqrt()
    order = sizes.argsort()
    order = order[sizes[order] > DEAD]
    if len(order) < 2:
        return None
    sizes, (count, total, signal, error) = sizes[order], sums[:, order]
    varying = signal - total.square() / count
    varying[varying < 1e-10 * signal] = 0  # This much is left by rounding in a constant slice.

    # Entry i of each tensor below is about the part that the i + 1 smallest slices make.
    each = torch.stack([varying, count - 1, signal, error])
    part, rest = each.cumsum(1)[:, :-1], each.flip(1).cumsum(1).flip(1)[:, 1:]
    spread, rests_spread = ((side[0] / side[1].clamp(min=1)).sqrt() for side in (part, rest))
    has_gap = sizes[:-1] * _FAR <= sizes[1:]
    # Among many slices, such as a classifier's scores, some are always far below the largest.
    is_small = has_gap if len(order) > _FEW_SLICES else sizes[:-1] * _FAR <= sizes[-1]
    # A slice that lies near 0 by chance varies as much as the others do, and is seldom one of many.
    varies_less = (spread * _FAR < rests_spread) & (part[1] >= _ENOUGH_VALUES)
    are_many = has_gap & (torch.arange(1, len(order)) >= _NO_CHANCE_SLICES)
    # What should be 0 may come out as float32's rounding of the rest, in the eager model too.
    is_real = sizes[:-1] > DEAD * rests_spread
    ends = (is_small & is_real & (varies_less | are_many)).nonzero().flatten().tolist()
    if not (scores := {end: _db(part[2, end], part[3, end]) for end in ends}):
        return None
    lost = [end for end, score in scores.items() if score < _LOST_DB]
    end = max(lost) if lost else min(scores, key=scores.__getitem__)
    return sorted(order[: end + 1].tolist()), scores[end]


def _spans(indices: list[int]) -> list[tuple[int, int]]:
    """The first and last index of each run."""
    known = set(indices)
    firsts, lasts = ([at for at in indices if at + step not in known] for step in (-1, 1))
    return list(zip(firsts, lasts, strict=True))
