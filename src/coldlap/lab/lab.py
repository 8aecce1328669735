"""A lab: its models, configs, pools, runtimes and deployments, read when first asked for."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from coldlap.core.base import Params
from coldlap.core.deployment import Deployment
from coldlap.core.errors import InputError, suggest, unknown
from coldlap.core.job import Export
from coldlap.core.model import Model
from coldlap.core.pool import Pool
from coldlap.core.program import Weights
from coldlap.core.runtime import INSTALLED, RELEASE, RuntimeSpec
from coldlap.lab.configs import Configs
from coldlap.lab.entries import Entry, entries_in, members_of
from coldlap.lab.models import is_program, model_of_file, read_model
from coldlap.plugins import POOLS
from coldlap.pools.kinds import settings_of

FOLDERS = ("models", "configs", "devices", "runtimes", "deployments", "flows")

_PACKAGE = Path(__file__).parents[1]
BUILT_IN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parents[1]

T = TypeVar("T", Model, Pool, RuntimeSpec, Deployment)


class Lab:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.entries: dict[tuple[str, str], Entry] = {}
        """Where each thing was written, by its folder and name."""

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
        members = (each for file in self._files("models") for each in members_of(file, "models"))
        return self._named("models", members, lambda entry: read_model(entry, self.configs))

    @cached_property
    def configs(self) -> Configs:
        return Configs(BUILT_IN, self.root)

    @cached_property
    def pools(self) -> dict[str, Pool]:
        return self._named("devices", self._files("devices"), _read_pool)

    @cached_property
    def runtimes(self) -> dict[str, RuntimeSpec]:
        own = RuntimeSpec(name=INSTALLED, python=Path(sys.executable))
        files = self._files("runtimes")
        return {INSTALLED: own} | self._named("runtimes", files, lambda e: e.parse(RuntimeSpec))

    @cached_property
    def deployments(self) -> dict[str, Deployment]:
        return self._named("deployments", self._files("deployments"), lambda e: e.parse(Deployment))

    def model(self, name: str) -> Model:
        """By its name or an alias."""
        known = {each: model for model in self.models.values() for each in _names(model)}
        if name not in known:
            raise InputError(f"{unknown('model', name, known)} {self._about_absent(name)}")
        return known[name]

    def export(self, model: Model, config: str, weights: Weights, params: Params) -> Export:
        """The order for one program. It has no `lowering` if the config does not suit the model."""
        exports = not model.source.pte and self.configs.suits(model, config)
        lowering = self.configs[config] if exports else None
        if lowering and (absent := [path for path in lowering.reads if not path.exists()]):
            raise InputError(f"{config} needs {absent[0]}, which does not exist. Correct the path.")
        return Export(model=model, config=config, lowering=lowering, weights=weights, params=params)

    def full_name(self, name: str) -> str:
        """The name in the results of an alias or a `.pte` file. Any other name stays as it is."""
        if is_program(name):
            return model_of_file(Path(name)).name
        return next((model.name for model in self.models.values() if name in model.aliases), name)

    @property
    def whereabouts(self) -> str:
        if self.root == BUILT_IN and not Path.cwd().is_relative_to(BUILT_IN):
            return (
                "This is the built-in lab: name yours with --lab, or make one with `coldlap init`."
            )
        return f"The lab is {self.root}."

    def pool(self, name: str) -> Pool:
        return _one("pool", name, self.pools)

    def runtime(self, name: str) -> RuntimeSpec:
        """One of the lab's, or a release of ExecuTorch by its version. `NAME#REF` picks a ref."""
        if name not in self.runtimes and "#" in name:
            own, _, ref = name.partition("#")
            return self.runtime(own).at(ref)
        if name not in self.runtimes and re.fullmatch(RELEASE, name):
            return RuntimeSpec(name=name, release=name)
        if name not in self.runtimes and re.fullmatch(r"v?\d[\d.]*", name):
            raise InputError(f"Unknown runtime {name!r}. Write a release in full, as in 1.6.0.")
        return _one("runtime", name, self.runtimes)

    def deployment(self, name: str) -> Deployment:
        return _one("deployment", name, self.deployments)

    def _about_absent(self, model: str) -> str:
        if Path(model).suffix in (".py", ".pt", ".pth", ".onnx", ".safetensors"):
            return "Give a .pte file, or describe the model in a YAML file in the lab's models/."
        if misnamed := next(self.folder("models").glob("*.y*ml.*"), None):
            return f"{misnamed} is not read, since its name does not end in .yaml."
        return self.whereabouts

    def _files(self, folder: str) -> Iterable[Entry]:
        return entries_in(self.root, self.folder(folder))

    def _named(
        self, folder: str, entries: Iterable[Entry], read: Callable[[Entry], T]
    ) -> dict[str, T]:
        found: dict[str, T] = {}
        taken: dict[str, Entry] = {}
        for entry in entries:
            spec = read(entry)
            for name in _names(spec):
                if (other := taken.setdefault(name, entry)) is not entry:
                    clash = f"{name!r} is already a name in {other.file.path}. Rename one."
                    raise entry.error(("name" if name == spec.name else "aliases",), clash)
            found[spec.name], self.entries[folder, spec.name] = spec, entry
        return found


def _names(spec: Model | Pool | RuntimeSpec | Deployment) -> tuple[str, ...]:
    return (spec.name, *(spec.aliases if isinstance(spec, Model) else ()))


def _one(what: str, name: str, known: dict[str, T]) -> T:
    if name not in known:
        raise unknown(what, name, known)
    return known[name]


def _read_pool(entry: Entry) -> Pool:
    kind = entry.data.get("kind")
    if not isinstance(kind, str) or kind not in POOLS:
        fault = "the key 'kind' is missing." if kind is None else f"{kind!r} is no kind of pool."
        raise entry.error(("kind",), f"{fault} {suggest(str(kind or ''), POOLS)}")
    return entry.parse(settings_of(kind))
