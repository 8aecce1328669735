"""Shell completion, and what is suggested for a name that does not exist."""

import subprocess

import pytest

from coldlap.core.errors import suggest
from tests.support.cli import coldlap

NAMES = ["run", "reproduce", "report", "xnnpack_q8", "xnnpack_fp32", "int8", "memory_gb", "host"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("rnu", "run"),
        ("XNNPACK-Q8", "xnnpack_q8"),
        ("repoduce", "reproduce"),
        ("memory", "memory_gb"),
    ],
)
def test_a_slip_of_the_finger_is_answered_with_the_name(typed, meant):
    assert suggest(typed, NAMES) == f"Did you mean {meant!r}?"


@pytest.mark.parametrize(
    "lacking", ["profile", "prune", "xnnpack_q4", "xnnpack_fp16", "int4", "ios"]
)
def test_something_that_does_not_exist_is_answered_with_what_does(lacking):
    assert suggest(lacking, NAMES).startswith("Choose from: host, int8, memory_gb")


def test_bash_completes_commands_flags_and_their_choices():
    script = coldlap("completion", "bash").out
    function = script.rpartition("-F ")[2].split()[0]
    lines = {"imp": "import", "import --dry": "--dry-run", "import --dates y": "ymd"}
    for line in lines:
        script += (
            f"\nCOMP_WORDS=(coldlap {line}); COMP_CWORD={len(line.split())}; {function}"
            '\necho "${COMPREPLY[@]}"'
        )
    done = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    assert done.stdout.split() == list(lines.values())
