"""A lab's configs: the shipped files, and the lab's own, which win where both have a name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from coldlap.core.config import Config
from coldlap.core.errors import InputError, suggest, unknown
from coldlap.core.model import Model
from coldlap.lab.entries import Entry, entry_at, yaml_files
from coldlap.plugins import RECIPES


class Configs(Mapping[str, Config]):
    """A file that is no valid config is an error only for whoever names it.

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
        """Why the file of this name is no valid config, if it is not."""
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


def _parse(entry: Entry) -> Config:
    config = entry.parse(Config)
    if config.name != entry.file.path.stem:
        raise entry.error(("name",), "a config is named after its file. Remove this key.")
    if config.recipe and config.recipe not in RECIPES:
        advice = suggest(config.recipe, RECIPES)
        raise entry.error(("recipe",), f"no recipe {config.recipe!r} is installed. {advice}")
    return config
