"""pytest fixtures for simulated phones and boards."""

import pytest

from tests.sim.board import Sshd
from tests.sim.phone.bench import NEEDS, Bench
from tests.support.programs import require


@pytest.fixture(scope="session")
def _adb_server(tmp_path_factory):
    for program in NEEDS:
        require(program, f"apt install {' '.join(NEEDS)}")
    with Bench(tmp_path_factory.mktemp("phones")) as bench:
        yield bench


@pytest.fixture
def bench(_adb_server, monkeypatch):
    """A real adb server, which the environment names. `bench.add()` plugs in a phone."""
    for name, value in _adb_server.env.items():
        monkeypatch.setenv(name, value)
    yield _adb_server
    _adb_server.clear()
    if not _adb_server.listens():
        _adb_server.start_server()


@pytest.fixture(scope="session")
def _sshd(tmp_path_factory):
    require("ssh", "apt install openssh-client")
    require("/usr/sbin/sshd", "apt install openssh-server")
    with Sshd(tmp_path_factory.mktemp("boards")) as server:
        yield server


@pytest.fixture
def sshd(_sshd):
    """A real sshd. `sshd.add()` gives a board, and `sshd.pool()` the settings of their pool."""
    yield _sshd
    _sshd.clear()
