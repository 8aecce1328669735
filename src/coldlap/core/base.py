"""What every model in coldlap is built on."""

import hashlib
import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, StringConstraints

Value = int | float | str | bool
Params = dict[str, Value]

# Names end up in paths, object keys and the PyTorch dashboard's rows, which it joins with ";".
Name = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x20;,:@]+$", max_length=200)]


class Record(BaseModel):
    """A fact that coldlap made. It is checked when made and never changes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields replaced, which is checked like a new one."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)!r}")
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return self.model_validate(given | changes, by_name=True)


class Spec(Record):
    """Settings that a user wrote, in which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def digest(*parts: object) -> str:
    """A SHA-256 of JSON values that does not depend on the order of keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def describe(params: Params) -> str:
    """The parameters as `--set` takes them."""
    return " ".join(
        f"{key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in params.items()
    )


def as_identity(params: Params) -> Params:
    """The parameters as they identify a series, where true and 1 are the same value."""
    return {key: int(value) if isinstance(value, bool) else value for key, value in params.items()}
