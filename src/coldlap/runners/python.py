"""The runner of a Python environment, whose own code is in `child`."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from coldlap.core.runtime import Build
from coldlap.runners.base import Command
from coldlap.runners.order import Order
from coldlap.runners.protocol import EVERYTHING, ProtocolRunner
from coldlap.system import serving

# A forked process inherits no threads, so the libraries must not have started any.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}


class PythonRunner(ProtocolRunner):
    name = "python"
    abilities = EVERYTHING.but(in_python=True, load_modes=("mmap",))

    def command(self, build: Build, order: Order, where: Mapping[str, str]) -> Command:
        # The environment need not have coldlap, which `serving` finds by its own place.
        target = "coldlap.runners.child.lap:main"
        return Command([str(build.path), serving.__file__, target, as_json(order)], ENVIRONMENT)


def as_json(order: Order) -> str:
    return json.dumps(asdict(order))
