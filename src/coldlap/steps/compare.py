"""`compare A B`: two programs, configs or runtimes of a lab."""

from coldlap.core.base import Params, describe
from coldlap.core.comparison import Comparison, StoppingRule
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.job import Job
from coldlap.core.result import Result
from coldlap.lab.lab import Lab
from coldlap.steps.operators import with_operators
from coldlap.steps.paired import Occasion, compare_sides
from coldlap.steps.pairs import SideError, blaming
from coldlap.steps.record import failure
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


def compare(lab: Lab, home: Home, question: CompareRequest, run: str | None = None) -> Comparison:
    """One that cannot be made leaves a failed result, so that a report does not pass it over."""
    first, second = plan_both(lab, home, question)
    occasion = Occasion(labels=question.labels, id=run)
    try:
        with blaming(lambda: 0):
            a = side_of(home, first, f"{question.a} {describe(question.params_a)}".strip())
        with blaming(lambda: 1):
            b = side_of(home, second, f"{question.b} {describe(question.params_b)}".strip())
        comparison = compare_sides(home, first.pool, a, b, question.rule, occasion)
    except (ProgramError, DeviceError) as error:
        job = first if isinstance(error, SideError) and not error.side else second
        outline = Result.of(job.but(labels=question.labels), "failed", now())
        about = f"It was to be compared: {question.b} (B) against {question.a} (A)."
        save_results(home.db, [failure(outline, error).but(notes=(about,))])
        raise
    return with_operators(home, first.pool, comparison)


def plan_both(
    lab: Lab, home: Home, question: CompareRequest, *, resolve: bool = True
) -> tuple[Job, Job]:
    """All that is wrong with a question is found here, before anything is exported."""
    a, b = (
        plan_side(lab, home, side, question.but(params=question.params | own), resolve=resolve)
        for side, own in ((question.a, question.params_a), (question.b, question.params_b))
    )
    if a.export.model.is_language != b.export.model.is_language:
        raise InputError(
            f"Only one of {question.a} and {question.b} is a language model, so their times mean "
            "different things. If a .pte file is one too, add --tokenizer."
        )
    if question.tokenizer and not (a.export.model.tokenizer or b.export.model.tokenizer):
        raise InputError("--tokenizer goes only with a .pte file. A lab's model names its own.")
    return a, b
