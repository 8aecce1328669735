"""XNNPACK, in float32, float16 or 8 bits, with chosen modules kept in float32."""

import copy
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torch.utils._pytree import tree_map_only
from torchao.quantization.pt2e import MinMaxObserver
from torchao.quantization.pt2e.quantizer import ComposableQuantizer

from coldlap.export.child import tools
from coldlap.export.child.signature import Adapter
from coldlap.export.child.tools import Calibration
from coldlap.system.serving import RefusalError

_NORMS = (torch.nn.LayerNorm, torch.nn.GroupNorm)
_ATEN = torch.ops.aten
_WITH_SCALARS = (_ATEN.add.Tensor, _ATEN.mul.Tensor)


def lower(
    exported: Any,
    calibration: Calibration,
    *,
    module: Any,
    quantize: bool = False,
    dynamic: bool = False,
    per_channel: bool = True,
    correct_biases: bool = True,
    fp16: bool = False,
    keep_float: Sequence[str] = (),
) -> Any:
    if fp16 and quantize:
        raise RefusalError("The settings fp16 and quantize exclude each other. Remove one.")
    if dynamic and not quantize:
        raise RefusalError("The setting dynamic needs 'quantize: true'. Add it.")
    kept = modules_named(module, keep_float)
    if fp16:
        exported = tools.export_like(in_float16(module, kept), exported)
    if quantize:
        quantizer = _quantizer_for(exported, kept, per_channel=per_channel, dynamic=dynamic)
        if dynamic:
            exported = tools.quantize(exported, quantizer, [exported.example_inputs[0]])
        else:
            # Noise says nothing about the means that real inputs give.
            correct_biases &= not calibration.is_noise
            exported = tools.quantize(exported, quantizer, calibration, correct_biases)
    return tools.lower_to(exported, XnnpackPartitioner())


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


def _is_inside(node: Any, paths: Collection[str]) -> bool:
    """Whether a node of the graph came from one of these modules."""
    stack = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return any(f"{path}.".startswith(f"{kept}.") for path in stack for kept in paths)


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


def _quantizer_for(
    exported: Any, kept: Collection[str], *, per_channel: bool, dynamic: bool
) -> Any:
    def scheme(is_dynamic: bool) -> Any:
        return xnnpack_quantizer.get_symmetric_quantization_config(
            is_per_channel=per_channel, is_dynamic=is_dynamic
        )

    def quantizer(config: Any, takes: Callable[[Any], bool]) -> Any:
        made = _Quantizer().set_global(config)
        return made.set_filter_function(lambda node: takes(node) and not _is_inside(node, kept))

    operators = {node.target for node in exported.graph.nodes}
    if dynamic or not {_ATEN.embedding.default, _ATEN.layer_norm.default} <= operators:
        return quantizer(scheme(dynamic), lambda _: True)
    # A text transformer adds a few huge values to its residual stream, in the layer that ends each
    # feed-forward block. One fixed 8-bit scale would round all the other values there to nothing.
    return ComposableQuantizer(
        [
            quantizer(scheme(True), lambda node: _is_linear(node) and _narrows(node)),
            quantizer(_unclipped(scheme(False)), lambda n: _is_linear(n) and not _narrows(n)),
        ]
    )


def _is_linear(node: Any) -> bool:
    return bool(node.target == _ATEN.linear.default)


def _narrows(linear: Any) -> bool:
    outputs, inputs = linear.args[1].meta["val"].shape
    return bool(outputs < inputs)


def _unclipped(config: Any) -> Any:
    """The scheme with no clipping of rare large values, on which a transformer depends."""
    observer = MinMaxObserver.with_args(eps=2**-12)
    activations = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=activations, output_activation=activations)


class _Quantizer(xnnpack_quantizer.XNNPACKQuantizer):  # type: ignore[misc]
    def annotate(self, model: Any) -> Any:
        # The patterns with a batch norm take seconds to trace, and few graphs still have one.
        if not any("batch_norm" in str(node.target) for node in model.graph.nodes):
            self.SUPPORTED_PATTERNS = [p for p in super().SUPPORTED_PATTERNS if "_bn" not in p.name]
        return super().annotate(model)

    def transform_for_annotation(self, model: Any) -> Any:
        """Leaves arithmetic on integers alone.

        ExecuTorch's quantizer turns the number in each `x + 1` into a float tensor. Where `x` holds
        indices, as a transformer's positions and mask do, the sum can then index nothing.
        """
        on_integers = {
            node: node.target
            for node in model.graph.nodes
            if node.target in _WITH_SCALARS and not node.meta["val"].is_floating_point()
        }
        # It picks nodes by their operator, so these pass for another one meanwhile.
        for node in on_integers:
            node.target = torch.ops.aten.sub.Tensor
        model = super().transform_for_annotation(model)
        for node, target in on_integers.items():
            node.target = target
        model.recompile()
        return model
