"""Records the module that each instruction of a program came from, for profiles."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from executorch.exir import schema
from executorch.exir.delegate import executorch_call_delegate

MODULES = "modules.json"

_DELEGATE = "delegate"
_LAYERS = {"aten::convolution", "aten::linear", "aten::addmm", "aten::mm"}


def save(program: Any) -> None:
    """For each instruction its module and, in a delegate call, those of its layers in order."""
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
    Path(MODULES).write_text(json.dumps(recorded))


def _calls(plan: Any) -> Iterator[tuple[int, str]]:
    """None in a method with branches or loops, whose instructions come from several graphs."""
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
