import subprocess
import sys

import psutil
import pytest

from coldlap.system.child import run_command
from tests.support.cli import eventually, is_gone


@pytest.mark.slow
def test_a_deadline_ends_the_command_and_all_that_it_started():
    status, output = run_command(["sh", "-c", "sleep 600 & echo $!; wait"], 3)
    assert status is None
    assert eventually(lambda: is_gone(int(output)))


def test_children_die_with_a_parent_that_is_killed():
    code = "from coldlap.system.child import *; c = Child(['sleep', '600']); input('up\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        parent.stdout.readline()
        children = [child.pid for child in psutil.Process(parent.pid).children()]
        parent.kill()
    assert children
    assert eventually(lambda: all(map(is_gone, children)))
