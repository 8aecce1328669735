import pytest

from tests.sim.xcode.mac import Mac


@pytest.fixture
def mac(tmp_path, monkeypatch):
    """A simulated Mac with one iPhone 15, A."""
    mac = Mac(tmp_path / "a mac")
    mac.plug("A")
    monkeypatch.setenv("PATH", mac.path)
    return mac
