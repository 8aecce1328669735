"""coldlap's own runner in C++, whose sources are in this folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from coldlap.core.abilities import LoadMode
from coldlap.core.program import Program
from coldlap.core.runtime import Build
from coldlap.runners.base import Command, library_path
from coldlap.runners.layout import operators_of
from coldlap.runners.order import Order
from coldlap.runners.protocol import EVERYTHING, ProtocolRunner
from coldlap.system.files import holds_text, is_binary

SOURCES = Path(__file__).parent
EXECUTABLE = "coldlap_runner"

LANGUAGE_OPERATORS = "llama::"
KERNELS = "libcustom_ops_aot_lib.so"
"""ExecuTorch's own library of those operators."""
KERNELS_FOLDER = "language_kernels"
"""The folder of a build that holds that library, and the files that only it needs."""


class NativeRunner(ProtocolRunner):
    name = "native"
    executable = EXECUTABLE
    abilities = EVERYTHING.but(built_from_wheels=True, load_modes=("file", "mmap", "mlock"))

    def files_for(self, build: Build, program: Program) -> dict[str, Path]:
        files = self.files(build)
        if any(name.startswith(LANGUAGE_OPERATORS) for name in operators_of(program.path)):
            return files
        return {name: path for name, path in files.items() if path.parent.name != KERNELS_FOLDER}

    def load_modes(self, build: Build) -> tuple[LoadMode, ...]:
        """Returns only `file` for a runner that a user compiled from sources without the flag."""
        runners = filter(is_binary, build.path.rglob(EXECUTABLE))
        has_flag = all(holds_text(path, "--load-mode") for path in runners)
        return self.abilities.load_modes if has_flag else ("file",)

    def command(self, build: Build, order: Order, where: Mapping[str, str]) -> Command:
        loader = next((path for name, path in where.items() if name.startswith("ld-linux")), None)
        if not loader:
            return super().command(build, order, where)
        # A build from a wheel brings its own C library, so it needs nothing of the device's.
        start = [loader, "--library-path", library_path(where), where[EXECUTABLE]]
        return Command([*start, *replace(order, kernels=where.get(KERNELS)).flags()], {})
