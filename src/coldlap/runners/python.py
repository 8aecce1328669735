"""The runner of a Python environment, whose own code is in `child`."""

from collections.abc import Mapping

from coldlap.core.runtime import Build
from coldlap.runners.base import Command
from coldlap.runners.order import Order
from coldlap.runners.protocol import EVERYTHING, ProtocolRunner


class PythonRunner(ProtocolRunner):
    name = "python"
    abilities = EVERYTHING.but(in_python=True)

    def command(self, build: Build, order: Order, where: Mapping[str, str]) -> Command:
        return Command([str(build.path), "-m", "coldlap.runners.child", *order.flags()], {})
