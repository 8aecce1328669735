"""Makes a benchmark's request from a flow's parameters. Labs' own flows import it from here."""

from typing import Any

from coldlap.core.request import Request
from coldlap.lab.entries import from_parameters


def request_of(**given: Any) -> Request:
    """A benchmark's request, from those of a flow's parameters that belong to it."""
    return from_parameters(Request, {key: given.get(key) for key in Request.model_fields})
