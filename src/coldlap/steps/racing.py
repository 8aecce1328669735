"""Races the candidates of one pool on one device."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.job import Job, Workload
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim
from coldlap.core.requirement import KNOWN_BEFORE_LAPS, Check, Requirement
from coldlap.experiments.choose.answer import Aim, Candidate, PoolChoice, cost_in
from coldlap.experiments.choose.race import Final, Race
from coldlap.judge.figures import metrics_of
from coldlap.judge.ratios import pairs_of, ratio_over
from coldlap.judge.requirements import check, figures_of, least_iterations
from coldlap.measure.loop import Measurement
from coldlap.measure.programs import export
from coldlap.measure.workloads import with_expected_outputs, workload_of
from coldlap.steps.paired import default_budget_s
from coldlap.store.home import Home

log = logging.getLogger(__name__)


class _Entrant(NamedTuple):
    candidate: Candidate
    workload: Workload


class PoolRace:
    def __init__(self, home: Home, jobs: dict[str, Job], aim: Aim, speed: str) -> None:
        """`jobs` are by the names of their candidates."""
        self._home, self._jobs, self._aim, self._speed = home, jobs, aim, speed
        self._first = min(jobs.values(), key=lambda job: bool(job.skip))
        self._pool = self._first.pool
        self._requirements = list(map(Requirement.parse, self._first.require))
        self.candidates: dict[str, Candidate] = {}

    def run(self) -> PoolChoice:
        """A candidate that fails on the device is ruled out, and the others start again."""
        entrants = [each for name in self._jobs if (each := self._enter(name))]
        while entrants:
            try:
                return self._race(entrants)
            except ProgramError as error:
                self._fail(entrants.pop(error.slot or 0).candidate, error)
        return PoolChoice(pool=self._pool.name)

    def _enter(self, name: str) -> _Entrant | None:
        """Exports it, and rules it out at once for all that is known without a device."""
        job, what = self._jobs[name], self._jobs[name].export
        about = {"model": what.model.name, "config": what.config, "params": job.params}
        candidate = self._note(
            Candidate(name=name, pool=job.pool.name, ruled_out=job.skip, **about)
        )
        if job.skip:
            return None
        try:
            program = export(self._home, what)
            early = [each for each in self._requirements if each.metric in KNOWN_BEFORE_LAPS]
            size = {"size_mb": figures_of(program)["size_mb"]}
            candidate = candidate.but(program=program, quality=program.quality, metrics=size)
            candidate = self._judged(candidate, [check(each, {}, 0, program) for each in early])
            if candidate.ruled_out:
                return None
            workload = workload_of(self._home, job, program)
            workload = with_expected_outputs(self._home, job, workload)
        except ProgramError as error:
            self._fail(candidate, error)
            return None
        least = least_iterations([self._speed, *(each.metric for each in self._requirements)])
        return _Entrant(candidate, workload.but(least_iterations=least))

    def _race(self, entrants: Sequence[_Entrant]) -> PoolChoice:
        pool, aim, first = self._pool, self._aim, self._first
        known = [cost_in(each.candidate, aim.metric or "") or 0 for each in entrants]
        race = Race(
            ranks=[sorted(known).index(cost) for cost in known],
            metric=self._speed,
            margin=aim.margin,
            requirements=[r for r in self._requirements if r.metric not in KNOWN_BEFORE_LAPS],
            most_rounds=max(pool.sampling.max_laps, 30),
            budget_s=aim.budget_s or 2 * default_budget_s(pool),
            seed=" ".join(self._jobs),
            at_once=pool.abilities.costly_batches,
        )
        claim = Claim(holder=f"the candidates for {first.export.model.name}", run=first.run)
        measurement = Measurement(self._home, pool, claim, [each.workload for each in entrants])

        def on_lap(lap: Lap) -> None:
            if self._speed not in lap.figures:
                raise InputError(f"The runner gives no {self._speed} here. Name another --metric.")

        device = measurement.run(race, on_lap)
        final = race.replay(measurement.batches)
        assert isinstance(final, Final)
        if all(lap.marks for lap in measurement.laps):
            raise DeviceError(
                f"No lap met the pool's conditions: {measurement.laps[-1].marks[0]}. "
                "Let the device rest."
            )
        measured = [
            self._measured(each.candidate, side, measurement.laps, final.laps)
            for side, each in enumerate(entrants)
        ]
        ranking = [side for side in final.ranking if not measured[side].ruled_out]
        found = PoolChoice(
            pool=pool.name,
            best=measured[ranking[0]] if ranking else None,
            device=device,
            clocks=pool.clock_mode,
            build=first.build,
            runner=first.runner,
            laps=tuple(measurement.laps),
        )
        if len(ranking) < 2:
            return found
        return self._with_lead(found, measured, race, ranking[:2], final.laps or measurement.laps)

    def _with_lead(
        self,
        found: PoolChoice,
        measured: Sequence[Candidate],
        race: Race,
        top: list[int],
        laps: Sequence[Lap],
    ) -> PoolChoice:
        """If the fresh laps show the runner-up to be the better one, the two change places."""
        for best, other in (top, top[::-1]):
            pairs = pairs_of(laps, best, other) or pairs_of(found.laps, best, other)
            ratios = [pair.ratios[self._speed] for pair in pairs if not pair.marks]
            if not ratios:
                break
            lead = ratio_over(self._speed, ratios, race.margin, fixed=True)
            if lead.verdict != "faster" or race.ranks[best] != race.ranks[other]:
                return found.but(best=measured[best], runner_up=measured[other].name, lead=lead)
        return found

    def _measured(
        self, candidate: Candidate, side: int, laps: Sequence[Lap], fresh: Sequence[Lap]
    ) -> Candidate:
        own, fresh = ([lap for lap in each if lap.side == side] for each in (laps, fresh))
        good = [lap for lap in fresh or own if not lap.marks]
        candidate = candidate.but(laps=len(own), finalist=bool(fresh))
        if not good:
            return self._note(candidate.but(ruled_out=f"Every lap was marked: {own[-1].marks[0]}."))
        candidate = candidate.but(metrics=metrics_of(good) | candidate.metrics)
        checks = [
            check(each, candidate.metrics, len(good), candidate.program)
            for each in self._requirements
        ]
        return self._judged(candidate, checks)

    def _judged(self, candidate: Candidate, checks: Sequence[Check]) -> Candidate:
        broken = " ".join(each.in_words for each in checks if not each.holds)
        return self._note(candidate.but(requirements=checks, ruled_out=broken or None))

    def _fail(self, candidate: Candidate, error: ProgramError) -> None:
        log.warning("%s is ruled out: %s", candidate.name, error)
        self._note(candidate.but(ruled_out=str(error), failed=True))

    def _note(self, candidate: Candidate) -> Candidate:
        self.candidates[candidate.name] = candidate
        return candidate
