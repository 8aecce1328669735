"""Takes traced laps, and reads their operators' times."""

from collections.abc import Sequence

from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim
from coldlap.core.pool import Device, Pool
from coldlap.experiments.profile import answer as profiles
from coldlap.experiments.profile.answer import Traced
from coldlap.measure.loop import Measurement
from coldlap.measure.strategies import Rounds, believed_rounds
from coldlap.runners.etdump import instruction_names, iterations_in
from coldlap.store.home import Home


def take_rounds(
    home: Home, pool: Pool, holder: str, workloads: Sequence[Workload], count: int
) -> tuple[Device, list[tuple[Lap, ...]]]:
    """The believed laps of each workload. No job claims them, so they join no series."""
    abilities = pool.abilities
    rounds = Rounds(
        count,
        len(workloads),
        seed=holder,
        at_once=abilities.costly_batches or not abilities.more_laps,
    )
    measurement = Measurement(home, pool, Claim(holder=holder), workloads)
    device = measurement.run(rounds)
    if not (believed := believed_rounds(measurement.laps, len(workloads))):
        marks = dict.fromkeys(mark for lap in measurement.laps for mark in lap.marks)
        raise DeviceError(
            f"No round of laps met the pool's conditions ({'; '.join(marks)}). "
            f"See `coldlap doctor --pool {pool.name}`."
        )
    return device, list(zip(*believed, strict=True))


def traces_in(workload: Workload, laps: Sequence[Lap]) -> list[Traced]:
    names = instruction_names(workload.program.path, workload.method)
    found = []
    for lap in laps:
        if not lap.etdump:
            raise ProgramError(
                f"The runtime {workload.build.name} gave no ETDump. Profile with a release, or "
                "build ExecuTorch with -DEXECUTORCH_ENABLE_EVENT_TRACER=ON."
            )
        generations = len(lap.samples_ms) if workload.program.tokenizer else None
        found.append(profiles.typical(iterations_in(lap.etdump, names, generations)))
    return found
