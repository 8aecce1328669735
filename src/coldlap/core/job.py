"""The jobs that a request becomes, and what a device needs for their laps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    SerializeAsAny,
    StringConstraints,
    field_validator,
)

from coldlap.core.abilities import LoadMode
from coldlap.core.addresses import without_secrets
from coldlap.core.base import Params, Record, Spec, Value, describe, digest
from coldlap.core.config import Config
from coldlap.core.inputs import Expected, Feed, Inputs
from coldlap.core.model import Model
from coldlap.core.pool import Pool, Sampling
from coldlap.core.program import Program, Weights
from coldlap.core.requirement import RequirementText
from coldlap.core.runtime import Build

Names = Annotated[tuple[str, ...], Field(min_length=1)]
Shapes = dict[NonNegativeInt, Names]
"""The shapes to measure, such as `2x64`, by the index of the input."""
Label = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00]*$")]


class Labels(Spec):
    """What a run is said to measure. They go into its v3 records."""

    repo: Label | None = None
    branch: Label | None = None
    commit: Label | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _without_secrets(cls, label: object) -> object:
        """A CI job's address of its repository holds a token, which may be longer than a label."""
        return without_secrets(label) if isinstance(label, str) else label


def with_public_labels(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Drops the labels' secrets before Prefect stores the parameters.

    Any other address stays whole, because a lab's own flow may need its secret.
    """
    labels = {key: parameters.get(key) for key in Labels.model_fields}
    public = {key: without_secrets(text) for key, text in labels.items() if isinstance(text, str)}
    return {**parameters, **public}


class Request(Spec):
    """What was asked for. None means the default; an empty list is an error."""

    models: Names
    configs: Names | None = None
    pools: Names = ("host",)
    runtime: str | None = None
    laps: PositiveInt | None = None
    params: dict[str, Annotated[tuple[Value, ...], Field(min_length=1)]] = {}
    weights: Literal["pretrained", "seeded"] | None = None
    tokenizer: Path | None = None
    method: Label | None = None
    inputs: Path | None = None
    shapes: Shapes = {}
    require: tuple[RequirementText, ...] = ()
    labels: Labels = Labels()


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
    feed: Feed = Feed()
    sampling: Sampling
    require: tuple[str, ...] = ()
    """The requirements of its request and of its model's file."""
    labels: Labels = Labels()
    scheduled: bool = False
    skip: str | None = None
    """Why it cannot run on its pool."""

    @property
    def title(self) -> str:
        export = self.export
        return f"{export.model.name} {export.config} {describe(self.params)} on {self.pool.name}"


class Plan(Record):
    run: str
    request: Request
    jobs: tuple[Job, ...]

    @property
    def by_pool(self) -> list[tuple[Pool, list[Job]]]:
        """Each pool with the jobs that it will run."""
        found: dict[str, list[Job]] = {}
        for job in self.jobs:
            if not job.skip:
                found.setdefault(job.pool.name, []).append(job)
        return [(jobs[0].pool, jobs) for jobs in found.values()]

    @property
    def exports(self) -> list[Export]:
        """Each distinct program that a job will run."""
        return list({job.export.id: job.export for job in self.jobs if not job.skip}.values())


class Workload(Record):
    """All that a device needs for one lap."""

    program: Program
    build: Build
    runner: str | None = None
    """None in what earlier releases stored. `runners.base.runner_of` knows it all the same."""
    params: Params
    """Always `threads`; for a language model also `prompt_tokens` and `new_tokens`."""
    load_mode: LoadMode | None = None
    """None leaves it to the runner."""
    method: str = "forward"
    inputs: Inputs | None = None
    """None for a language model, which is fed token ids, and for a runner that takes none."""
    least_iterations: int = Field(1, exclude=True)
    """How many the lap must time, where a tail needs more than the pool takes."""
    outputs: bool = Field(False, exclude=True)
    """Whether the lap should bring back the outputs of its first inference."""
    expected: Expected = Field(Expected(), exclude=True, repr=False)
    profile: bool = Field(False, exclude=True)
    """Whether it should trace its operators, which makes it slower."""


class PlannedJob(Record):
    model: str
    config: str
    weights: Weights
    pool: str
    runtime: str
    params: Params
    cached: bool
    skip: str | None
    expected_s: float | None
    """From its series' latest results: the wait for a cool device, and the laps."""


class Preview(Record):
    jobs: tuple[PlannedJob, ...]
    notes: tuple[str, ...]
    """What is not set up, what it would cost, and whether the schedules fit these pools."""
