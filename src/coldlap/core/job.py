"""The jobs that a request becomes, and what a device needs for their laps."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import (
    Field,
    SerializeAsAny,
)

from coldlap.core.abilities import LoadMode
from coldlap.core.base import Params, Record, describe, digest
from coldlap.core.config import Config, Function
from coldlap.core.inputs import Expected, Feed, Inputs
from coldlap.core.model import Model, Samples
from coldlap.core.pool import Pool, Sampling
from coldlap.core.program import Program, Weights
from coldlap.core.request import Labels, Request
from coldlap.core.runtime import Build


class Export(Record):
    """One program to make."""

    model: Model
    config: str
    lowering: Config | None = None
    """The config's settings. None for a program that someone else exported."""
    weights: Weights
    params: Params = {}
    python: Path | None = None
    """The interpreter that exports it, where that is not coldlap's own."""
    evaluation: Samples = None
    """Data on which the finished program is scored. It has no part in making the program."""

    @property
    def data(self) -> Function | Path | None:
        """Its evaluation data, whether the export or a later step reads it."""
        return self.evaluation or self.model.data.evaluation

    @property
    def has_float_model(self) -> bool:
        """Whether there is a model in float to hold its program against."""
        is_quantized = self.lowering and self.lowering.is_prequantized
        has_base = self.model.base and self.weights != "seeded"
        return bool(has_base or not (self.model.source.pte or is_quantized))

    @property
    def id(self) -> str:
        return digest(self.model_dump(mode="json"))

    @property
    def suits_model(self) -> bool:
        return bool(self.lowering) or self.config in self.model.configs

    @property
    def title(self) -> str:
        return f"{self.model.name} {self.config} {describe(self.params)}".strip()


class Job(Record):
    id: str
    """The same each time its run is planned, and the id of its result."""
    run: str
    export: Export
    pool: SerializeAsAny[Pool]
    runtime: str
    runner: str | None = None
    build: Build | None
    """None for a job that is skipped, and in a plan that is only looked at."""
    params: Params
    """Those of the export and those of the laps."""
    load_mode: LoadMode | None = None
    """None where the runner's way of loading is not known."""
    context_tokens: int = 0
    feed: Feed = Feed()
    sampling: Sampling
    require: tuple[str, ...] = ()
    """The requirements of its request and of its model's file."""
    labels: Labels = Labels()
    scheduled: bool = False
    skip: str | None = None
    """Why it cannot run on its pool."""
    request: Request | None = Field(None, exclude=True, repr=False)
    """What it was planned for. None where the experiment itself finds its build."""
    lap_s: float | None = None
    """In a quote, how long each lap works, where that is known beforehand."""
    sides: int = 1
    """In a quote, how many of its laps in a row have to share a device."""

    @property
    def title(self) -> str:
        export = self.export
        return f"{export.model.name} {export.config} {describe(self.params)} on {self.pool.name}"


def by_pool(jobs: Iterable[Job]) -> list[tuple[Pool, list[Job]]]:
    """Each pool with the jobs that it will run."""
    found: dict[str, list[Job]] = {}
    for job in jobs:
        if not job.skip:
            found.setdefault(job.pool.name, []).append(job)
    return [(each[0].pool, each) for each in found.values()]


class Plan(Record):
    run: str
    request: Request
    jobs: tuple[Job, ...]

    @property
    def by_pool(self) -> list[tuple[Pool, list[Job]]]:
        return by_pool(self.jobs)

    @property
    def exports(self) -> list[Export]:
        """Each distinct program that a job will run."""
        return list({job.export.id: job.export for job in self.jobs if not job.skip}.values())


class Workload(Record):
    """All that a device needs for one lap."""

    program: Program
    build: Build
    runner: str
    params: Params
    """Always `threads`; for a language model also `prompt_tokens` and `new_tokens`."""
    context_tokens: int = 0
    """How many tokens are in a language model's cache before its prompt."""
    sustain_s: float = 0
    """If set, the lap works for so long without rest, and neither heat nor slowing marks it."""
    load_mode: LoadMode | None = None
    """None leaves it to the runner."""
    method: str = "forward"
    inputs: Inputs | None = None
    """None for a language model, which is fed token ids, and for a runner that takes none."""
    least_iterations: int = Field(1, exclude=True)
    """How many the lap must time, where a tail needs more than the pool takes."""
    iteration_ms: float | None = Field(None, exclude=True)
    """How long one takes, for a runner that must be told a count in place of a time."""
    cluster_cores: int = Field(0, exclude=True)
    """In a pair: how many cores the one cluster must have that both sides are to run on."""
    outputs: bool = Field(False, exclude=True)
    """Whether the lap should bring back the outputs of its first inference."""
    expected: Expected = Field(Expected(), exclude=True, repr=False)
    profile: bool = Field(False, exclude=True)
    """Whether it should trace its operators, which makes it slower."""

    @property
    def identity(self) -> str:
        """A hash of all that decides what a lap measures, and of no path on this machine."""
        program, inputs = self.program, self.inputs
        return digest(
            (program.sha256, program.tokenizer_sha256, program.companions, self.build.sha256),
            (self.runner, self.params, self.method, inputs and inputs.sha256),
            (self.least_iterations, self.outputs, self.profile),
            *filter(None, [self.sustain_s]),
        )


class PlannedJob(Record):
    model: str
    config: str
    weights: Weights
    pool: str
    runtime: str
    params: Params
    cached: bool
    skip: str | None
    laps: int
    """The least that it takes."""
    expected_s: float | None
    """How long its laps hold a device, going by its series' latest results."""


class Preview(Record):
    jobs: tuple[PlannedJob, ...]
    notes: tuple[str, ...]
    """What is not set up, what it would cost, and whether the schedules fit these pools."""
