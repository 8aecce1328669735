"""A request, as the flat parameters of the benchmark flow and back."""

from typing import Any

from pydantic import ValidationError

from coldlap.core.errors import InputError
from coldlap.core.job import Labels, Request
from coldlap.lab.entries import explain

BENCHMARK = "benchmark"
BENCHMARK_KEYS = (Request.model_fields.keys() | Labels.model_fields.keys() | {"ref"}) - {"labels"}


def request_of(**given: Any) -> Request:
    """None means the default. Parameters that are no part of a request are passed over."""
    fields = {key: given[key] for key in BENCHMARK_KEYS if given.get(key) is not None}
    if ref := str(fields.pop("ref", "")).strip():
        fields["runtime"] = f"{fields.get('runtime', '')}#{ref}"
    labels = {key: fields.pop(key) for key in Labels.model_fields if key in fields}
    try:
        return Request.model_validate(fields | {"labels": labels})
    except ValidationError as failure:
        error = failure.errors()[0]
        raise InputError(f"{'.'.join(map(str, error['loc']))}: {explain(error, Request)}") from None


def parameters_of(request: Request) -> dict[str, Any]:
    fields = request.model_dump(mode="json", exclude_none=True)
    labels = fields.pop("labels")
    return {key: value for key, value in (fields | labels).items() if value}
