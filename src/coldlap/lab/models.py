"""Models: those in a lab's files, and a user's own `.pte` that has no file."""

from pathlib import Path

from coldlap.core.errors import InputError, suggest
from coldlap.core.model import Model, Source
from coldlap.lab.configs import Configs
from coldlap.lab.entries import Entry


def read_model(entry: Entry, configs: Configs) -> Model:
    model = entry.parse(Model)
    source = model.source
    is_language = bool(source.language)
    for index, config in enumerate(() if source.pte else model.configs):
        if config in configs and configs.problem_of(config):
            continue  # Its error is for whoever uses it.
        if config not in configs or configs[config].is_language != is_language:
            valid = [name for name, each in configs.items() if each.is_language == is_language]
            fault = f"{config!r} is no config for this kind of model."
            raise entry.error(("configs", index), f"{fault} {suggest(config, valid)}")
    if source.function and source.function_file:
        function = f"{entry.locate(source.function_file)}:{source.function.rpartition(':')[2]}"
        return model.but(source=source.but(function=function))
    return model


def require_plausible_inputs(model: Model) -> None:
    """What can be known of a model's inputs without building it."""
    if not (model.source.torchvision or model.source.timm) or not model.inputs:
        return
    shape = model.inputs[0].shape
    is_channels_last = len(shape) == 4 and shape[3] == 3 and shape[1] not in (1, 3)
    if len(shape) < 4 or is_channels_last:
        raise InputError(
            f"{model.name} takes images as [batch, channels, height, width], and its file gives "
            f"{list(shape)}. Write the shape like [1, 3, 224, 224]."
        )


def model_of_file(name: str, path: Path, tokenizer: Path | None = None) -> Model:
    return Model(
        name=name,
        source=Source(pte=path.expanduser().absolute()),
        tokenizer=tokenizer and tokenizer.expanduser().absolute(),
    )
