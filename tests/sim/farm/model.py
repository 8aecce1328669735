"""Holds requests and answers against botocore's model of the service."""

from functools import cache

import botocore.session
from botocore.validate import ParamValidator


class Refusal(Exception):
    def __init__(self, code, message, status=400):
        super().__init__(message)
        self.code, self.status = code, status


@cache
def _service():
    return botocore.session.get_session().get_service_model("devicefarm")


def mismatches(operation, side, value, allowed=()):
    """What is wrong with a value as the `input` or `output` of an operation."""
    shape = getattr(_service().operation_model(operation), f"{side}_shape")
    report = ParamValidator().validate(value, shape)
    if report.has_errors():
        return [report.generate_report()]
    return list(_beyond_bounds(value, shape, allowed))


def _beyond_bounds(value, shape, allowed):
    """botocore itself checks neither enums nor upper bounds."""
    if shape.type_name == "structure":
        for key, member in value.items():
            yield from _beyond_bounds(member, shape.members[key], allowed)
    elif shape.type_name == "list":
        for item in value:
            yield from _beyond_bounds(item, shape.member, allowed)
    elif shape.type_name == "string":
        if shape.enum and value not in (*shape.enum, *allowed):
            yield f"{value!r} is no {shape.name}"
        if len(value) > shape.metadata.get("max", len(value)):
            yield f"a {shape.name} is too long"
