"""One real lap of each job on a simulated phone. The history is made of variations on these.

So a result that is measured while the demo runs lands where its series stands.
"""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import NamedTuple

from coldlap.core.comparison import higher_is_better
from coldlap.core.job import Job, Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim
from coldlap.core.pool import Device
from coldlap.core.program import Program
from coldlap.measure.programs import export
from coldlap.pools.kinds import driver_for

rng = random.Random(8)


class Pattern(NamedTuple):
    job: Job
    program: Program
    device: Device
    lap: Lap

    def varied(self, slowdown, ended_at, skin_c=30.0):
        """A lap like the real one, that is so much slower and starts so warm."""
        lap, slowdown = self.lap, slowdown * rng.gauss(1, 0.004)

        def scaled(times_ms):
            return tuple(round(ms * slowdown * rng.gauss(1, 0.003), 3) for ms in times_ms)

        def warmed(conditions, celsius):
            cpu_c = celsius + conditions.cpu_c - conditions.skin_c
            return conditions.but(skin_c=celsius, battery_c=celsius - 1.2, cpu_c=cpu_c)

        values = {
            name: value / slowdown if higher_is_better(name) else value * slowdown
            for name, value in lap.values.items()
        }
        steady = {name: lap.values[name] for name in lap.values.keys() & {"peak_memory_mb"}}
        samples_ms, warmup_ms = scaled(lap.samples_ms), scaled(lap.warmup_ms)
        duration_s = 1.1 * sum(samples_ms + warmup_ms) / 1000
        return lap.but(
            started_at=ended_at - timedelta(seconds=duration_s),
            duration_s=duration_s,
            samples_ms=samples_ms,
            warmup_ms=warmup_ms,
            values=values | steady,
            before=warmed(lap.before, round(skin_c, 1)),
            after=warmed(lap.after, round(skin_c + rng.uniform(0.6, 1), 1)),
            marks=(),
        )


def patterns_of(home, jobs):
    """By job id. The pools work side by side."""
    pools = {job.pool.name: [each for each in jobs if each.pool == job.pool] for job in jobs}
    with ThreadPoolExecutor() as threads:
        found = threads.map(lambda own: _on_one_phone(home, own), pools.values())
        return {pattern.job.id: pattern for patterns in found for pattern in patterns}


def _on_one_phone(home, jobs):
    programs = [export(home, job.export) for job in jobs]
    batch = [
        Workload(program=program, build=job.build, runner=job.runner, params=job.params)
        for job, program in zip(jobs, programs, strict=True)
    ]
    with driver_for(jobs[0].pool, home).reserve(Claim(holder="setting up the demo")) as reserved:
        laps = list(reserved.laps(batch))
        return [Pattern(jobs[lap.slot], programs[lap.slot], reserved.device, lap) for lap in laps]
