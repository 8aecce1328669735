"""Exports any model but a language model: trace it, lower it with the config, save and check it."""

from pathlib import Path
from typing import Any

from coldlap.export.child import checks, modules, sample, tools
from coldlap.export.child.agreement import Agreement, sqnr_db
from coldlap.export.child.eager import Eager, build, keeping_state
from coldlap.export.child.evaluation import evaluate, outputs_of
from coldlap.export.child.recipe import Calibration, apply, recipe_of
from coldlap.export.child.signature import Inputs
from coldlap.export.child.speed import speed_up_tracing
from coldlap.runners.child.engine import PTE, Loaded, MissingOperatorError, native
from coldlap.runners.layout import backends_of
from coldlap.system.serving import Progress

_NOISE_SAMPLES = 8
_UNQUANTIZED_DB = 120
"""Only float32 agrees this well, and it keeps small values beside large ones."""


def export(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    speed_up_tracing()
    recipe, eager = recipe_of(order), build(order)
    check = sample.save(eager)
    with keeping_state(eager.module):
        checks.require_alive(eager.outputs_for(eager.sample))
    exported = tools.export_with(eager.module, eager.draw(), eager.signature.bounds())
    progress("lowering")
    samples = eager.calibration or [eager.draw() for _ in range(_NOISE_SAMPLES)]
    calibration = Calibration(samples, is_noise=not eager.calibration)
    with keeping_state(eager.module):
        lowered = apply(recipe, order["lowering"], exported, calibration, eager.module)
        quantizes = calibration.was_read or bool(order["lowering"]["settings"].get("quantize"))
        check |= _save(lowered, quantizes)
    del lowered  # The check needs the memory of its graphs.
    progress("checking")
    found = _tried(order, eager, check, samples[:_NOISE_SAMPLES])
    if calibration.was_read:
        found["calibration"] = "noise" if calibration.is_noise else "data"
    return found


def _save(lowered: Any, quantizes: bool) -> dict[str, Any]:
    """Writes the program, and gives the fields of its `Check` that say what it is made of."""
    if isinstance(lowered, bytes):
        Path(PTE).write_bytes(lowered)
        backends = backends_of(Path(PTE))
        return {"backends": backends, "delegated_share": None if backends else 0}
    shares = {
        "delegated_share": checks.delegated_share(lowered),
        "float_share": checks.float_share(lowered, quantizes),
    }
    program = lowered.to_executorch() if hasattr(lowered, "to_executorch") else lowered
    with Path(PTE).open("wb") as file:
        program.write_to_file(file)
    program.write_tensor_data_to_file(".")
    modules.save(program)
    return shares | {"backends": backends_of(Path(PTE))}


def _tried(
    order: dict[str, Any], eager: Eager, check: dict[str, Any], others: list[Inputs]
) -> dict[str, Any]:
    if unchecked := checks.cannot_run(check["backends"]):
        return {"check": check | {"unchecked": unchecked}}
    # ExecuTorch's threads spin while they wait, which is very slow on a busy machine.
    native._unsafe_reset_threadpool(1)
    try:
        method = Loaded(PTE, data=list(map(str, Path().glob("*.ptd")))).method
    except MissingOperatorError:
        if not order["lowering"]["operators"]:
            raise
        return {"check": check | {"unchecked": ["load and output: the host lacks its operators"]}}
    trials, agreed, evaluation = [eager.sample], Agreement(), None
    if is_dynamic := any(eager.signature.bounds()):
        trials.append(eager.signature.resized(eager.sample, least=True))
    worst_db = min(sqnr_db(*outputs_of(eager, method, inputs)) for inputs in trials)
    if order["model"]["data"]["evaluation"]:
        evaluation = evaluate(order, eager, method, agreed)
        check["sqnr_db"] = round(agreed.sqnr_db(), 1)
        check["bounds_sqnr_db"] = round(worst_db, 1) if is_dynamic else None
    else:
        check["sqnr_db"] = round(worst_db, 1)
    # One sample cannot tell a small part of an output from a value that is near 0 by chance.
    has_enough = evaluation and len(evaluation["scores"]) >= len(others)
    if not has_enough and worst_db < _UNQUANTIZED_DB:
        for inputs in others:
            agreed.add(*outputs_of(eager, method, inputs))
    return {
        "check": check | {"loads": True, "weakest_part": agreed.weakest_part()},
        "evaluation": evaluation,
    }
