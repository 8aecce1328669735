"""`compare A B`: two programs, configs or runtimes of a lab."""

from coldlap.core.base import Params, describe
from coldlap.core.comparison import Comparison, Side, StoppingRule
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.job import Job
from coldlap.core.metric import require_metric
from coldlap.core.result import Result
from coldlap.lab.lab import Lab
from coldlap.lab.runtimes import require_true, runtime_on
from coldlap.measure.record import failure
from coldlap.steps.operators import with_operators
from coldlap.steps.paired import compare_sides
from coldlap.steps.sides import SideOptions, plan_side, side_of
from coldlap.store.home import Home
from coldlap.store.results import save_results
from coldlap.system.clock import now


class CompareRequest(SideOptions):
    """Is B slower than A? A side is `MODEL[:CONFIG][@RUNTIME]` or a `.pte` file."""

    a: str
    b: str
    params_a: Params = {}
    params_b: Params = {}
    """Parameters of one side alone."""
    rule: StoppingRule = StoppingRule()


def compare(lab: Lab, home: Home, request: CompareRequest, run: str | None = None) -> Comparison:
    """One that cannot be made leaves a failed result, so that a report does not pass it over."""
    first, second = plan_both(lab, home, request)
    jobs, sides = (first, second), list[Side]()
    owns = (request.a, request.params_a), (request.b, request.params_b)
    try:
        for job, (name, params) in zip(jobs, owns, strict=True):
            sides.append(side_of(home, job, f"{name} {describe(params)}".strip()))
        a, b = sides
        found = compare_sides(home, first.pool, a, b, request.rule, labels=request.labels, run=run)
    except (ProgramError, DeviceError) as error:
        at_fault = error.slot if isinstance(error, ProgramError) else None
        job = jobs[min(len(sides), 1) if at_fault is None else at_fault]
        outline = Result.of(job.but(labels=request.labels), "failed", now())
        about = f"It was to be compared: {request.b} (B) against {request.a} (A)."
        save_results(home.db, [failure(outline, error).but(notes=(about,))])
        raise
    return with_operators(home, first.pool, found)


def plan_both(
    lab: Lab, home: Home, request: CompareRequest, *, resolve: bool = True
) -> tuple[Job, Job]:
    """All that is wrong with a request is found here, before anything is exported."""
    require_metric(request.rule.metric)
    a, b = (
        plan_side(lab, home, side, request.but(params=request.params | own), resolve=resolve)
        for side, own in ((request.a, request.params_a), (request.b, request.params_b))
    )
    if b.build:
        spec = runtime_on(lab, b.pool, b.runtime)
        require_true(request.labels, spec, b.build.commit, b.build.version)
    if a.export.model.is_language != b.export.model.is_language:
        raise InputError(
            f"Only one of {request.a} and {request.b} is a language model, so their times mean "
            "different things. If a .pte file is one too, add --tokenizer."
        )
    if request.tokenizer and not (a.export.model.tokenizer or b.export.model.tokenizer):
        raise InputError("--tokenizer goes only with a .pte file. A lab's model names its own.")
    return a, b
