"""`coldlap scaling MODEL --threads 1,2,4`: how much faster each further thread makes a model."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field, PositiveInt

from coldlap.core.answer import Answer, Measured
from coldlap.core.base import Record
from coldlap.core.errors import DeviceError
from coldlap.core.metric import Estimate
from coldlap.core.request import OnOnePool, Option
from coldlap.core.words import with_interval
from coldlap.experiments.base import Experiment, Group, Planner
from coldlap.judge.intervals import estimate
from coldlap.measure.strategies import Rounds, believed_rounds
from coldlap.output.blocks import Block, Chart, Dot, Sentence, Table


class ScalingRequest(OnOnePool):
    model: Annotated[str, Option("MODEL", "", "side")]
    """MODEL[:CONFIG][@RUNTIME], or a .pte file."""
    threads: Annotated[tuple[PositiveInt, ...], Field(min_length=2), Option("N", kind="names")] = (
        1,
        2,
    )
    """The thread counts. Each is held against the first."""
    rounds: Annotated[int, Field(ge=2, le=100), Option("N")] = 6
    """How many laps each thread count gets."""


class Speedup(Record):
    threads: int
    times: Estimate


class Scaling(Answer):
    experiment = "scaling"

    label: str
    speedups: tuple[Speedup, ...]

    @property
    def title(self) -> str:
        best = max(self.speedups, key=lambda each: each.times.median)
        return f"{self.label} is fastest with threads={best.threads}."


class ThreadScaling(Experiment[ScalingRequest, Scaling]):
    """Measure how much faster each further thread makes a model."""

    label = "Scaling"
    request, answer = ScalingRequest, Scaling
    gates = ("slower",)

    def plan(self, planner: Planner, request: ScalingRequest) -> list[Group]:
        jobs = {
            f"threads={count}": planner.side(request.model, request, {"threads": count})
            for count in request.threads
        }
        rounds = Rounds.on(planner.lab.pool(request.pool), request.rounds, len(jobs))
        return [Group(jobs, rounds, usual_laps=request.rounds * len(jobs))]

    def conclude(self, request: ScalingRequest, measured: Sequence[Measured]) -> Scaling:
        (job,) = measured
        if not (rounds := believed_rounds(job.laps, len(job.sides))):
            raise DeviceError("No round of laps met the pool's conditions. Let the device rest.")
        latencies = [[lap.figures["latency_ms"] for lap in laps] for laps in rounds]
        speedups = [
            Speedup(
                threads=side.workload.params["threads"],
                times=estimate([each[0] / each[at] for each in latencies]),
            )
            for at, side in enumerate(job.sides)
        ]
        where = job.pool + " (simulated)" * job.device.simulated
        return Scaling(label=f"{job.sides[0].workload.program.model} on {where}", speedups=speedups)

    def blocks(self, answer: Scaling) -> Iterator[Block]:
        found = answer.speedups
        yield Sentence(answer.title)
        yield Table(
            [{"threads": str(s.threads), "speed-up": with_interval(s.times)} for s in found]
        )
        dots = [
            Dot(f"threads={s.threads}", Estimate(median=s.threads), s.times, is_joined=True)
            for s in found
        ]
        yield Chart("threads", "speed-up", dots)

    def outcomes(self, answer: Scaling) -> list[str]:
        """More threads that are clearly slower fail `--fail-if-slower`."""
        return ["slower" for each in answer.speedups if (each.times.high or 1) < 1]
