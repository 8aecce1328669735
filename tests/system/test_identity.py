import subprocess
import sys

from coldlap.system.machine import has_died, this_process


def test_a_process_is_alive_until_it_ends():
    code = "from coldlap.system.machine import *; input(this_process() + '\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        name = process.stdout.readline().strip()
        assert not has_died(name)
        process.kill()
    assert has_died(name)


def test_an_earlier_process_with_this_ones_id_is_dead():
    stem, _, birth = this_process().partition("~")
    assert has_died(f"{stem}~{int(birth) - 1}")
    assert not has_died(stem)
    assert not has_died("1@another-machine~1")
