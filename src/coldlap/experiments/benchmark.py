"""`coldlap run`: each job is measured alone, and its result joins a series.

Its run spans machines and publishes, so it has a flow of its own: `flows/benchmark.py`.
"""

from collections.abc import Iterator

from coldlap.core.request import Request
from coldlap.core.result import Run
from coldlap.experiments.base import Experiment, Group, Planner
from coldlap.measure.strategies import UntilPrecise
from coldlap.output.blocks import Block, Note
from coldlap.output.results import delivery_notes, result_blocks


class Benchmark(Experiment[Request, Run]):
    """Export models, measure them on a cool device, and store and publish the results."""

    label = "Run"
    request, answer = Request, Run
    gates = ("unsure",)

    def plan(self, planner: Planner, request: Request) -> list[Group]:
        return [
            Group({job.title: job}, UntilPrecise(job.sampling)) for job in planner.jobs(request)
        ]

    def blocks(self, answer: Run) -> Iterator[Block]:
        yield from result_blocks(answer.results)
        yield from delivery_notes(answer.published)
        if any(result.fault == "lab" for result in answer.results):
            resume = f"`coldlap run --resume {answer.run}` measures what is missing."
            yield Note(f"The lab failed, not the program. {resume}", "warn")

    def outcomes(self, answer: Run) -> Iterator[str]:
        for result in answer.results:
            yield result.status
            yield from (each.gate_outcome for each in result.requirements)
