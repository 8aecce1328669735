"""The parameters of flows, with the help and the choices of Prefect's run form.

Each follows from a request's field. The named ones are for a lab's own flows.
"""

from functools import reduce
from operator import or_
from pathlib import Path
from types import GenericAlias, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import Field

from coldlap.core.request import BaseRequest, OnOnePool, Request


def parameter_of(kind: type[BaseRequest], name: str) -> Any:
    """The field's type in JSON's terms. The form's `choices` are filled in from the lab."""
    field, option = kind.model_fields[name], kind.options()[name]
    choices = "nothing" if option.kind == "file" else option.choices
    about = Field(
        description=field.description, json_schema_extra={"choices": choices} if choices else None
    )
    plain = _plain(field.annotation)
    return Annotated[
        plain if field.is_required() or default_of(kind, name) else plain | None, about
    ]


def default_of(kind: type[BaseRequest], name: str) -> object:
    """What the form starts with. None leaves it empty, which means the field's default."""
    default = kind.model_fields[name].default
    return default if isinstance(default, str | int | float) else None


def _plain(kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _plain(arguments[0])
    if origin is tuple:
        return GenericAlias(list, _plain(arguments[0]))
    if origin is dict:
        return GenericAlias(dict, (str, _plain(arguments[1])))
    if origin in (Union, UnionType):
        return reduce(or_, map(_plain, arguments))
    return str if kind is Path else kind


Resume = Annotated[
    str | None,
    Field(description="The id of a run. What it lacks is measured, and no other field is used."),
]
Models = parameter_of(Request, "models")
Configs = parameter_of(Request, "configs")
Pools = parameter_of(Request, "pools")
PoolName = parameter_of(OnOnePool, "pool")
Runtime = parameter_of(Request, "runtime")
Ref = parameter_of(Request, "ref")
Laps = parameter_of(Request, "laps")
Sweep = parameter_of(Request, "params")
WeightsChoice = parameter_of(Request, "weights")
Label = parameter_of(Request, "commit")
Tokenizer = parameter_of(Request, "tokenizer")
Method = parameter_of(Request, "method")
Inputs = parameter_of(Request, "inputs")
Shapes = parameter_of(Request, "shapes")
Require = parameter_of(Request, "require")
