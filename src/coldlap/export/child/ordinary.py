"""Exports any model but a language model: trace it, lower it with the config, save and check it."""

from pathlib import Path
from typing import Any

from coldlap.export.child import checks, modules, sample, tools
from coldlap.export.child.eager import Eager, build, keeping_state
from coldlap.export.child.evaluation import evaluate, outputs_of
from coldlap.export.child.recipe import Calibration, apply, recipe_of
from coldlap.export.child.speed import speed_up_tracing
from coldlap.runners.child.engine import PTE, Loaded, MissingOperatorError, native
from coldlap.runners.layout import backends_of
from coldlap.system.serving import Progress

_NOISE_SAMPLES = 8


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
        share = _save(apply(recipe, order["lowering"], exported, calibration, eager.module))
    check |= {"backends": backends_of(Path(PTE)), "delegated_share": share}
    progress("checking")
    found = _tried(order, eager, check)
    if calibration.was_read:
        found["calibration"] = "noise" if calibration.is_noise else "data"
    return found


def _save(lowered: Any) -> float | None:
    """Writes the program, and gives the share of its operators that a back end took."""
    if isinstance(lowered, bytes):
        Path(PTE).write_bytes(lowered)
        return None
    share = checks.delegated_share(lowered)
    program = lowered.to_executorch() if hasattr(lowered, "to_executorch") else lowered
    with Path(PTE).open("wb") as file:
        program.write_to_file(file)
    program.write_tensor_data_to_file(".")
    modules.save(program)
    return share


def _tried(order: dict[str, Any], eager: Eager, check: dict[str, Any]) -> dict[str, Any]:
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
    trials = [eager.sample]
    if any(eager.signature.bounds()):
        trials.append(eager.signature.resized(eager.sample, least=True))
    sqnr_db = min(checks.sqnr_db(*outputs_of(eager, method, inputs)) for inputs in trials)
    return {
        "check": check | {"loads": True, "sqnr_db": round(sqnr_db, 1)},
        "evaluation": evaluate(order, eager, method),
    }
