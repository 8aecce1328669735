"""The trial laps of `doctor --pool`. A driver says which to take and what they show."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.core.model import Input, Model, Source
from coldlap.core.pool import Pool
from coldlap.measure.loop import Measurement
from coldlap.measure.strategies import Batch
from coldlap.pools.base import Tried
from coldlap.runners.base import runner_of
from coldlap.store.home import Home

TRIAL_MODEL = Model(
    name="doctor",
    source=Source(function=f"{Path(__file__).parents[1] / 'export/child/trial.py'}:build"),
    weights="seeded",
    inputs=(Input(shape=(1, 32, 96, 96)),),
    configs=("xnnpack_fp32",),
)


class Trials:
    """A `TryLap`. It asks for its workload at the first lap, so that no lap means no export."""

    def __init__(self, home: Home, pool: Pool, make_workload: Callable[[], Workload]) -> None:
        self._home, self._pool, self._make_workload = home, pool, make_workload

    @cached_property
    def _workload(self) -> Workload:
        return self._make_workload()

    def __call__(
        self, device: str | None = None, pool: Pool | None = None, *, in_turns: bool = False
    ) -> Tried:
        claim, batch = Claim(holder="coldlap doctor", only=device), Batch([[0]])
        if in_turns:
            if not runner_of(self._workload).abilities.turns:
                return Tried()
            batch = Batch([[0, 0]], in_turns=True)
        trial = Measurement(self._home, pool or self._pool, claim, [self._workload])
        trial.driver.attempts, error = 1, None
        try:
            trial.run(lambda batches, _: None if batches else batch)
        except (DeviceError, ProgramError) as failure:
            error = str(failure)
        laps = trial.laps if trial.takes_turns or not in_turns else []
        return Tried(laps, trial.device, error, trial.driver.raw_output())
