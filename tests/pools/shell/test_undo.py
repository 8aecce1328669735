"""The file of commands that restore a device."""

import subprocess
from importlib.resources import files


def test_a_failed_copy_keeps_the_earlier_commands_and_stops_the_next_change(tmp_path):
    script = files("coldlap.pools.shell") / "script"
    functions = [(script / name).read_text() for name in ("common.sh", "clocks.sh")]
    steps = ["undo first", "undo second", "cat() { return 1; }", "undo third", "echo changed"]
    said = subprocess.run(
        ["/bin/sh", "-c", "\n".join([*functions, *steps])],
        env={"home": str(tmp_path), "uid": "0"},
        capture_output=True,
        text=True,
    )
    assert (said.returncode, said.stdout) == (1, "fault full\n")
    assert (tmp_path / "original").read_text() == "second\nfirst\n"
