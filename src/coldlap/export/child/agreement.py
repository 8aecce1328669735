"""How closely a program's outputs agree with the eager model's, as wholes and in their parts.

An output may join values of very different sizes, as a detector joins boxes in pixels and scores
from 0 to 1. One 8-bit scale then rounds the small part to nothing, and the whole output's SQNR
does not show it.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

DEAD = 1e-6
_EXACT_DB = 200.0
_LOST_DB = 6.0
_FAR = 10
"""A part is at least this many times smaller than the rest of its output."""
_FEW_SLICES = 16
_NO_CHANCE_SLICES = 4
_ENOUGH_VALUES = 6


class Agreement:
    """Adds up the signal and the error of each output over samples."""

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
