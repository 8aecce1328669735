"""Models that a library builds from a name."""

import inspect
from typing import Any

import torch

from coldlap.export.child.faults import MachineError


def fetch(kind: str, name: str, order: dict[str, Any]) -> Any:
    builders = {
        "torchvision": _torchvision,
        "timm": _timm,
        "huggingface": _huggingface,
    }
    try:
        return builders[kind](name, order["weights"] == "pretrained")
    except OSError as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise MachineError(
            f"Cannot download {name} for {order['model']['name']}: {cause}. Check the name and "
            "the network. With --weights seeded, no weights are downloaded."
        ) from error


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
