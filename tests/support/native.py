"""coldlap's own runner, really compiled. What it needs is fetched once, into the user's cache."""

import os
from functools import cache, partial

import pytest

from coldlap.core.errors import DeviceError
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.python import installed_release
from coldlap.store.home import Home


@pytest.fixture(scope="session")
def native_build(tmp_path_factory):
    """`native_build("aarch64")` is the installed release's build for that architecture.

    After that call, any home gets the same build without fetching or compiling.
    """
    home = Home(tmp_path_factory.mktemp("native"))

    @cache
    def build(architecture):
        try:
            return resolve_build(installed_release(), home, architecture=architecture)
        except DeviceError as error:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            return give_up(f"This test needs ExecuTorch's wheel and a toolchain. {error}")

    return build


SUMS = """
from torch import nn

class RunningSums(nn.Module):
    def __init__(self, times):
        super().__init__()
        self.times = times

    def forward(self, x):
        for _ in range(self.times):
            x = x.cumsum(1)
        return x

def build(sums):
    model = nn.Sequential()
    model.first, model.second = nn.Linear(4, 4), nn.Linear(4, 4)
    model.slow, model.last = RunningSums(sums), nn.Linear(4, 4)
    return model
"""

UNPLANNED = """
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.passes import MemoryPlanningPass
from coldlap.export.child.tools import lower_to

def lower(exported, calibration):
    planning = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
    return lower_to(exported).to_executorch(ExecutorchBackendConfig(memory_planning_pass=planning))
"""


@pytest.fixture
def sums(lab, exported):
    """Exports the model `sums`, in which an operator that XNNPACK lacks takes most of the time.

    Its config `unplanned` leaves the memory of inputs and outputs to the runner.
    """
    (lab / "models/sums.py").write_text(SUMS)
    (lab / "models/sums.yaml").write_text(
        "source: {function: models/sums.py:build}\nweights: seeded\nparams: {sums: 4}\n"
        "inputs: [{shape: [1024, 4]}]\nconfigs: [xnnpack_fp32]"
    )
    (lab / "configs/unplanned.py").write_text(UNPLANNED)
    (lab / "configs/unplanned.yaml").write_text("function: configs/unplanned.py:lower")
    return partial(exported, "sums")
