"""Exports any model but a language model: trace it, lower it with the config, save and check it."""

import inspect
import json
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from executorch.exir import schema
from executorch.exir.delegate import executorch_call_delegate
from torch.utils._pytree import tree_leaves

from coldlap.export.child import checks, tools
from coldlap.export.child.data import Function, accepted_by, load_function
from coldlap.export.child.eager import Eager, build, keeping_state
from coldlap.export.child.evaluation import Agreement, evaluate_export, outputs_of, sqnr_db
from coldlap.export.child.signature import Inputs
from coldlap.export.child.tools import Calibration
from coldlap.runners.child.engine import PTE, Loaded, MissingOperatorError, native
from coldlap.runners.child.values import write_values
from coldlap.runners.layout import backends_of
from coldlap.system.serving import Progress, RefusalError

_NOISE_SAMPLES = 8
_UNQUANTIZED_DB = 120
"""Only float32 agrees this well, and it keeps small values beside large ones."""

_DELEGATE = "delegate"
_LAYERS = {"aten::convolution", "aten::linear", "aten::addmm", "aten::mm"}


def export(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    tools.speed_up_tracing()
    recipe, eager = _recipe_of(order), build(order)
    write_values(Path("inputs.clv"), tree_leaves(eager.sample))
    check: dict[str, Any] = {
        "input_names": eager.signature.names_of(eager.sample),
        "inputs_from": eager.sample_from,
        "warnings": eager.warnings,
    }
    with keeping_state(eager.module):
        checks.require_alive(eager.outputs_for(eager.sample))
    exported = tools.export_with(eager.module, eager.draw(), eager.signature.bounds())
    progress("lowering")
    samples = eager.calibration or [eager.draw() for _ in range(_NOISE_SAMPLES)]
    calibration = Calibration(samples, is_noise=not eager.calibration)
    with keeping_state(eager.module):
        lowered = _apply(recipe, order["lowering"], exported, calibration, eager.module)
        quantizes = calibration.was_read or bool(order["lowering"]["settings"].get("quantize"))
        check |= _save(lowered, quantizes)
    del lowered  # The check needs the memory of its graphs.
    progress("checking")
    found = _tried(order, eager, check, samples[:_NOISE_SAMPLES])
    if calibration.was_read:
        found["calibration"] = "noise" if calibration.is_noise else "data"
    return found


def _recipe_of(order: dict[str, Any]) -> Function:
    """Finds the function that lowers the model, and refuses a setting that it does not take."""
    config, own = order["lowering"], order["lowering"]["function"]
    recipe: Function = (
        load_function(own["file"], own["name"], f"function in the config {config['name']}")
        if own
        else resolve_name(order["recipe"])
    )
    signature = inspect.signature(recipe)
    try:
        signature.bind(None, None, **accepted_by(recipe, {"module": None}), **config["settings"])
    except TypeError as error:
        settings = [name for name in list(signature.parameters)[2:] if name != "module"]
        raise RefusalError(
            f"The config {config['name']} does not fit its {'function' if own else 'recipe'}: "
            f"{error}. It is called with the exported model, the calibration data and the "
            f"settings, of which it takes: {', '.join(settings) or 'none'}. Correct the config."
        ) from error
    for name, value in config["settings"].items():
        default = getattr(signature.parameters.get(name), "default", None)
        if isinstance(default, bool) and not isinstance(value, bool):
            raise RefusalError(
                f"The setting {name} of the config {config['name']} is {value!r}. "
                "Write true or false."
            )
    return recipe


def _apply(
    recipe: Function, config: dict[str, Any], exported: Any, calibration: Calibration, module: Any
) -> Any:
    eager = accepted_by(recipe, {"module": module})
    lowered = recipe(exported, calibration, **eager, **config["settings"])
    if not (isinstance(lowered, bytes) or hasattr(lowered, "exported_program")):
        raise RefusalError(
            f"The config {config['name']} returned {type(lowered).__name__}. Return what "
            "to_edge_transform_and_lower or to_executorch gives, or the bytes of a program."
        )
    return lowered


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
    _save_modules(program)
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
        evaluation = evaluate_export(order, eager, method, agreed)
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


def _save_modules(program: Any) -> None:
    """Records for profiles each instruction's module, and those of a delegate call's layers."""
    plans = [each for each in program.executorch_program.execution_plan if each.name == "forward"]
    if not plans:
        return
    graph_module = program.exported_program().graph_module
    nodes = [node for node in graph_module.graph.nodes if node.op == "call_function"]
    recorded, start = {}, 0
    # Instructions follow the graph's order, though neither has all that the other has.
    for instruction, name in _calls(plans[0]):
        at = next((at for at in range(start, len(nodes)) if _name(nodes[at]) == name), None)
        if at is not None:
            inside, start = _operators_in(nodes[at], graph_module), at + 1
            recorded[instruction] = {
                "module": _enclosing(map(_module, inside)),
                "layers": [_module(node) for node in inside if _name(node) in _LAYERS],
            }
    Path("modules.json").write_text(json.dumps(recorded))


def _calls(plan: Any) -> Iterator[tuple[int, str]]:
    """The place and name of each call, unless branches or loops bring in several graphs."""
    instructions = [each.instr_args for each in plan.chains[0].instructions]
    if any(isinstance(each, schema.JumpFalseCall) for each in instructions):
        return
    for at, each in enumerate(instructions):
        if isinstance(each, schema.DelegateCall):
            yield at, _DELEGATE
        elif isinstance(each, schema.KernelCall):
            yield at, plan.operators[each.op_index].name


def _name(node: Any) -> str:
    if node.target is executorch_call_delegate:
        return _DELEGATE
    return str(getattr(getattr(node.target, "_schema", None), "name", ""))


def _operators_in(node: Any, graph_module: Any) -> list[Any]:
    """The node itself, or those that a delegate call stands for."""
    nodes = [node]
    if node.target is executorch_call_delegate:
        nodes = getattr(graph_module, node.args[0].target).original_module.graph.nodes
    return [each for each in nodes if _name(each) and each.meta.get("nn_module_stack")]


def _module(node: Any) -> str:
    path, _ = list(node.meta["nn_module_stack"].values())[-1]
    return str(path)


def _enclosing(modules: Iterable[str]) -> str:
    levels = zip(*(module.split(".") for module in modules), strict=False)
    return ".".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
