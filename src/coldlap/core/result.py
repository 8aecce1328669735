"""A result, which is the outcome of a job, and a series of results over time."""

from datetime import datetime
from typing import Literal, Self

from coldlap.core.abilities import LoadMode
from coldlap.core.answer import Answer
from coldlap.core.base import Params, Record, as_identity, describe, digest
from coldlap.core.inputs import InputType, Origin, OutputCheck
from coldlap.core.job import Job
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.core.pool import ClockMode, Device, Platform
from coldlap.core.program import Program, Weights
from coldlap.core.request import Labels
from coldlap.core.requirement import Check
from coldlap.core.runtime import Build

Status = Literal["measured", "failed", "skipped"]

PROCEDURE = 2
"""Raise it with any change to how laps are taken that can move a series. In 2, laps warm up for
longer, use fast cores, and count only at the device's usual speed."""

_UNNAMED_IN_SERIES = (None, "python", "executor_runner", "llama_main", "xctest")
"""The runners that a series' id leaves out. Changing this list would split stored series."""
_ORIGINS = {
    "file": "from the file",
    "bundle": "from the bundle",
    "generated": "generated",
    "runner": "of ones",
}


class Result(Record):
    id: str
    run: str
    model: str
    config: str
    weights: Weights
    pool: str
    platform: Platform | None = None
    device: str | None = None
    runtime: str
    runner: str | None = None
    params: Params = {}
    context_tokens: int = 0
    """How many tokens were in a language model's cache before its prompt."""
    load_mode: LoadMode | None = None
    """It is among `params` too, unless it is the default. None where it is not known."""
    clocks: ClockMode = "free"
    procedure: int = 1
    """The version of coldlap's way of measuring. See `PROCEDURE`."""
    status: Status
    trusted: bool = False
    precise: bool | None = None
    """Whether its interval is as narrow as its pool aims at. None where that is not known."""
    reasons: tuple[str, ...] = ()
    """Why it failed, was skipped or is not trusted."""
    fault: Literal["program", "lab"] | None = None
    """Whose failure it was."""
    retryable: bool = False
    """The lab failed in a way that may pass, such as a killed process or an unplugged phone."""
    notes: tuple[str, ...] = ()
    program: Program | None = None
    method: str | None = None
    inputs: tuple[InputType, ...] = ()
    inputs_sha256: str | None = None
    """None where the runner made up its own, and for a language model."""
    inputs_origin: Origin | None = None
    inputs_at_bound: tuple[int, ...] = ()
    """The indexes of the dynamic inputs that were fed at their largest shape."""
    output: OutputCheck = OutputCheck()
    metrics: dict[str, Estimate] = {}
    samples_needed: dict[str, int] = {}
    """The tails that are left out, with the samples that each lap would need for them."""
    requirements: tuple[Check, ...] = ()
    laps: tuple[Lap, ...] = ()
    build: Build | None = None
    unit: Device | None = None
    """The device in full, with its fingerprint."""
    labels: Labels = Labels()
    ended_at: datetime
    held_s: float | None = None
    """How long it held the device, cooling between laps included."""
    waited_s: float | None = None
    """How long it waited for the device."""
    device_minutes: float | None = None
    """What a cloud counted for it."""

    @classmethod
    def of(cls, job: Job, status: Status, ended_at: datetime, *reasons: str) -> Self:
        """A job's result before anything is known about its device or laps."""
        return cls(
            id=job.id,
            run=job.run,
            model=job.export.model.name,
            config=job.export.config,
            weights=job.export.weights,
            pool=job.pool.name,
            platform=job.pool.platform,
            runtime=job.runtime,
            runner=job.runner,
            params=job.params,
            context_tokens=job.context_tokens,
            load_mode=job.load_mode,
            clocks=job.pool.clock_mode,
            procedure=PROCEDURE,
            status=status,
            reasons=reasons,
            requirements=tuple(Check(requirement=text) for text in job.require),
            build=job.build,
            labels=job.labels,
            ended_at=ended_at,
        )

    @property
    def series(self) -> str:
        """The id shared by all results that may be drawn on one line."""
        identity = (self.model, self.config, self.weights, self.pool, self.clocks, self.runtime)
        if self.runner not in _UNNAMED_IN_SERIES:
            return digest(identity, as_identity(self.params), self.runner)[:16]
        return digest(identity, as_identity(self.params))[:16]

    @property
    def title(self) -> str:
        what = f"{self.model} {self.config} {describe(self.params)}".strip()
        return f"{what} on {self.pool}"

    def describe_inputs(self) -> str:
        """For a table's cell. It is empty for `forward` on the model's own inputs."""
        shapes = [
            f"{each} (upper bound)" if index in self.inputs_at_bound else str(each)
            for index, each in enumerate(self.inputs)
        ]
        origin = _ORIGINS.get(self.inputs_origin or "model")
        is_named = self.method in (None, "forward", self.params.get("method"))
        if is_named and not (shapes and (origin or self.inputs_at_bound)):
            return ""
        shown = ", ".join(shapes[:3] + ["…"] * (len(shapes) > 3))
        return " ".join(filter(None, [None if is_named else f"{self.method}:", shown, origin]))

    @property
    def counted_laps(self) -> int:
        """How many laps are behind its figures."""
        return sum(not lap.marks for lap in self.laps) or len(self.laps)

    @property
    def commit(self) -> str | None:
        return self.labels.commit or (self.build.commit if self.build else None)

    @property
    def simulated(self) -> bool:
        return bool(self.unit and self.unit.simulated)


class Delivery(Record):
    """One file of v3 records, and where it went."""

    location: str
    error: str | None = None
    """Why it is still in the outbox."""


class Run(Answer):
    """The outcome of the jobs that were asked for together."""

    experiment = "benchmark"

    run: str
    results: tuple[Result, ...]
    published: tuple[Delivery, ...] = ()

    @property
    def title(self) -> str:
        return ", ".join(dict.fromkeys(result.model for result in self.results))

    @property
    def failed(self) -> list[Result]:
        return [result for result in self.results if result.status == "failed"]


class Series(Record):
    id: str
    model: str
    config: str
    weights: str
    pool: str
    clocks: str
    runtime: str
    params: Params
    simulated: bool
    last_at: float
    last_result: str
    last_trusted_at: float | None
    last_trusted_result: str | None

    @property
    def title(self) -> str:
        what = f"{self.model} {self.config} {describe(self.params)}".strip()
        return f"{what} on {self.pool}"


class Point(Record):
    """As much of a result as a trend needs."""

    id: str
    ended_at: float
    status: Status
    trusted: bool
    device: str | None
    commit: str | None
    program_sha256: str | None
    build_sha256: str | None
    metrics: dict[str, Estimate]


class Silence(Record):
    """A series that a schedule should feed, and that has had no trusted result for too long."""

    series: str
    title: str
    deployment: str
    every_s: float
    silent_s: float
    reported: bool
