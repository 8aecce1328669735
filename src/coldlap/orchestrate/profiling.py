"""The parameters of the profile flow, and the way to run it from a command."""

from typing import Annotated, Any

from pydantic import Field

from coldlap.experiments.profile.answer import Profile
from coldlap.lab.entries import from_parameters
from coldlap.lab.lab import Lab
from coldlap.orchestrate.calling import run_flow
from coldlap.steps.profile import ProfileRequest, plan_sides
from coldlap.store.home import Home

First = Annotated[str, Field(description="What to profile: MODEL[:CONFIG][@RUNTIME].")]
Second = Annotated[str | None, Field(description="A second side, to see what grew and shrank.")]
Laps = Annotated[int | None, Field(description="How many traced laps each side gets. Left out, 6.")]


def request_of(**given: Any) -> ProfileRequest:
    """The request that the flow's parameters stand for. None means the default."""
    return from_parameters(ProfileRequest, given)


def run_profile(lab: Lab, home: Home, request: ProfileRequest) -> Profile:
    """Runs the lab's profile flow."""
    plan_sides(lab, home, request, resolve=False)
    parameters = request.model_dump(mode="json", exclude_defaults=True)
    found: Profile = run_flow(lab, home, "profile", parameters)
    return found
