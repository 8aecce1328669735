"""Keywords in any letter case and numbers in quotes, which mean what they say."""

from collections.abc import Collection, Sequence
from typing import Any

from pydantic_core import ErrorDetails

from coldlap.core.runtime import LATEST
from coldlap.lab.yamlfile import number_in
from coldlap.plugins import POOLS, RECIPES, RUNNERS

# The keywords that no `Literal` lists, by their key.
_KEYWORDS: dict[str, Collection[str]] = {
    "kind": POOLS,
    "recipe": RECIPES,
    "runner": RUNNERS,
    "quality": ("top1", "cosine", "sqnr"),
    "release": (LATEST,),
}
# Where text is allowed too, so that pydantic would not make a number of it.
_NUMBERS = ("params", "settings", "shape")


def as_meant(data: dict[str, Any]) -> dict[str, Any]:
    meant: dict[str, Any] = _with_numbers(data, False)
    for key in _KEYWORDS.keys() & meant.keys():
        meant[key] = _keyword(meant[key], _KEYWORDS[key])
    return meant


def mend_keywords(data: dict[str, Any], errors: Sequence[ErrorDetails]) -> bool:
    """Respells the values that a `Literal` refused for their case. Says whether there was one."""
    mended = False
    for error in errors:
        given = error["input"]
        if (
            error["type"] == "literal_error"
            and (meant := _keyword(given, choices_in(error))) != given
        ):
            inside: Any = data
            for step in error["loc"]:
                has_step = step in (range(len(inside)) if isinstance(inside, list) else inside)
                if has_step and inside[step] == given:
                    inside[step], mended = meant, True
                elif has_step and isinstance(inside[step], dict | list):
                    inside = inside[step]
    return mended


def choices_in(error: ErrorDetails) -> list[str]:
    expected: str = error["ctx"]["expected"]
    return expected.replace(" or ", ", ").replace("'", "").split(", ")


def _keyword(given: Any, choices: Collection[str]) -> Any:
    if not isinstance(given, str) or given in choices:
        return given
    return next((each for each in choices if each.casefold() == given.casefold()), given)


def _with_numbers(value: Any, is_inside: bool) -> Any:
    if isinstance(value, dict):
        return {key: _with_numbers(v, is_inside or key in _NUMBERS) for key, v in value.items()}
    if isinstance(value, list):
        return [_with_numbers(each, is_inside) for each in value]
    return number_in(value) if is_inside and isinstance(value, str) else value
