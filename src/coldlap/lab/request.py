"""Makes a benchmark's request from the parameters of a flow."""

from typing import Any

from coldlap.core.request import Request
from coldlap.lab.entries import from_parameters


def request_of(**given: Any) -> Request:
    """None means the default. Parameters that are no part of a request are passed over."""
    return from_parameters(Request, {key: given.get(key) for key in Request.model_fields})
