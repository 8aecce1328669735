"""What an experiment states. `frame.py` derives all the rest. docs/plugins.md is the guide."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from coldlap.core.answer import Answer, Measured
from coldlap.core.base import Params, describe
from coldlap.core.errors import InputError, unknown
from coldlap.core.job import Job
from coldlap.core.pool import Pool
from coldlap.core.request import BaseRequest, OnOnePool, Request, Shared, Sides, is_program
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.lab.preview import skip_without_weights
from coldlap.lab.schedules import skip_unagreed
from coldlap.measure.strategies import Strategy
from coldlap.measure.work import Work
from coldlap.output.blocks import Block
from coldlap.plugins import EXPERIMENTS
from coldlap.store.home import Home

R = TypeVar("R", bound=BaseRequest)
A = TypeVar("A", bound=Answer)

_SIDE = re.compile(
    r"(?P<model>.+\.b?pte|[^:@]+)(?::(?P<config>[^:@]+))?(?:@(?P<runtime>[^:@]+))?", re.I
)


class Group(NamedTuple):
    """Jobs that are measured together, on one device under one lease."""

    jobs: Mapping[str, Job]
    """By the label that the answer gives each."""
    strategy: Strategy
    usual_laps: int = 0
    """How many laps it takes in all, where the pool lets the strategy ask for them one by one.
    With 0, each job takes as many as its pool's sampling says."""

    @property
    def pool(self) -> Pool:
        return next(iter(self.jobs.values())).pool


def jobs_in(groups: Iterable[Group]) -> list[Job]:
    return [job for group in groups for job in group.jobs.values()]


@dataclass(frozen=True)
class Planner:
    """Turns what a request names into jobs. It exports, builds and reserves nothing."""

    lab: Lab
    home: Home
    pays_for_language_models: bool = True

    def jobs(self, request: Request) -> list[Job]:
        planned = plan(self.lab, self.home, request.with_whole_paths(), resolve=False)
        if not self.pays_for_language_models:
            planned = skip_unagreed(self.lab, planned)
        return list(skip_without_weights(self.home, planned).jobs)

    def side(self, side: str, request: OnOnePool, own: Params | None = None) -> Job:
        """The one job that `MODEL[:CONFIG][@RUNTIME]` stands for. MODEL may be a `.pte` file."""
        if not (found := _SIDE.fullmatch(side.strip())):
            raise InputError(
                f"{side!r} does not name a program. Write MODEL, MODEL:CONFIG or MODEL@RUNTIME, as "
                "in mv3@1.6.0, or give a .pte file."
            )
        shared = {key: getattr(request, key) for key in Shared.model_fields}
        shared["weights" if is_program(found["model"]) else "tokenizer"] = None
        job, *others = self.jobs(
            Request(
                **shared,
                **dict(request.labels),
                models=(found["model"],),
                configs=(found["config"],) if found["config"] else None,
                pools=(request.pool,),
                runtime=found["runtime"],
                params={name: (value,) for name, value in (request.params | (own or {})).items()},
            )
        )
        if others:
            choices = "; ".join(describe(each.params) for each in (job, *others[:3]))
            raise InputError(
                f"{side} stands for several jobs ({choices}), and a side is one. "
                "Name one method with --method, and one shape for each input."
            )
        if job.skip:
            raise InputError(f"{side} cannot run on {request.pool}: {job.skip}")
        return job

    def sides(self, request: Sides) -> dict[str, Job]:
        """The job of side A and that of any side B, by their labels."""
        if request.params_b and not request.b:
            raise InputError("--set-b needs a second side. Name one, or use --set.")
        found: dict[str, Job] = {}
        for side, own in ((request.a, request.params_a), (request.b, request.params_b)):
            if side:
                label = f"{side} {describe(own)}".strip()
                # The two sides may be the same, and a key cannot.
                found[label + " " * (label in found)] = self.side(side, request, own)
        if request.tokenizer and not any(job.export.model.tokenizer for job in found.values()):
            raise InputError("--tokenizer goes only with a .pte file. A lab's model names its own.")
        if request.weights and all(job.export.weights != request.weights for job in found.values()):
            raise InputError("A .pte file is already exported, so --weights cannot apply to it.")
        return found


class OutputFile(NamedTuple):
    """A file that the command can write besides its answer."""

    help: str
    kind: str
    """Such as "a trace"."""
    start: bytes
    """A pattern that the first bytes of such a file match. No other file is replaced."""
    text_of: Callable[[Any], str]


class Experiment(ABC, Generic[R, A]):
    """A way to measure. The first line of its docstring is the command's help."""

    label: ClassVar[str]
    """What one run of it is called, as in "Comparison"."""
    request: type[R]
    answer: type[A]
    gates: ClassVar[Sequence[str]] = ()
    """Which of `slower` and `unsure` its outcomes can be. Each gets a `--fail-if-` flag."""
    files: ClassVar[Mapping[str, OutputFile]] = {}
    """By the name of the flag that asks for each."""

    @property
    def name(self) -> str:
        return self.answer.experiment

    @abstractmethod
    def plan(self, planner: Planner, request: R) -> list[Group]:
        """All that it may measure, which is also what is quoted. Raises `InputError` to refuse."""

    def run(self, work: Work, request: R, groups: Sequence[Group]) -> A:
        """Measures each group. An experiment overrides this if one job decides the next."""
        measured = []
        for group in groups:
            sides = [work.side(job, label.strip()) for label, job in group.jobs.items()]
            title = f"a {self.label.lower()} of {' and '.join(side.label for side in sides)}"
            measured.append(work.measure(group.pool, sides, group.strategy, title))
        return self.conclude(request, measured)

    def conclude(self, request: R, measured: Sequence[Measured]) -> A:
        """The answer that the laps of each group give. It is a pure function."""
        raise NotImplementedError

    def conclude_early(self, request: R, measured: Sequence[Measured]) -> A | None:
        """The answer of a run that was stopped, if the laps so far can give one."""
        return None

    @abstractmethod
    def blocks(self, answer: A) -> Iterable[Block]:
        """The answer for a person, in a terminal, in Markdown and on a page."""

    def outcomes(self, answer: A) -> Iterable[str]:
        """What decides the exit status: any of `failed`, `slower`, `broken` and `unsure`."""
        return ()


def experiment_named(name: str) -> Experiment[Any, Any]:
    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    experiment: Experiment[Any, Any] = EXPERIMENTS[name]()
    return experiment
