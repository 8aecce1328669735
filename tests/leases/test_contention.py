import subprocess
import sys
from pathlib import Path

from coldlap.store import leases


def test_32_processes_never_overlap_on_2_devices_and_all_survivors_are_served(any_home, tmp_path):
    contender = Path(__file__).with_name("contender.py")
    subprocess.run([sys.executable, contender, tmp_path / "log"], check=True, timeout=400)
    events = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    for device in "ab":
        on_device = [event[1:] for event in events if event[0] == device]
        holders = [number for _, number in on_device[::2]]
        assert holders
        assert on_device == [[step, number] for number in holders for step in ("enter", "leave")]
    served = {int(number) for _, step, number in events if step == "served"}
    assert served == {number for number in range(32) if number % 4}
    assert leases.active(any_home.db) == {}
