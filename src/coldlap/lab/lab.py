"""A lab: its models, configs, pools, runtimes and deployments, read when first asked for."""

import os
import re
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from coldlap.core.base import Params
from coldlap.core.deployment import Deployment
from coldlap.core.errors import InputError, suggest
from coldlap.core.job import Export
from coldlap.core.model import Model
from coldlap.core.pool import Pool
from coldlap.core.program import Weights
from coldlap.core.request import is_program
from coldlap.core.runtime import INSTALLED, RELEASE, RuntimeSpec
from coldlap.lab.entries import Entry, Folder, entry_at, members_of
from coldlap.lab.file_names import names_of_files, plain_name
from coldlap.lab.models import Configs, read_model
from coldlap.plugins import POOLS
from coldlap.pools.kinds import settings_of
from coldlap.store.home import Home

FOLDERS = ("models", "configs", "devices", "runtimes", "deployments", "flows")

_PACKAGE = Path(__file__).parents[1]
BUILT_IN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parents[1]

_INSTALLED = RuntimeSpec(name=INSTALLED, python=Path(sys.executable))

T = TypeVar("T")


class Lab:
    def __init__(self, root: Path) -> None:
        self.root = root

    @staticmethod
    def open(path: str | Path | None = None) -> "Lab":
        """The named lab, else COLDLAP_LAB, else the one around the working folder or built in."""
        if named := path or os.environ.get("COLDLAP_LAB"):
            root = Path(named).expanduser().absolute()
            if not any((root / folder).is_dir() for folder in FOLDERS):
                raise InputError(f"{root} is not a lab. Make one with `coldlap init {named}`.")
            return Lab(root)
        for root in (Path.cwd(), *Path.cwd().parents):
            if (root / "models").is_dir() and (root / "devices").is_dir():
                return Lab(root)
        return Lab(BUILT_IN)

    def folder(self, name: str) -> Path:
        """A lab may leave a whole folder out to use the built-in one, but gets no schedules so."""
        own = self.root / name
        return own if own.is_dir() or name == "deployments" else BUILT_IN / name

    @cached_property
    def models(self) -> dict[str, Model]:
        """The usable models. Like the other lists, it leaves out broken ones with a warning."""
        return self._models.listed()

    @cached_property
    def configs(self) -> Configs:
        return Configs(BUILT_IN, self.root)

    @cached_property
    def pools(self) -> dict[str, Pool]:
        return self._pools.listed()

    @cached_property
    def runtimes(self) -> dict[str, RuntimeSpec]:
        return {INSTALLED: _INSTALLED} | self._runtimes.listed()

    @cached_property
    def deployments(self) -> dict[str, Deployment]:
        return self._deployments.listed()

    @cached_property
    def entries(self) -> dict[tuple[str, str], Entry]:
        """Where each deployment was written, by its folder and name."""
        return {("deployments", name): each for name, each in self._deployments.entries.items()}

    @cached_property
    def problems(self) -> list[str]:
        """What is wrong with the lab's files. Each sentence names the file and line."""
        return list(dict.fromkeys([*self._problems_of_runs(), *self.configs.problems]))

    def require_whole(self) -> None:
        """Raises if anything that a deployment's run could name is broken."""
        if problems := self._problems_of_runs():
            raise InputError("\n".join(problems))

    def model(self, name: str) -> Model:
        """By its name or an alias."""
        return self._models.named(name, self._about_absent(name))

    def names_of_files(
        self, files: list[Path], home: Home | None, commit: str | None = None
    ) -> list[str]:
        """The name that each of these `.pte` files has in results."""
        return names_of_files(files, self._models, home, commit)

    def export(
        self, model: Model, config: str, weights: Weights, params: Params, data: Path | None = None
    ) -> Export:
        """The order for one program. It has no `lowering` if the config does not suit the model."""
        exports = not model.source.pte and self.configs.suits(model, config)
        lowering = self.configs[config] if exports else None
        if lowering and (absent := [path for path in lowering.reads if not path.exists()]):
            raise InputError(f"{config} needs {absent[0]}, which does not exist. Correct the path.")
        order = Export(
            model=model, config=config, lowering=lowering, weights=weights, params=params
        )
        if model.data.evaluation and (model.source.pte or model.is_language):
            # Its data has no part in its program, which must not be made again when that changes.
            order = order.but(model=model.but(data={}), evaluation=model.data.evaluation)
        return order.but(evaluation=data) if data else order

    def full_name(self, name: str) -> str:
        """The name in the results of an alias or a `.pte` file. Any other name stays as it is."""
        if not is_program(name):
            return self._models.entries[name].names[0] if name in self._models.entries else name
        if not (file := Path(name).expanduser()).exists():
            return plain_name(file)
        return self.names_of_files([file], Home.open())[0]

    @property
    def whereabouts(self) -> str:
        if self.root == BUILT_IN and not Path.cwd().is_relative_to(BUILT_IN):
            return (
                "This is the built-in lab: name yours with --lab, or make one with `coldlap init`."
            )
        return f"The lab is {self.root}."

    def pool(self, name: str) -> Pool:
        return self._pools.named(name)

    def runtime(self, name: str) -> RuntimeSpec:
        """One of the lab's, or a release of ExecuTorch by its version. `NAME#REF` picks a ref."""
        if name in self._runtimes:
            return self._runtimes.named(name)
        if name == INSTALLED:
            return _INSTALLED
        if "#" in name:
            own, _, ref = name.partition("#")
            return self.runtime(own).at(ref)
        if re.fullmatch(RELEASE, name):
            return RuntimeSpec(name=name, release=name)
        if re.fullmatch(r"v?\d[\d.]*", name):
            raise InputError(f"Unknown runtime {name!r}. Write a release in full, as in 1.6.0.")
        raise self._runtimes.unknown(name, also=[INSTALLED])

    def deployment(self, name: str) -> Deployment:
        return self._deployments.named(name)

    def _about_absent(self, model: str) -> str:
        if Path(model).suffix in (".py", ".pt", ".pth", ".onnx", ".safetensors"):
            return "Give a .pte file, or describe the model in a YAML file in the lab's models/."
        if misnamed := next(self.folder("models").glob("*.y*ml.*"), None):
            return f"{misnamed} is not read, since its name does not end in .yaml."
        return self.whereabouts

    @cached_property
    def _models(self) -> Folder[Model]:
        return Folder(
            "model",
            self.folder("models"),
            lambda file: members_of(entry_at(self.root, file, "params"), "models"),
            lambda entry: read_model(entry, self.configs),
        )

    @cached_property
    def _pools(self) -> Folder[Pool]:
        return self._read("pool", "devices", _read_pool)

    @cached_property
    def _runtimes(self) -> Folder[RuntimeSpec]:
        return self._read("runtime", "runtimes", lambda entry: entry.parse(RuntimeSpec))

    @cached_property
    def _deployments(self) -> Folder[Deployment]:
        return self._read("deployment", "deployments", lambda entry: entry.parse(Deployment))

    def _read(self, what: str, folder: str, read: Callable[[Entry], T]) -> Folder[T]:
        return Folder(what, self.folder(folder), lambda file: [entry_at(self.root, file)], read)

    def _problems_of_runs(self) -> list[str]:
        """The problems of all files, except the configs that no model lists."""
        folders: list[Folder[Any]] = [self._models, self._pools, self._runtimes, self._deployments]
        exported = (model for model in self._models.usable.values() if not model.source.pte)
        configs = dict.fromkeys(name for model in exported for name in model.configs)
        return [
            *(problem for folder in folders for problem in folder.problems),
            *filter(None, map(self.configs.problem_of, configs)),
        ]


def _read_pool(entry: Entry) -> Pool:
    kind = entry.data.get("kind")
    if not isinstance(kind, str) or kind not in POOLS:
        fault = "the key 'kind' is missing." if kind is None else f"{kind!r} is not a kind of pool."
        raise entry.error(("kind",), f"{fault} {suggest(str(kind or ''), POOLS)}")
    return entry.parse(settings_of(kind))
