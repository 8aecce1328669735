"""The read-only JSON API, and CSV. A function's docstring is its entry on the API's page."""

from collections.abc import Iterator
from typing import Annotated, Any, cast

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from coldlap.core.base import Record
from coldlap.core.change import Change
from coldlap.core.comparison import Comparison
from coldlap.core.errors import InputError
from coldlap.core.result import Point, Result, Series
from coldlap.experiments.choose.answer import Choice
from coldlap.experiments.profile import trace_of
from coldlap.experiments.profile.answer import Profile
from coldlap.output.results import as_csv
from coldlap.store.results import newest_results
from coldlap.store.series import count_series, matching, newest_points, series_where
from coldlap.web import asked
from coldlap.web.asked import PAGE_SIZE, Moment, PageNumber, PoolName, Search, Selected, found
from coldlap.web.attention import Attention, attention, scheduled_in
from coldlap.web.farm import Farm, farm_now
from coldlap.web.render import render
from coldlap.web.sides import SideBySide, Sides, side_by_side
from coldlap.web.site import Here

_MOST = 1000
Limit = Annotated[int, Query(ge=1, le=_MOST, description=f"At most {_MOST}.")]
After = Annotated[str, Query(description="The `next` of the page before.")]


class Problem(Record):
    error: str


class Results(Record):
    results: list[Result]
    next: str | None


class SeriesList(Record):
    series: list[Series]
    total: int


class Points(Record):
    series: Series
    points: list[Point]


class Changes(Record):
    changes: list[Change]
    complete: bool
    """False while the newest results of a large store are still being searched."""


router = APIRouter(prefix="/api", responses={"4XX": {"model": Problem}})


@router.get("/attention")
def get_attention(site: Here) -> Attention:
    """What the overview shows first: changes, failures, broken limits, silence and sick devices."""
    return attention(site.db, site.changes(), scheduled_in(site.db))


@router.get("/series")
def get_all_series(
    site: Here, q: Search = "", pool: PoolName = "", page: PageNumber = 1
) -> SeriesList:
    """The series, by pool, model and config."""
    wanted = matching(q, pool=pool)
    listed = series_where(site.db, wanted, asked.offset_of(page), PAGE_SIZE)
    return SeriesList(series=listed, total=count_series(site.db, wanted))


@router.get("/series/{series_id}")
def get_series(
    site: Here, series_id: str, since: Moment = "", until: Moment = "", limit: Limit = _MOST
) -> Points:
    """The last points of a series, oldest first. Their times are Unix seconds."""
    start, end = asked.moment(since, "since"), asked.moment(until, "until")
    points = newest_points(site.db, [series_id], limit, since=start, until=end)[series_id]
    return Points(series=site.series(series_id), points=points)


@router.get("/results", response_model_exclude={"results": {"__all__": {"laps"}}})
def get_results(
    site: Here, wanted: Selected, limit: Limit = PAGE_SIZE, after: After = ""
) -> Results:
    """Results without their laps, newest first."""
    listed = newest_results(site.db, wanted, limit + 1, after)
    return Results(results=listed[:limit], next=listed[limit - 1].id if listed[limit:] else None)


@router.get(
    "/results.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
def get_results_csv(
    site: Here, wanted: Selected, metric: Annotated[str, Query(description="This one alone.")] = ""
) -> StreamingResponse:
    """Every matching result, newest first, with a line for each of its metrics."""

    def narrowed(result: Result) -> Result:
        kept = {name: each for name, each in result.metrics.items() if metric in ("", name)}
        return result.but(metrics=kept)

    def lines() -> Iterator[str]:
        header, after = as_csv([]), None
        yield header
        while batch := newest_results(site.db, wanted, _MOST, after):
            yield as_csv(map(narrowed, batch)).removeprefix(header)
            after = batch[-1].id

    download = {"Content-Disposition": 'attachment; filename="coldlap-results.csv"'}
    return StreamingResponse(lines(), headers=download, media_type="text/csv")


@router.get("/results/{result_id}")
def get_result(site: Here, result_id: str) -> Result:
    """One result with every lap and sample."""
    return site.result(result_id)


@router.get("/changes")
def get_changes(
    site: Here, series: Annotated[str, Query(description="A series' id.")] = ""
) -> Changes:
    """What `coldlap changes --all` lists, oldest first."""
    listed = site.changes()
    changes = [change for change in listed.changes if series in ("", change.series)]
    return Changes(changes=changes, complete=listed.complete)


@router.get("/compare")
def get_side_by_side(site: Here, sides: Sides) -> SideBySide:
    """The stored results of two commits, runtimes, configs or models, with verdicts."""
    if not (sides.a and sides.b):
        raise InputError("Give both a and b.")
    return side_by_side(site.db, sides)


@router.get("/comparisons/{comparison_id}")
def get_comparison(site: Here, comparison_id: str) -> Comparison:
    """A comparison that was measured in pairs."""
    return cast(Comparison, site.answer(comparison_id, Comparison.experiment)[1])


@router.get("/profiles/{profile_id}")
def get_profile(site: Here, profile_id: str) -> Profile:
    """The time of each operator, by kind and by instance."""
    return cast(Profile, site.answer(profile_id, Profile.experiment)[1])


@router.get("/profiles/{profile_id}/trace")
def get_trace(site: Here, profile_id: str) -> dict[str, Any]:
    """The same as a trace that Perfetto opens."""
    return trace_of(get_profile(site, profile_id))


@router.get("/choices/{choice_id}")
def get_choice(site: Here, choice_id: str) -> Choice:
    """An answer of `choose`, with every candidate and lap."""
    return cast(Choice, site.answer(choice_id, Choice.experiment)[1])


@router.get("/answers/{answer_id}")
def get_answer(site: Here, answer_id: str) -> Any:
    """The answer of any experiment, as its command prints it with `--json`."""
    return site.answer(answer_id)[1].model_dump(mode="json")


@router.get("/answers/{answer_id}/{file}", response_class=PlainTextResponse)
def get_answer_file(site: Here, answer_id: str, file: str) -> str:
    """A file that the experiment's command can write, by the name of its flag."""
    experiment, answer = site.answer(answer_id)
    return found(experiment.files.get(file), "file", file).text_of(answer)


@router.get("/farm")
def get_farm(site: Here) -> Farm:
    """Each unit as it was last seen, the queue, and Device Farm minutes."""
    site.poller.refresh(site.lab)
    return farm_now(site)


@router.get("", include_in_schema=False)
def reference(request: Request) -> Response:
    return render(request, "reference.html", spec=request.app.openapi(), type_of=_type_of)


def _type_of(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "enum" in schema:
        return " | ".join(f'"{each}"' for each in schema["enum"])
    if "anyOf" in schema:
        return " | ".join(map(_type_of, schema["anyOf"]))
    if "items" in schema:
        return f"[{_type_of(schema['items'])}]"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"{{name: {_type_of(values)}}}"
    return str(schema.get("type", "any"))
