"""A simulated week of one busy phone under three policies: python -m benchmarks.cooling_week

The phone is the simulator's thermal model, which alone knows whether a lap was throttled. The
policy `coldlap` is the product's own gate, judge and curve on the default pool settings. The
other two cannot tell a bad lap, so they trust every one.
"""

import argparse
import copy
import itertools
import math
import random
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import median

from coldlap.core.device import DeviceHistory, Reading
from coldlap.core.lap import Conditions, Lap
from coldlap.leases.curve import WINDOW, learn, wait_s
from coldlap.leases.readiness import gauge_of, next_preferred_c, obstacle_to_lap
from coldlap.measure.strategies import RERUNS
from coldlap.pools.shell.judge import Evidence, marks_of
from coldlap.pools.shell.readings import Cluster, Snapshot
from coldlap.pools.shell.settings import AndroidPool
from tests.sim.phone.thermal import MODELS, Body

# Each job's lap: its seconds of work at top frequency, and the samples that it reports.
JOBS = {"small vision": (0.7, 15), "large vision": (7, 15), "language": (20, 1)}
LAPS = 6
JOB_OVERHEAD_S, LAP_OVERHEAD_S = 5, 1
SLEEP_S = 180
CLOCKS = {"free": 1.0, "locked": 0.52}
"""The share of the top frequency. All three policies get the same."""
LONG_WAIT_S = 30


class Rig:
    """A phone in a room that swings by 3 °C each day and wanders by about 1 °C more."""

    def __init__(self, model, clocks):
        self.rng, self.weather, self.foresight = map(random.Random, (1, 2, 3))
        self.body = Body(model, 23, self.rng)
        self.share = CLOCKS[clocks]
        self.at = self.wander_c = self.minute = 0
        self.ticks = {}

    def rest(self, seconds):
        self.body.advance(seconds)
        self.at += seconds
        while self.minute < self.at // 60:
            self.minute += 1
            self.wander_c = 0.99 * self.wander_c + self.weather.gauss(0, 0.14)
            self.body.room_c = 23 + 3 * math.sin(math.tau * self.minute / 1440) + self.wander_c

    def lap(self, work_s, samples):
        """The samples, and whether any part of the lap was throttled."""
        parts = [self.body.work(work_s / samples, self.share) for _ in range(samples)]
        took_s, throttled_s = map(sum, zip(*parts, strict=True))
        self.at += took_s
        seen_s = throttled_s * self.body.model.visible
        self.ticks = {self.khz: round(100 * (took_s - seen_s)), 1: round(100 * seen_s)}
        return [1000 * each * self.rng.gauss(1, 0.01) for each, _ in parts], throttled_s > 0

    @property
    def khz(self):
        return round(self.share * 1e6)

    def conditions(self):
        body = self.body
        return Conditions(
            skin_c=body.sensed(body.skin_c) if body.model.has_skin_sensor else None,
            battery_c=body.sensed(body.battery_c),
            thermal_status=body.status,
        )

    def foreseen_s(self, limit_c, poll_s):
        """The best possible estimate of a wait: it knows all but the noise that is to come."""
        waits_s = []
        for _ in range(7):
            twin, waited_s = copy.copy(self), poll_s
            twin.body = copy.copy(self.body)
            twin.body.rng = self.foresight
            twin.body.advance(poll_s)
            while gauge_of(twin.conditions()).celsius > limit_c and waited_s < 900:
                twin.body.advance(poll_s)
                waited_s += poll_s
            waits_s.append(waited_s)
        return median(waits_s)

    def snapshot(self, ticks):
        ceiling = self.body.ceiling if self.body.model.visible else 1
        khz = min(self.khz, round(ceiling * 1e6))
        cluster = Cluster((4,), khz, khz, khz, ticks)
        return Snapshot(self.conditions(), {"big": cluster}, ["cpufreq"] * (ceiling < 1))


@dataclass
class Tally:
    trusted: list[bool] = field(default_factory=list)
    """For each trusted lap, whether it was throttled."""
    jobs: int = 0
    trusted_jobs: int = 0
    waits: list[tuple[float, float | None]] = field(default_factory=list)
    """How long each took, and what was estimated at its start."""
    foreseen_s: dict[int, float] = field(default_factory=dict)
    """For every twentieth wait, the best possible estimate."""


def blind(rig, until_s, sleep_s):
    tally = Tally()
    for job in itertools.takewhile(lambda _: rig.at < until_s, itertools.cycle(JOBS.values())):
        rig.rest(JOB_OVERHEAD_S + sleep_s)
        for _ in range(LAPS):
            rig.rest(LAP_OVERHEAD_S)
            tally.trusted.append(rig.lap(*job)[1])
    return tally


class Coldlap:
    def __init__(self, rig, clocks):
        self.pool = AndroidPool(name="week", kind="adb", root=True, clocks=clocks)
        self.rig, self.cooldown, self.tally = rig, self.pool.cooldown, Tally()
        self.unit, self.readings = DeviceHistory(id="phone"), deque(maxlen=WINDOW)

    def run(self, until_s):
        for job in itertools.cycle(JOBS.values()):
            if self.rig.at >= until_s:
                return self.tally
            self.rig.rest(JOB_OVERHEAD_S)
            good = self.job(job)
            self.tally.jobs += 1
            if len(good) == LAPS:
                self.tally.trusted_jobs += 1
                self.tally.trusted += good
        raise AssertionError

    def job(self, job):
        good, preferred_c = [], self.cooldown.limit_c()
        for _ in range(1 + RERUNS):
            for _ in range(LAPS - len(good)):
                if not self.gate(preferred_c):
                    return good
                lap, throttled = self.lap(job)
                preferred_c = next_preferred_c(preferred_c, lap, self.cooldown)
                good += [throttled] * (not lap.marks)
        return good

    def gate(self, preferred_c):
        """As gate.sh does."""
        rig, cooldown, arrived, estimate_s = self.rig, self.cooldown, self.rig.at, None
        while True:
            waited_s, conditions = rig.at - arrived, self.read(rig.conditions())
            limit_c = preferred_c if waited_s < cooldown.preferred_wait_s else cooldown.limit_c()
            blocked = obstacle_to_lap(conditions, cooldown, limit_c, None)
            if blocked and not waited_s:
                self.unit, rest = learn(self.unit, list(self.readings), cooldown.settle_s)
                estimate_s = wait_s(self.unit.curve, rest, limit_c, cooldown.poll_s)
                if (number := len(self.tally.waits)) % 20 == 0:
                    self.tally.foreseen_s[number] = rig.foreseen_s(limit_c, cooldown.poll_s)
            if not blocked or waited_s >= cooldown.max_wait_s:
                self.tally.waits += [(waited_s, estimate_s)] * bool(waited_s)
                return not blocked
            rig.rest(cooldown.poll_s)

    def lap(self, job):
        rig = self.rig
        rig.rest(LAP_OVERHEAD_S / 2)
        before = rig.snapshot({})
        samples_ms, throttled = rig.lap(*job)
        after = rig.snapshot(rig.ticks)
        self.read(after.conditions, worked_s=sum(samples_ms) / 1000)
        rig.rest(LAP_OVERHEAD_S / 2)
        evidence = Evidence(before, after, samples_ms, {"big": rig.khz}, None, fixed=False)
        lap = Lap(
            started_at=datetime.fromtimestamp(rig.at, UTC),
            duration_s=sum(samples_ms) / 1000,
            samples_ms=samples_ms,
            before=before.conditions,
            after=after.conditions,
            marks=marks_of(evidence, self.pool),
        )
        return lap, throttled

    def read(self, conditions, worked_s=0):
        self.readings.append(Reading(self.rig.at, gauge_of(conditions).celsius, worked_s))
        return conditions


def median_error(waits):
    """A wait that had no estimate counts as infinitely wrong."""
    errors = [math.inf if guess is None else abs(guess / took - 1) for took, guess in waits]
    return f"{median(errors):.0%}" if errors else "–"


def row(name, clocks, days):
    until_s, model = days * 86_400, MODELS[name]
    tallies = [blind(Rig(model, clocks), until_s, sleep_s) for sleep_s in (0, SLEEP_S)]
    tallies.append(ours := Coldlap(Rig(model, clocks), clocks).run(until_s))
    rates = [len(each.trusted) / days / 24 for each in tallies]
    shares = [sum(each.trusted) / max(len(each.trusted), 1) for each in tallies]
    return ours.waits, [
        name,
        clocks,
        *(f"{rate:.0f}, {share:.1%}" for rate, share in zip(rates, shares, strict=True)),
        f"{rates[2] / rates[1]:.2f}" if shares[1] < 0.01 else "not enough",
        f"{ours.trusted_jobs / ours.jobs:.1%}",
        str(len(ours.waits)),
        median_error(ours.waits),
        median_error([(ours.waits[number][0], best) for number, best in ours.foreseen_s.items()]),
        median_error([wait for wait in ours.waits if wait[0] >= LONG_WAIT_S]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--model", action="append", choices=MODELS)
    args = parser.parse_args()
    print("Simulated. Each policy: trusted laps per phone-hour, and the share of them throttled.\n")
    heads = ["Model", "Clocks", "No wait", f"{SLEEP_S} s a job", "coldlap", f"Against {SLEEP_S} s"]
    heads += [
        "Jobs trusted",
        "Waits",
        "Estimate off by",
        "Best possible",
        f"Waits ≥ {LONG_WAIT_S} s",
    ]
    print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    waits = []
    for name, clocks in itertools.product(args.model or MODELS, CLOCKS):
        its_waits, cells = row(name, clocks, args.days)
        waits += its_waits
        print("|", " | ".join(cells), "|", flush=True)
    print(
        f"\nOver all {len(waits)} waits the estimate is off by {median_error(waits)} in the median."
    )


if __name__ == "__main__":
    main()
