"""Models that a library builds from a name."""

from typing import Any

import torch


def from_torchvision(name: str, pretrained: bool) -> Any:
    import torchvision

    return torchvision.models.get_model(name, weights="DEFAULT" if pretrained else None)


def from_timm(name: str, pretrained: bool) -> Any:
    import timm

    return timm.create_model(name.removeprefix("timm/"), pretrained=pretrained)


def from_huggingface(name: str, pretrained: bool) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    config.use_cache = False
    # The class that the checkpoint was saved from has its head; AutoModel would drop it.
    kind = getattr(transformers, (config.architectures or [""])[0], transformers.AutoModel)
    if pretrained:
        return FirstOutput(kind.from_pretrained(name, config=config, dtype=torch.float32))
    return FirstOutput(getattr(kind, "from_config", kind)(config))


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inner: Any) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, *inputs: Any) -> Any:
        return self.inner(*inputs)[0]
