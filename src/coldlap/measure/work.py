"""The work of one run: it exports programs, and measures them in jobs that survive a crash."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from coldlap.core.answer import Measured, Side
from coldlap.core.base import digest
from coldlap.core.errors import InputError
from coldlap.core.job import Job
from coldlap.core.lease import Claim
from coldlap.core.model import Model, Source
from coldlap.core.pool import Pool
from coldlap.core.result import Result
from coldlap.lab.lab import Lab
from coldlap.lab.runtimes import Builds
from coldlap.measure.loop import Measurement
from coldlap.measure.programs import export, stored_program
from coldlap.measure.strategies import Strategy
from coldlap.measure.workloads import stored_workload, with_expected_outputs, workload_of
from coldlap.runtimes.builds import stored_build
from coldlap.store import answers, jobs, runs
from coldlap.store.home import Home

_FROM_THE_LOOP = ("device", "outputs", "spent_s", "held_s", "waited_s")


class Work:
    """A run that is repeated under its id asks for the same jobs in the same order.

    So each job has the same id again. One that had finished is not measured again, and a paid pool
    finds what it has booked for one that had not.
    """

    def __init__(self, lab: Lab, home: Home, run: str, *, scheduled: bool = False) -> None:
        self.lab, self.home, self.run, self._scheduled = lab, home, run, scheduled
        self._earlier = {each.id: each for each in answers.measured_in(home.db, run)}
        self._count = 0
        self.with_build = Builds(lab, home).added_to

    @contextmanager
    def going(self) -> Iterator[None]:
        """Inside, the programs that it uses are spared from pruning."""
        runs.begin_work(self.home.db, self.run)
        try:
            yield
        finally:
            self.home.db.patiently(lambda: runs.end_work(self.home.db, self.run))

    def side(self, job: Job, label: str | None = None) -> Side:
        """Builds the job's runtime and exports its program, unless they are cached."""
        if (job := self.with_build(job)).skip:
            raise InputError(f"{job.title} cannot run: {job.skip}")
        program = export(self.home, job.export, scheduled=self._scheduled)
        workload = with_expected_outputs(self.home, job, workload_of(self.home, job, program))
        return Side(label=label or job.export.title, workload=workload)

    def stored_side(self, result: Result, pool: Pool, span: Sequence[Result] = ()) -> Side:
        """The very program, runtime, parameters and inputs that a result was measured with.

        `span` is the oldest and the newest result of a change. All sides within it are fed like the
        newest and loaded like the oldest, so that they differ only by their programs and runtimes.
        """
        job = stored_job(self.lab, result, pool)
        assert result.program
        assert result.build
        program = stored_program(self.home, result.program)
        build = stored_build(result.build, self.home, self.lab.runtimes.values())
        commit = f" at {result.commit[:12]}" if result.commit else ""
        label = f"runtime {build.name}{commit} ({build.sha256[:8]}), program {program.sha256[:8]}"
        if span:
            result = result.but(load_mode=span[0].load_mode)
            if result.inputs in ((), span[-1].inputs):
                result = result.but(inputs_sha256=span[-1].inputs_sha256)
        workload = stored_workload(self.home, result, program, build)
        return Side(label=label, workload=with_expected_outputs(self.home, job, workload))

    def measure(
        self,
        pool: Pool,
        sides: Sequence[Side],
        strategy: Strategy,
        title: str,
        avoid: frozenset[str] = frozenset(),
    ) -> Measured:
        """Runs one job. A `ProgramError` has the index of the side that failed as its `slot`."""
        self._count += 1
        db, job = self.home.db, digest(self.run, self._count)[:16]
        workloads = [side.workload for side in sides]
        key, earlier = digest([each.identity for each in workloads]), self._earlier.get(job)
        # Traces are not stored, so a traced job is measured again.
        is_traced = any(each.profile for each in workloads)
        if earlier and earlier.is_finished and earlier.key == key and not is_traced:
            return earlier.but(sides=sides)
        claim = Claim(holder=title, job=job, run=self.run, scheduled=self._scheduled, avoid=avoid)
        measurement = Measurement(self.home, pool, claim, workloads)
        stored = len(jobs.laps_of(db, job))

        def save(*, is_finished: bool = False) -> Measured:
            measured = Measured(
                id=job,
                key=key,
                pool=pool.name,
                sides=tuple(sides),
                first_lap=stored + len(measurement.earlier_laps),
                batch_sizes=tuple(map(len, measurement.batches)),
                in_one_batch=pool.abilities.needs_one_batch,
                could_not_take_turns=pool.abilities.turns and not measurement.takes_turns,
                is_finished=is_finished,
                **{name: getattr(measurement, name) for name in _FROM_THE_LOOP},
            )
            answers.save_measured(db, self.run, self._count, measured)
            return measured

        measurement.run(strategy, save)
        measured = db.patiently(lambda: save(is_finished=True).with_laps(jobs.laps_of(db, job)))
        return measured.but(laps=measurement.laps)  # These have their traces.


def stored_job(lab: Lab, result: Result, pool: Pool) -> Job:
    """A job that stands for a stored result, in a plan."""
    if not result.program or not result.build:
        raise InputError(
            f"The result {result.id} has no program: it was imported, skipped or not exported."
        )
    program, own = result.program, lab.models.get(result.model)
    model = Model(name=result.model, source=Source(pte=program.path), tokenizer=program.tokenizer)
    model = model.but(min_device_sqnr_db=own.min_device_sqnr_db) if own else model
    return Job(
        **result.model_dump(include={"id", "run", "runtime", "runner", "params", "load_mode"}),
        export=lab.export(model, result.config, result.weights, {}),
        pool=pool,
        build=result.build,
        sampling=pool.sampling,
    )
