"""pytest fixtures for simulated phones."""

import os
import shutil

import pytest

from tests.sim.phone.bench import NEEDS, Bench


@pytest.fixture(scope="session")
def _adb_server(tmp_path_factory):
    if missing := [program for program in NEEDS if not shutil.which(program)]:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"Simulated phones need: apt-get install {' '.join(missing)}")
    with Bench(tmp_path_factory.mktemp("phones")) as bench:
        yield bench


@pytest.fixture
def bench(_adb_server, monkeypatch):
    """A real adb server, which the environment names. `bench.add()` plugs in a phone."""
    for name, value in _adb_server.env.items():
        monkeypatch.setenv(name, value)
    for name in ("ANDROID_ADB_SERVER_HOST", "ANDROID_ADB_SERVER_ADDRESS", "ADB_SERVER_SOCKET"):
        monkeypatch.delenv(name, raising=False)
    yield _adb_server
    _adb_server.clear()
