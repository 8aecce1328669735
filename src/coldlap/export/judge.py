"""Judges what a program's check found.

This is done at each use. So a program that fails stays cached, and neither the next run nor a
change of the floor has to wait for its export again.
"""

from coldlap.core.job import Export
from coldlap.core.program import Check

_LOST_DB = 6
"""The floor for a small part of an output, which even in float32 agrees less than the whole."""


def fault_in(check: Check, export: Export) -> str | None:
    if not (config := export.lowering):
        return None
    # A config that returns a program's bytes leaves the share unknown.
    share = check.delegated_share
    took_some = config.backend in check.backends if share is None else share > 0
    if config.backend and not took_some:
        return (
            f"{config.backend} took none of its operators, so the number would not be that "
            "backend's. Choose another config, or change the model."
        )
    own_floor = export.model.min_sqnr_db
    floor = config.min_sqnr_db if own_floor is None else own_floor
    at_bounds = "at the least or greatest dynamic size, "
    for where, sqnr_db in (("", check.sqnr_db), (at_bounds, check.bounds_sqnr_db)):
        if sqnr_db is not None and sqnr_db < floor:
            return (
                f"{where}its output agrees with the eager model's to {sqnr_db:.1f} dB, under "
                f"{floor:g} dB. If that is expected, set min_sqnr_db in the model's file."
            )
    if (part := check.weakest_part) and part.sqnr_db < min(floor, _LOST_DB):
        return (
            f"a part of its output is lost. {part.describe()} "
            "If the loss is expected, set min_sqnr_db in the model's file."
        )
    language = export.model.source.language
    expected = language.expect if language and export.weights == "pretrained" else None
    if expected and check.text is not None and expected not in check.text:
        return (
            f"it wrote {check.text!r}, which lacks {expected!r}. "
            "Check the weights, the shape and source.language.expect."
        )
    return None
