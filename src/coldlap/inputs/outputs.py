"""Holds a lap's outputs against those that were expected."""

import math
from collections.abc import Sequence

import numpy as np

from coldlap.core.errors import ProgramError
from coldlap.core.inputs import Expected, OutputCheck, shape_text
from coldlap.core.words import counted
from coldlap.inputs.arrays import Array, numbers_of
from coldlap.runners.values import Tensor, Value, decode

EQUAL_DB = 200.0
"""The figure for equal outputs, whose ratio is infinite. JSON has no infinity."""

_WAY_ON = (
    "Check the runtime on this device, since the latency of a wrong answer means nothing. "
    "If this is expected, set min_device_sqnr_db in the model's file."
)


def check_outputs(expected: Expected, outputs: bytes | None) -> OutputCheck:
    """Raises `ProgramError` if they are wrong."""
    if expected.outputs is None:
        return OutputCheck(unchecked=expected.unchecked)
    if outputs is None:
        return OutputCheck(unchecked="the pool brought none back")
    try:
        wanted, got = decode(expected.outputs), decode(outputs)
    except ValueError as error:
        return OutputCheck(unchecked=f"the runner's file of them is unreadable, as {error}")
    try:
        # A program that changes its inputs returns them before the outputs that a bundle has.
        sqnr_db = agreement_db(wanted, got[-len(wanted) :], expected.least_db, expected.source)
    except ProgramError as error:
        raise ProgramError(f"{error} {_WAY_ON}") from None
    return OutputCheck(sqnr_db=sqnr_db)


def agreement_db(
    expected: Sequence[Value], got: Sequence[Value], least_db: float, source: str
) -> float:
    """The SQNR of the output that agrees least. `source` is as in "the host's"."""
    if len(got) != len(expected):
        raise ProgramError(f"It gave {counted(len(got), 'output')}, not {source} {len(expected)}.")
    worst_db = EQUAL_DB
    for index, (wanted, found) in enumerate(zip(expected, got, strict=True)):
        if _kind(wanted) != _kind(found):
            raise ProgramError(f"Output {index} is {_kind(found)}, and {source} {_kind(wanted)}.")
        signal, measured = _numbers(wanted), _numbers(found)
        known = ~np.isnan(signal)
        if lost := int(np.isnan(measured[known]).sum()):
            raise ProgramError(
                f"Output {index} has NaN in {lost} of its {counted(signal.size, 'element')}, "
                f"where {source} has none."
            )
        sqnr_db = _sqnr_db(signal[known], measured[known])
        if sqnr_db < least_db:
            raise ProgramError(
                f"Output {index} agrees with {source} to {sqnr_db:.1f} dB, under {least_db:g} dB."
            )
        worst_db = min(worst_db, sqnr_db)
    return round(worst_db, 1)


def _sqnr_db(signal: Array, measured: Array) -> float:
    differs = signal != measured
    if not differs.any():
        return EQUAL_DB
    with np.errstate(all="ignore"):
        error = np.linalg.norm(signal[differs] - measured[differs])
        ratio = float(np.linalg.norm(signal[np.isfinite(signal)]) / error)
    return max(-EQUAL_DB, min(20 * math.log10(ratio), EQUAL_DB)) if ratio > 0 else -EQUAL_DB


def _numbers(value: Value) -> Array:
    numbers = numbers_of(value) if isinstance(value, Tensor) else np.array([value or 0])
    with np.errstate(invalid="ignore"):
        return numbers.astype(np.result_type(numbers, np.float64))


def _kind(value: Value) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype} {shape_text(value.shape)}".strip()
    return "none" if value is None else "a number"
