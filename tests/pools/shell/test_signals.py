import runpy
import signal
from enum import IntEnum

from coldlap.plugins import RUNNERS
from coldlap.pools.shell import transcript
from coldlap.pools.shell.readings import Tags
from coldlap.pools.shell.settings import AndroidPool


def test_a_phones_signal_has_its_linux_name_on_a_mac_too(monkeypatch):
    monkeypatch.setattr(signal, "Signals", IntEnum("Signals", {"SIGEMT": 7, "SIGBUS": 10}))
    exit_fault = runpy.run_path(transcript.__file__)["_exit_fault"]
    pool, runner = AndroidPool(name="a", kind="adb"), RUNNERS["executor_runner"]
    assert "crashed with SIGBUS" in str(exit_fault(Tags("0.status 135"), 0, runner, None, pool))
