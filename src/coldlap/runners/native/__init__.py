"""coldlap's own runner in C++, whose sources are in this folder."""

from collections.abc import Mapping
from pathlib import Path

from coldlap.core.runtime import Build
from coldlap.runners.base import Command, library_path
from coldlap.runners.order import Order
from coldlap.runners.protocol import EVERYTHING, ProtocolRunner

SOURCES = Path(__file__).parent
EXECUTABLE = "coldlap_runner"


class NativeRunner(ProtocolRunner):
    name = "native"
    executable = EXECUTABLE
    abilities = EVERYTHING.but(built_from_wheels=True)

    def command(self, build: Build, order: Order, where: Mapping[str, str]) -> Command:
        loader = next((path for name, path in where.items() if name.startswith("ld-linux")), None)
        if not loader:
            return super().command(build, order, where)
        # A build from a wheel brings its own C library, so it needs nothing of the device's.
        start = [loader, "--library-path", library_path(where), where[EXECUTABLE]]
        return Command([*start, *order.flags()], {})
