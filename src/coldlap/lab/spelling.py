"""Reads the keywords of a lab's files in any letter case."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from typing import Any

from pydantic_core import ErrorDetails

from coldlap.core.runtime import LATEST
from coldlap.plugins import POOLS, RECIPES, RUNNERS

# The keywords that no `Literal` lists, by their key.
_KEYWORDS: dict[str, Collection[str]] = {
    "kind": POOLS,
    "recipe": RECIPES,
    "runner": RUNNERS,
    "quality": ("top1", "cosine", "sqnr"),
    "release": (LATEST,),
}


def as_meant(data: dict[str, Any]) -> dict[str, Any]:
    meant = deepcopy(data)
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
