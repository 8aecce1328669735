"""Reads a lab's models and configs. A lab's own config replaces a shipped one of its name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from coldlap.core.config import Config
from coldlap.core.errors import InputError, suggest, unknown
from coldlap.core.model import Model, Source
from coldlap.lab.entries import Entry, entry_at, yaml_files
from coldlap.plugins import RECIPES


class Configs(Mapping[str, Config]):
    """A file that is not a valid config is an error only for whoever names it.

    Many projects already have a `configs/` folder, with files that are not meant for coldlap.
    """

    def __init__(self, *roots: Path) -> None:
        self._files = {
            path.stem: (root, path) for root in roots for path in yaml_files(root / "configs")
        }
        self._read: dict[str, Config] = {}

    def __getitem__(self, name: str) -> Config:
        if name not in self._read:
            self._read[name] = _parse(entry_at(*self._files[name], "settings"))
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        for name in self._files:
            with suppress(InputError):
                yield self[name].name

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def problem_of(self, name: str) -> str | None:
        """Why the file of this name is not a valid config, if it is not."""
        try:
            self[name]
        except InputError as error:
            return str(error)
        return None

    @property
    def problems(self) -> list[str]:
        """What is wrong with the files that name a recipe or function, and so are coldlap's."""
        ours = []
        for name, (_, path) in self._files.items():
            with suppress(OSError):
                if re.search(rb"^\W{0,3}(recipe|function)\b", path.read_bytes(), re.MULTILINE):
                    ours.append(name)
        return list(filter(None, map(self.problem_of, ours)))

    def named(self, name: str) -> Config:
        if name not in self:
            raise unknown("config", name, self)
        return self[name]

    def suits(self, model: Model, name: str) -> bool:
        """Whether the model can be exported with this config, listed in its file or not."""
        if name in model.configs:
            return True
        if model.source.pte or name not in self:
            return False
        config, default = self[name], model.configs[0]
        own_checkpoint = config.is_prequantized or (
            model.is_language and self[default].is_prequantized
        )
        return config.is_language == model.is_language and not own_checkpoint

    def of(self, model: Model) -> list[str]:
        """Every config that suits the model, starting with those in its file."""
        others = []
        with suppress(InputError):  # Whoever uses a broken default config gets its error.
            others = [name for name in self if self.suits(model, name)]
        return list(dict.fromkeys([*model.configs, *others]))


def read_model(entry: Entry, configs: Configs) -> Model:
    model = entry.parse(Model)
    source = model.source
    is_language = bool(source.language)
    for index, config in enumerate(() if source.pte else model.configs):
        if config in configs and configs.problem_of(config):
            continue  # Its error is for whoever uses it.
        if config not in configs or configs[config].is_language != is_language:
            valid = [name for name, each in configs.items() if each.is_language == is_language]
            fault = f"{config!r} is not a config for this kind of model."
            raise entry.error(("configs", index), f"{fault} {suggest(config, valid)}")
    if source.function and source.function_file:
        function = f"{entry.locate(source.function_file)}:{source.function.rpartition(':')[2]}"
        return model.but(source=source.but(function=function))
    return model


def model_of_file(name: str, path: Path, tokenizer: Path | None = None) -> Model:
    return Model(
        name=name,
        source=Source(pte=path.expanduser().absolute()),
        tokenizer=tokenizer and tokenizer.expanduser().absolute(),
    )


def _parse(entry: Entry) -> Config:
    config = entry.parse(Config)
    if config.name != entry.file.path.stem:
        raise entry.error(("name",), "a config is named after its file. Remove this key.")
    if config.recipe and config.recipe not in RECIPES:
        advice = suggest(config.recipe, RECIPES)
        raise entry.error(("recipe",), f"no recipe {config.recipe!r} is installed. {advice}")
    return config
