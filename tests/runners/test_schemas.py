import resource
import subprocess
import sys

_GENERATE = """
from coldlap.core.errors import ColdlapError, is_worth_another_try
from coldlap.runners import schemas
try:
    schemas.generated(schemas.PROGRAM)
except ColdlapError as error:
    print(is_worth_another_try(error), error)
"""


def test_no_room_for_a_reader_is_the_labs_fault_and_worth_another_try():
    said = subprocess.check_output(
        [sys.executable, "-B", "-c", _GENERATE],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        text=True,
    )
    assert said.startswith("True ExecuTorch's flatc failed")
    assert "has free space" in said
