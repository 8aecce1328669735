"""The parameters of the compare flow, and the way to run it from a command."""

from typing import Annotated, Any

from pydantic import Field

from coldlap.core.base import Params
from coldlap.core.comparison import Comparison, StoppingRule
from coldlap.core.job import Labels
from coldlap.lab.entries import from_parameters
from coldlap.lab.lab import Lab
from coldlap.orchestrate.calling import run_flow
from coldlap.steps.compare import CompareRequest, plan_both
from coldlap.store.home import Home

Side = Annotated[str, Field(description="MODEL[:CONFIG][@RUNTIME]. The ratio is b over a.")]
Shared = Annotated[Params | None, Field(description='For both sides, as in {"threads": 2}.')]
Own = Annotated[Params | None, Field(description="For this side alone.")]
Margin = Annotated[float, Field(description="The least change that matters: 0.01 is 1 %.")]
Budget = Annotated[float | None, Field(description="Left out, 30 s on the host, else 1800 s.")]
Pairs = Annotated[int | None, Field(description="A fixed number, in place of stopping early.")]
Metric = Annotated[str | None, Field(description="Left out, latency or the token rates decide.")]


def question_of(**given: Any) -> CompareRequest:
    """The request that the flow's parameters stand for. None means the default."""
    fields = {key: value for key, value in given.items() if value is not None}
    for group, kind in (("labels", Labels), ("rule", StoppingRule)):
        fields[group] = {key: fields.pop(key) for key in kind.model_fields if key in fields}
    return from_parameters(CompareRequest, fields)


def run_compare(lab: Lab, home: Home, request: CompareRequest) -> Comparison:
    """Runs the lab's compare flow."""
    plan_both(lab, home, request, resolve=False)
    fields = request.model_dump(mode="json", exclude_defaults=True)
    fields |= fields.pop("labels", {}) | fields.pop("rule", {})
    comparison: Comparison = run_flow(lab, home, "compare", fields)
    return comparison
