"""Reads what an address asks for. An empty field of a form asks nothing."""

import time
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple, TypeVar

from fastapi import Depends, HTTPException, Query, Request
from starlette.datastructures import FormData

from coldlap.core.errors import InputError
from coldlap.core.result import Status
from coldlap.core.words import seconds_in
from coldlap.store.results import Selection
from coldlap.system.network import credentials

T = TypeVar("T")

PAGE_SIZE = 100
PageNumber = Annotated[int, Query(ge=1, le=10**6, description=f"Each has {PAGE_SIZE} series.")]
PoolName = Annotated[str, Query(description="A pool's name.")]
Search = Annotated[str, Query(description="Words that the model or the config must contain.")]
Moment = Annotated[
    str,
    Query(
        description="A span back from now, such as 7d, or a date or time, such as 2026-03-01. UTC."
    ),
]


class Paging(NamedTuple):
    number: int
    has_more: bool


def offset_of(page: int) -> int:
    return (page - 1) * PAGE_SIZE


def found(thing: T | None, what: str, name: str) -> T:
    if thing is None:
        raise HTTPException(404, f"There is no {what} {name!r}.")
    return thing


def name_in(form: FormData) -> str:
    """Who is asking: the name that was typed, or else the user who logged in."""
    return str(form.get("by", "")).strip()[:100] or (credentials() or "").partition(":")[0]


def moment(text: str, name: str) -> float | None:
    if not text.strip():
        return None
    try:
        return time.time() - seconds_in(text)
    except ValueError:
        pass
    try:
        at = datetime.fromisoformat(text.strip())
        return (at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        raise InputError(
            f"{name}: {text!r} is not a time. Write it like 7d or 2026-03-01."
        ) from None


def _selection(
    series: Annotated[str, Query(description="A series' id.")] = "",
    model: Annotated[str, Query(description="A model's full name.")] = "",
    pool: PoolName = "",
    run: Annotated[str, Query(description="A run's id.")] = "",
    commit: Annotated[str, Query(description="A commit, or its start.")] = "",
    status: Annotated[
        Literal[Status, "trusted", "untrusted", ""],
        Query(description="measured, trusted, untrusted, failed or skipped."),
    ] = "",
    since: Moment = "",
    until: Moment = "",
    unit: Annotated[str, Query(description="A device's id.")] = "",
    untrusted: Annotated[Literal["", "hide"], Query(description="hide leaves them out.")] = "",
    branches: Annotated[
        Literal["", "hide"], Query(description="hide leaves out pull requests and other branches.")
    ] = "",
) -> Selection:
    return Selection(
        series_id=series,
        models=model,
        pools=pool,
        run=run,
        commit=commit.strip(),
        status=status,
        since=moment(since, "since"),
        until=moment(until, "until"),
        device=unit,
        hide_untrusted=bool(untrusted),
        in_trend=bool(branches),
    )


Selected = Annotated[Selection, Depends(_selection)]


async def _posted(request: Request) -> FormData:
    return await request.form(max_files=0)


Posted = Annotated[FormData, Depends(_posted)]
