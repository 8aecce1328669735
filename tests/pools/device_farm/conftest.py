import json
import re
from pathlib import Path

import pytest

from coldlap.core.lease import Claim
from coldlap.pools.device_farm.driver import PoolDriver
from coldlap.pools.device_farm.settings import Settings
from tests.sim.farm import catalog
from tests.sim.farm.racks import Racks
from tests.sim.farm.service import Farm
from tests.sim.xcode.mac import benchmark_build
from tests.sim.xcode.workloads import workload_of

DOCS = Path(__file__).parents[3] / "docs" / "device-farm.md"


@pytest.fixture
def policy():
    text = re.search(r"```json\n(.*?)```", DOCS.read_text(), re.S)[1]
    text = text.replace("ACCOUNT_ID", catalog.ACCOUNT).replace("PROJECT_ID", catalog.PROJECT_ID)
    return json.loads(text)


@pytest.fixture
def racks(tmp_path, request):
    """Its Android phones are there for a test that also asks for `bench`."""
    bench = request.getfixturevalue("bench") if "bench" in request.fixturenames else None
    return Racks(tmp_path, bench)


@pytest.fixture
def farm(tmp_path, racks, policy, monkeypatch):
    """Allows only what the documented policy does. No test may leave a run going."""
    farm = Farm(tmp_path / "farm", racks.attach, policy)
    for name, value in farm.environment.items():
        monkeypatch.setenv(name, value)
    yield farm
    going = farm.going()
    farm.close()
    assert (going, farm.mismatches) == ([], [])


@pytest.fixture
def driver_of(farm, home):
    """Makes a driver, by default of public iPhones, whose simulated laps are the quickest."""

    def driver_of(**changes):
        values = {"name": "cloud", "kind": "device_farm", "platform": "ios", "fleet": "public"}
        values |= {"select": {"model": "iPhone 15"}, "poll_s": 0.03}
        values["sampling"] = {"trust_within": 1e99, "max_slowdown": 1000}
        return PoolDriver(Settings(**values | {"cooldown": {"blind_rest_s": 0}} | changes), home)

    return driver_of


@pytest.fixture
def workload(home, tmp_path):
    return workload_of(home, benchmark_build(tmp_path / "ios"))


@pytest.fixture
def measure(driver_of, workload):
    """Runs a batch as a job, and adds each lap to `measure.laps` as it comes."""

    def measure(batch=2, job="job", run="run", **changes):
        measure.laps = []
        with driver_of(**changes).reserve(Claim(holder=job, job=job, run=run)) as reserved:
            measure.laps.extend(reserved.laps([workload] * batch if type(batch) is int else batch))
            measure.device, measure.lease = reserved.device, reserved.lease
        return measure.laps

    return measure
