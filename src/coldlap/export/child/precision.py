"""Mixed precision: which modules stay in float32, and a model in float16 around them."""

import copy
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from coldlap.export.child.adapter import Adapter
from coldlap.system.serving import RefusalError

_NORMS = (torch.nn.LayerNorm, torch.nn.GroupNorm)


def modules_named(module: Any, patterns: Sequence[str]) -> set[str]:
    """The paths of the submodules that match, where `*` stands for any text."""
    if not isinstance(patterns, list | tuple):
        raise RefusalError(f"keep_float must be a list. Write it as [{patterns}].")
    # Users know the names in their model, and not the wrapper that coldlap put around it.
    wrapper = "inner." if isinstance(module, Adapter) else ""
    names = {path: path.removeprefix(wrapper) for path, _ in module.named_modules() if path}
    found: set[str] = set()
    for pattern in map(str, patterns):
        matching = {path for path, name in names.items() if fnmatchcase(name, pattern)}
        if not matching:
            outer = [name for path, name in names.items() if "." not in name and path != "inner"]
            raise RefusalError(
                f"keep_float names {pattern!r}, and the model has no such module. "
                f"Its outer modules are: {', '.join(outer[:30])}. Correct the config's settings."
            )
        found |= matching
    return found


def is_inside(node: Any, paths: Collection[str]) -> bool:
    """Whether a node of the graph came from one of these modules."""
    stack = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return any(f"{path}.".startswith(f"{kept}.") for path in stack for kept in paths)


def in_float16(module: Any, keep_float: Collection[str]) -> Any:
    """A copy that computes in float16. It takes and gives float32, as every other config does."""
    halved = copy.deepcopy(module).half()
    # ExecuTorch's float16 kernel for layer norm gives wrong values, and infinities for small ones.
    norms = [path for path, each in module.named_modules() if isinstance(each, _NORMS) and path]
    for path in _outermost({*keep_float, *norms}):
        kept = copy.deepcopy(module.get_submodule(path))
        # A list of layers is never called itself, so the conversions go around its members.
        for called in _called_in(kept):
            _convert_around(called, torch.float32, torch.float16)
        halved.set_submodule(path, kept)
    _convert_around(halved, torch.float16, torch.float32)
    return halved


def _outermost(paths: set[str]) -> list[str]:
    return sorted(path for path in paths if not any(path.startswith(f"{p}.") for p in paths))


def _called_in(module: Any) -> list[Any]:
    if isinstance(module, torch.nn.ModuleList | torch.nn.ModuleDict):
        return [called for member in module.children() for called in _called_in(member)]
    return [module]


def _convert_around(module: Any, inside: Any, outside: Any) -> None:
    def converted(values: Any, source: Any, target: Any) -> Any:
        return tree_map_only(
            torch.Tensor, lambda each: each.to(target) if each.dtype == source else each, values
        )

    module.register_forward_pre_hook(
        lambda _, args, kwargs: converted((args, kwargs), outside, inside), with_kwargs=True
    )
    module.register_forward_hook(lambda _, args, output: converted(output, inside, outside))
