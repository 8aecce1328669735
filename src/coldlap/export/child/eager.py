"""Builds the eager model that a model's file describes, with its own inputs."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from coldlap.export.child.data import load_function, samples_of
from coldlap.export.child.main import MachineError
from coldlap.export.child.signature import Adapter, Inputs, Signature, sizes_in
from coldlap.system.serving import RefusalError, in_brief


class Eager(NamedTuple):
    module: Any
    signature: Signature
    draw: Callable[[], Inputs]
    """Example inputs: new ones at each call, unless the model's function brought its own."""
    calibration: list[Inputs]
    """The model's calibration data, if it has any."""
    sample: Inputs
    """What laps are fed. It is the same in every config."""
    sample_from: str
    warnings: list[str]

    def outputs_for(self, inputs: Inputs, origin: str = "inputs") -> list[Any]:
        # Copies on both sides, since a model may change its inputs and its outputs in place.
        with torch.no_grad(), _trying(inputs, origin):
            return list(tree_leaves(_copied(self.module(*_copied(inputs)))))


def build(order: dict[str, Any]) -> Eager:
    model = order["model"]
    module, positional, named = _module_and_inputs(order)
    # What holds no tensor, such as a flag, is fixed in the program and is none of its inputs.
    tensors = {k: v for k, v in named.items() if any(map(torch.is_tensor, tree_leaves(v)))}
    options = {name: value for name, value in named.items() if name not in tensors}
    own = (*(positional or ()), *tensors.values()) if tensors else positional
    signature = Signature(order, module, own, list(tensors))
    with torch.random.fork_rng(devices=()):
        calibration = [each.inputs for each in samples_of(order, "calibration", signature)]
        first = next(samples_of(order, "evaluation", signature), None)
        torch.manual_seed(1)
        data = calibration or ([first.inputs] if first else [])
        draw, origin = _source_of_inputs(model, signature, own, data)
        sample = signature.resized(first.inputs) if first else draw()
    if any(signature.keywords) or options or model["source"]["huggingface"]:
        module = Adapter(module, signature.keywords, options)
    if order["weights"] == "seeded":
        _bring_to_life(module, draw)
    warnings = []
    if own is not None and model["inputs"]:
        warnings.append(
            f"Both the function and the file of {model['name']} give inputs, and the file's are "
            "used. Remove one of the two."
        )
    return Eager(module.eval(), signature, draw, calibration, sample, origin, warnings)


@contextmanager
def keeping_state(module: Any) -> Iterator[None]:
    """Undoes what calls do to a model's buffers, so that it starts from where its program does."""
    saved = {name: buffer.clone() for name, buffer in module.named_buffers()}
    yield
    with torch.no_grad():
        for name, buffer in module.named_buffers():
            if name in saved and buffer.shape == saved[name].shape:
                buffer.copy_(saved[name])


def from_hub(kind: str, name: str, order: dict[str, Any]) -> Any:
    """The model that a library builds from a name."""
    builders = {"torchvision": _torchvision, "timm": _timm, "huggingface": _huggingface}
    try:
        return builders[kind](name, order["weights"] == "pretrained")
    except OSError as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise MachineError(
            f"Cannot download {name} for {order['model']['name']}: {cause}. Check the name and "
            "the network. With --weights seeded, no weights are downloaded."
        ) from error


@contextmanager
def _trying(inputs: Inputs, what: str = "inputs") -> Iterator[Inputs]:
    """Names the shapes of the inputs if the model fails on them."""
    try:
        yield inputs
    except (RuntimeError, TypeError, IndexError, ValueError) as error:
        shapes = ", ".join(str(list(getattr(each, "shape", ()))) for each in inputs)
        raise RefusalError(
            f"The model failed on {what} of shape {shapes}: {in_brief(error)} "
            "Correct inputs in its file, or the model."
        ) from error


def _copied(values: Any) -> Any:
    return tree_map_only(torch.Tensor, torch.clone, values)


def _source_of_inputs(
    model: dict[str, Any], signature: Signature, own: Inputs | None, data: list[Inputs]
) -> tuple[Callable[[], Inputs], str]:
    if data:
        return map(signature.resized, cycle(data)).__next__, "data"
    if model["inputs"]:
        return signature.random, "file"
    if own is not None:
        return lambda: own, "function"
    raise RefusalError(
        f"{model['name']} has no inputs. Add them to its file, as in "
        "'inputs: [{shape: [1, 3, 224, 224]}]', or return (module, inputs) from its function."
    )


def _module_and_inputs(order: dict[str, Any]) -> tuple[Any, Inputs | None, Mapping[str, Any]]:
    """The module, and the inputs that its function gave in order and by name."""
    kind, name = next((kind, name) for kind, name in order["model"]["source"].items() if name)
    torch.manual_seed(0)
    made = _from_function(name, order) if kind == "function" else from_hub(kind, name, order)
    module, *own = made if isinstance(made, tuple) and len(made) in (2, 3) else (made,)
    named = own.pop() if own and isinstance(own[-1], Mapping) else {}
    if not isinstance(module, torch.nn.Module) or len(own) > 1:
        raise RefusalError(
            f"{name} returned {type(module).__name__}. "
            "Return a torch.nn.Module, or a pair of one and its inputs as a tuple or a mapping."
        )
    if not own or own[0] is None:
        return module, None, named
    return module, (own[0],) if torch.is_tensor(own[0]) else tuple(own[0]), named


def _from_function(name: str, order: dict[str, Any]) -> Any:
    file, _, attribute = name.rpartition(":")
    function = load_function(file, attribute, "source.function")
    accepted = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    sizes = {size for each in order["model"]["inputs"] or () for size in each["shape"]}
    # A parameter that only sizes an input need not be an argument. Any other must be.
    arguments = {
        key: value
        for key, value in sizes_in(order).items()
        if takes_any or key in accepted or key not in sizes
    }
    if "weights" in accepted:
        arguments["weights"] = order["weights"]
    elif order["weights"] != order["model"]["weights"]:
        raise RefusalError(
            f"{attribute} in {file} cannot give {order['weights']} weights. "
            "Give it an argument named weights, or leave --weights out."
        )
    return function(**arguments)


def _bring_to_life(module: Any, draw: Callable[[], Inputs]) -> None:
    """Sets zero weights and batch norms, which leave many seeded networks' outputs near 0."""
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.dim() > 1 and not parameter.any():
                parameter.normal_(std=0.02)
        module.eval()
        batch_norm = torch.nn.modules.batchnorm._BatchNorm
        norms = [layer for layer in module.modules() if isinstance(layer, batch_norm)]
        if not norms:
            return
        for norm in norms:
            norm.train().momentum = 1.0
        batches = list(zip(*(draw() for _ in range(8)), strict=True))
        try:
            module(*(torch.cat(batch) for batch in batches))
        except (RuntimeError, TypeError):
            with _trying(draw()) as inputs:  # The model may take only one size of batch.
                module(*inputs)


def _torchvision(name: str, pretrained: bool) -> Any:
    import torchvision

    builder = torchvision.models.get_model_builder(name)
    if pretrained:
        return builder(weights="DEFAULT")
    # A segmenter or a detector would still download the weights of its backbone.
    parts = [each for each in inspect.signature(builder).parameters if each.startswith("weights_")]
    return builder(weights=None, **dict.fromkeys(parts))


def _timm(name: str, pretrained: bool) -> Any:
    import timm

    return timm.create_model(name.removeprefix("timm/"), pretrained=pretrained)


def _huggingface(name: str, pretrained: bool) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    config.use_cache = False
    # The class that the checkpoint was saved from has its head; AutoModel would drop it.
    kind = getattr(transformers, (config.architectures or [""])[0], transformers.AutoModel)
    if pretrained:
        return kind.from_pretrained(name, config=config, dtype=torch.float32)
    return getattr(kind, "from_config", kind)(config)
