from types import SimpleNamespace

import pytest

from coldlap.core.errors import DeviceError, KilledError, ProgramError
from coldlap.core.lease import Claim
from coldlap.measure.loop import Measurement
from coldlap.pools.kinds import settings_of

KILLED, UNPLUGGED = KilledError("The runner was killed."), DeviceError("The phone has gone.")


@pytest.mark.parametrize(
    ("tries", "blamed"),
    [
        ([KILLED] * 3, True),
        ([UNPLUGGED, KILLED, KILLED], False),
        ([KILLED, UNPLUGGED, KILLED], False),
    ],
)
def test_a_program_is_blamed_for_being_killed_only_if_every_try_was(home, tries, blamed):
    errors = iter(tries)

    def reserve(_):
        raise next(errors)

    pool = settings_of("host")(name="host", kind="host")
    measurement = Measurement(home, pool, Claim(holder="a job"), [])
    measurement.driver = SimpleNamespace(attempts=len(tries), reserve=reserve)
    with pytest.raises((DeviceError, ProgramError), match="The runner was killed") as raised:
        measurement.run(lambda *_: None)
    assert isinstance(raised.value, ProgramError) == blamed
