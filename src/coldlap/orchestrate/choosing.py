"""The parameters and the task of the choose flow."""

from typing import Annotated, Any

from pydantic import Field

from coldlap.core.job import Request
from coldlap.experiments.choose.answer import Aim, Choice
from coldlap.lab.entries import from_parameters
from coldlap.lab.request import request_of
from coldlap.orchestrate.artifacts import show_markdown
from coldlap.orchestrate.context import this_run
from coldlap.orchestrate.session import current_lab
from coldlap.orchestrate.task import task
from coldlap.publish.choice import choice_markdown
from coldlap.steps import choose as choosing
from coldlap.store.home import Home

_CONFIGS = "The candidates. Left out, all that the model's file lists."
Configs = Annotated[
    list[str] | None, Field(description=_CONFIGS, json_schema_extra={"choices": "configs"})
]
Metric = Annotated[str | None, Field(description="Left out, latency or the decode rate.")]
Margin = Annotated[float | None, Field(description="The least lead that matters. Left out, 0.02.")]
Budget = Annotated[float | None, Field(description="Left out, 60 s on the host, else 3600 s.")]


def asked_in(**given: Any) -> tuple[Request, Aim]:
    """What the flow's parameters stand for. None means the default."""
    aim = from_parameters(Aim, {key: given.get(key) for key in Aim.model_fields})
    return request_of(**given), aim


@task("choose")
def choose(request: Request, aim: Aim) -> Choice:
    """Exports the candidates, races them, and puts the answer on the run's page."""
    with this_run() as run:
        choice = choosing.choose(current_lab(), Home.open(), request, aim, run)
    show_markdown(choice_markdown(choice), "choice")
    return choice
