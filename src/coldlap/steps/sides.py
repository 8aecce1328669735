"""Turns a side's name, or a stored result, into what a device needs for a lap."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from coldlap.core.base import Params, Spec, describe
from coldlap.core.comparison import Side
from coldlap.core.errors import InputError
from coldlap.core.job import Job, Labels, Request, Shapes
from coldlap.core.result import Result
from coldlap.lab.lab import Lab
from coldlap.lab.models import is_program
from coldlap.lab.plan import plan
from coldlap.measure.programs import export, stored_program
from coldlap.measure.workloads import stored_workload, with_expected_outputs, workload_of
from coldlap.runtimes.builds import stored_build
from coldlap.store.home import Home

_SIDE = re.compile(
    r"(?P<model>.+\.b?pte|[^:@]+)(?::(?P<config>[^:@]+))?(?:@(?P<runtime>[^:@]+))?", re.I
)


class SideOptions(Spec):
    """What the sides of a comparison share."""

    pool: str = "host"
    params: Params = {}
    weights: Literal["pretrained", "seeded"] | None = None
    tokenizer: Path | None = None
    method: str | None = None
    inputs: Path | None = None
    shapes: Shapes = {}
    labels: Labels = Labels()


def plan_side(
    lab: Lab, home: Home, side: str, setting: SideOptions, *, resolve: bool = True
) -> Job:
    """`side` is `MODEL[:CONFIG][@RUNTIME]`, where MODEL may be a `.pte` file."""
    if not (found := _SIDE.fullmatch(side.strip())):
        raise InputError(f"{side!r} is no side. Write MODEL[:CONFIG][@RUNTIME], or a .pte file.")
    is_file = is_program(found["model"])
    request = Request(
        models=(found["model"],),
        configs=(found["config"],) if found["config"] else None,
        pools=(setting.pool,),
        runtime=found["runtime"],
        params={name: (value,) for name, value in setting.params.items()},
        weights=None if is_file else setting.weights,
        tokenizer=setting.tokenizer if is_file else None,
        method=setting.method,
        inputs=setting.inputs,
        shapes=setting.shapes,
    )
    job, *others = plan(lab, home, request, resolve=resolve).jobs
    if others:
        choices = "; ".join(describe(each.params) for each in (job, *others[:3]))
        raise InputError(
            f"{side} stands for several jobs ({choices}), and a side is one. "
            "Name one method with --method, and one shape for each input."
        )
    if job.skip:
        raise InputError(f"{side} cannot run on {setting.pool}: {job.skip}")
    return job


def side_of(home: Home, job: Job, label: str) -> Side:
    """Exports the job's program, unless it is cached."""
    workload = workload_of(home, job, export(home, job.export))
    return Side(label=label, workload=with_expected_outputs(home, job, workload))


def stored_side(lab: Lab, home: Home, result: Result, span: Sequence[Result] = ()) -> Side:
    """The very program, runtime, parameters and inputs that a result was measured with.

    `span` is the oldest and the newest result of a change. All sides within it are fed like the
    newest and loaded like the oldest, so that they differ only by their programs and runtimes.
    """
    if not result.program or not result.build:
        raise InputError(
            f"The result {result.id} has no program: it was imported, skipped or not exported."
        )
    program = stored_program(home, result.program)
    build = stored_build(result.build, home, lab.runtimes.values())
    commit = f" at {result.commit[:12]}" if result.commit else ""
    label = f"runtime {build.name}{commit} ({build.sha256[:8]}), program {program.sha256[:8]}"
    if span:
        result = result.but(load_mode=span[0].load_mode)
        if result.inputs in ((), span[-1].inputs):
            result = result.but(inputs_sha256=span[-1].inputs_sha256)
    return Side(label=label, workload=stored_workload(home, result, program, build))
