"""What every runner provides, and the way from a name or a workload to its runner."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from coldlap.core.abilities import LoadMode, RunnerAbilities
from coldlap.core.errors import ProgramError, unknown
from coldlap.core.job import Workload
from coldlap.core.metric import Metric
from coldlap.core.program import Program
from coldlap.core.runtime import Build
from coldlap.plugins import RUNNERS
from coldlap.runners.log import Timings, cause_in
from coldlap.runners.order import Order
from coldlap.system.files import files_in

_LIBRARY = re.compile(r"[\w.+-]+\.so(\.\d+)*", re.ASCII)


class Command(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    """What to add to the environment of the runner."""


class Runner(ABC):
    """The process that runs a lap, and the reader of what it writes."""

    name: ClassVar[str]
    """The name of its entry point in `coldlap.runners`."""
    executable: ClassVar[str | None] = None
    """Its file among those of a runtime. None if it needs none of them."""
    abilities: ClassVar[RunnerAbilities] = RunnerAbilities()
    metrics: ClassVar[Mapping[str, Metric]] = {}
    """Those among its values that coldlap does not know by itself."""

    def files(self, build: Build) -> dict[str, Path]:
        """What the device needs from the build, by name: the executable and every library."""
        if not self.executable:
            return {}
        by_name = {path.name: path for path in reversed(files_in(build.path))}
        if self.executable not in by_name:
            raise ProgramError(
                f"The runtime {build.name} has no file named {self.executable}. Build it for the "
                "device and add it, or name another runner with `runner:` in the runtime's file."
            )
        names = [self.executable, *sorted(filter(_LIBRARY.fullmatch, by_name))]
        return {name: by_name[name] for name in names}

    def files_for(self, build: Build, program: Program) -> dict[str, Path]:
        """Those of `files` that this program needs."""
        return self.files(build)

    def load_modes(self, build: Build) -> tuple[LoadMode, ...]:
        """Those of its abilities' load modes that this build of it has."""
        return self.abilities.load_modes

    def command(self, build: Build, order: Order, where: Mapping[str, str]) -> Command:
        """Returns how to start a lap. `where` gives the path on the device of each of `files`."""
        folders = library_path(where)
        argv = [where[self.executable or ""], *self.arguments(order)]
        return Command(argv, {"LD_LIBRARY_PATH": folders} if folders else {})

    def arguments(self, order: Order) -> list[str]:
        return order.flags()

    @abstractmethod
    def read(self, output: str, order: Order) -> Timings:
        """The lap in all that the process wrote. Raises `ProgramError` with the whole cause."""

    def cause(self, output: str) -> str | None:
        """Why a process that crashed or exited with an error did so, if its output says."""
        return cause_in(output)


def library_path(where: Mapping[str, str]) -> str:
    folders = (posixpath.dirname(path) for name, path in where.items() if _LIBRARY.fullmatch(name))
    return ":".join(dict.fromkeys(folders))


def runner_named(name: str) -> Runner:
    if name not in RUNNERS:
        raise unknown("runner", name, RUNNERS)
    runner: Runner = RUNNERS[name]()
    return runner


def runner_of(workload: Workload) -> Runner:
    return runner_named(workload.runner)
