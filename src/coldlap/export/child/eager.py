"""Builds the eager model that a model's file describes, with example inputs."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from coldlap.system.serving import RefusalError, in_brief

Inputs = tuple[Any, ...]


class Eager(NamedTuple):
    module: Any
    draw: Callable[[], Inputs]
    """Example inputs: new ones at each call, unless the model brought its own."""


def build(order: dict[str, Any]) -> Eager:
    model = order["model"]
    kind, name = next((kind, name) for kind, name in model["source"].items() if name)
    torch.manual_seed(0)
    made = _from_function(name, order) if kind == "function" else _from_hub(kind, name, order)
    module, own = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    if not isinstance(module, torch.nn.Module):
        raise RefusalError(
            f"{name} returned {type(module).__name__}. "
            "Return a torch.nn.Module, or a pair of one and a tuple of its inputs."
        )
    if own is None and not model["inputs"]:
        raise RefusalError(
            f"{model['name']} has no inputs. Add them to its file, as in "
            "'inputs: [{shape: [1, 3, 224, 224]}]', or return (module, inputs) from its function."
        )

    def draw() -> Inputs:
        if model["inputs"]:
            return tuple(_random(spec, order["params"]) for spec in model["inputs"])
        return (own,) if isinstance(own, torch.Tensor) else tuple(own or ())

    if order["weights"] == "seeded":
        _bring_to_life(module, draw)
    return Eager(module.eval(), draw)


@contextmanager
def trying(inputs: Inputs) -> Iterator[Inputs]:
    """Around the first call of a model, which is where a wrong shape shows."""
    try:
        yield inputs
    except (RuntimeError, TypeError, IndexError, ValueError) as error:
        shapes = ", ".join(str(list(getattr(each, "shape", ()))) for each in inputs)
        raise RefusalError(
            f"The model failed on inputs of shape {shapes}: {in_brief(error)} "
            "Mend inputs in its file, or the model."
        ) from None


def _random(spec: dict[str, Any], params: dict[str, Any]) -> Any:
    shape = [params.get(size, size) for size in spec["shape"]]
    if spec["dtype"] == "float32":
        return torch.randn(shape)
    return torch.randint(spec["high"], shape).to(getattr(torch, spec["dtype"]))


def _from_function(name: str, order: dict[str, Any]) -> Any:
    file, _, attribute = name.rpartition(":")
    # Last, so that a file named like a package does not hide it.
    sys.path.append(str(Path(file).parent))
    spec = importlib.util.spec_from_file_location("coldlap_lab_model", file)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(function := getattr(module, attribute, None)):
        raise RefusalError(f"{file} has no function {attribute!r}. Mend source.function.")
    accepted = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    sizes = {size for each in order["model"]["inputs"] or () for size in each["shape"]}
    # A parameter that only sizes an input need not be an argument. Any other must be.
    arguments = {
        key: value
        for key, value in order["params"].items()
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


def _from_hub(kind: str, name: str, order: dict[str, Any]) -> Any:
    from coldlap.export.child import hubs

    try:
        return getattr(hubs, f"from_{kind}")(name, order["weights"] == "pretrained")
    except OSError as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise RefusalError(
            f"Cannot download {name} for {order['model']['name']}: {cause}. Check the name and "
            "the network. With --weights seeded, no weights are downloaded."
        ) from None


def _bring_to_life(module: Any, draw: Callable[[], Inputs]) -> None:
    """Default initialisation leaves many networks with an output of nearly 0."""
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
            with trying(draw()) as inputs:  # The model may take only one size of batch.
                module(*inputs)
