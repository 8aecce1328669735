"""The Compare page: two commits, runtimes, configs or models, in every series of either."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import ColumnElement

from coldlap.core.base import Record
from coldlap.core.comparison import Comparison
from coldlap.core.errors import ColdlapError, InputError, unknown
from coldlap.core.metric import METRICS
from coldlap.core.result import Point, Series
from coldlap.store.answers import list_answers, titles
from coldlap.store.database import Database
from coldlap.store.results import commits_starting, results_by_id
from coldlap.store.series import (
    commonest,
    matching,
    measured_at,
    names_of,
    neighbouring_commit,
    newest_points,
    programs_named,
    recent_commits,
    series_where,
)
from coldlap.system.clock import now
from coldlap.web.actions import obstacle
from coldlap.web.asked import (
    PAGE_SIZE,
    Moment,
    PageNumber,
    Paging,
    PoolName,
    Search,
    moment,
    offset_of,
)
from coldlap.web.levels import Contrast, contrast, metrics_to_show, trusted_points_of
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.wording import address, in_order, natural

router = APIRouter()


By = Literal["commit", "runtime", "config", "model"]
_MARGIN_PERCENT = 2
"""The precision at which a pool stops taking laps. Within less, few results could be `same`."""
_POINTS = 12
_IDENTITY = ("model", "config", "weights", "pool", "clocks", "runtime")
_NEWS = ("slower", "faster", "unsure", "same", None)
_COMMITS_TRIED = 20
_MOST_SERIES = 5000
_MOST_NAMES = 30


class Row(Contrast):
    series_a: Series | None
    series_b: Series | None
    mixed: bool = False
    """Two configs whose newest results are of different builds. They get no ratio."""
    alike: Contrast | None = None
    """For those, the same on the older side's build, if both ran on it."""
    one_build: bool = False
    """Two commits that were measured on the same build of the runtime."""

    @property
    def behind(self) -> Series | None:
        """The series that the newer build has not measured."""
        if not (self.mixed and self.a and self.b):
            return None
        return self.series_a if self.a.ended_at < self.b.ended_at else self.series_b


class SideBySide(Record):
    by: By
    a: str
    b: str
    rows: list[Row]
    """The worst news first."""
    has_more: bool
    metrics: list[str]
    """All that these series have."""


class Asked(NamedTuple):
    by: By
    a: str
    b: str
    margin: float
    metric: str
    wanted: Sequence[ColumnElement[bool]]
    page: int
    until: float | None
    """Later results are left out, so that an address keeps its figures."""


def _asked(
    by: Annotated[By, Query(description="commit, runtime, config or model.")] = "commit",
    a: Annotated[str, Query(description="The base. The start of a commit will do.")] = "",
    b: Annotated[str, Query(description="The ratio is b over a.")] = "",
    margin: Annotated[float, Query(gt=0, lt=100, description="In percent.")] = _MARGIN_PERCENT,
    metric: Annotated[str, Query(description="Left out, latency or the token rates.")] = "",
    q: Search = "",
    pool: PoolName = "",
    page: PageNumber = 1,
    until: Moment = "",
) -> Asked:
    wanted = matching(q, pool=pool)
    return Asked(
        by, a.strip(), b.strip(), margin / 100, metric, wanted, page, moment(until, "until")
    )


Sides = Annotated[Asked, Depends(_asked)]


@router.get("/compare")
def compare_page(request: Request, site: Here, asked: Sides) -> Response:
    table, problem, lab = None, None, site.lab
    try:
        if asked.a and asked.b and asked.until:
            table = side_by_side(site.db, asked)
        elif (both := _with_both_sides(site.db, asked)).a and both.b:
            # The address then names both sides and a time, and shows the same when opened later.
            a, b = (_full_name(site.db, asked.by, name) for name in (both.a, both.b))
            pinned = {"a": a, "b": b, "until": now().isoformat()}
            return RedirectResponse(address("compare", **dict(request.query_params) | pinned))
    except ColdlapError as error:
        problem = str(error)
    levels = [level for row in (table.rows if table else ()) for level in (row.a, row.b) if level]
    return render(
        request,
        "compare.html",
        asked=asked,
        names=choices(site.db, asked.by),
        table=table,
        results=results_by_id(site.db, (level.result for level in levels)),
        problem=problem,
        paging=Paging(asked.page, bool(table and table.has_more)),
        pools=names_of(site.db, "pool"),
        metrics=table.metrics if table else list(METRICS),
        obstacle=lambda series: obstacle(lab, series),
        choices=titles(site.db, experiments=["choose"], limit=10),
        comparisons=list_answers(site.db, Comparison, limit=10),
    )


def choices(db: Database, by: By) -> list[str]:
    if by == "model":
        return programs_named(db)
    return recent_commits(db, 100) if by == "commit" else commonest(db, by)


def side_by_side(db: Database, asked: Asked) -> SideBySide:
    by, start = asked.by, offset_of(asked.page)
    names = [_full_name(db, by, name) for name in (asked.a, asked.b)]
    sides = [
        {_row_key(series, by): series for series in _series(db, asked, name)} for name in names
    ]
    keys = sorted(sides[0] | sides[1], key=lambda key: (not all(key in s for s in sides), key))
    pairs = [[side.get(key) for side in sides] for key in keys[start : start + PAGE_SIZE]]
    points: list[dict[str, list[Point]]] = [
        newest_points(
            db,
            (series.id for pair in pairs if (series := pair[side])),
            _POINTS,
            commit=name if by == "commit" else None,
            until=asked.until,
        )
        for side, name in enumerate(names)
    ]
    rows = []
    for a, b in pairs:
        of_a, of_b = points[0][a.id] if a else [], points[1][b.id] if b else []
        if not (of_a or of_b):
            continue
        for metric in [asked.metric] if asked.metric else metrics_to_show(of_a, of_b):
            row = Row(**dict(contrast(of_a, of_b, metric, asked.margin)), series_a=a, series_b=b)
            rows.append(_with_builds_checked(db, row, asked))
    every = (point for side in points for found in side.values() for point in found)
    return SideBySide(
        by=by,
        a=names[0],
        b=names[1],
        rows=sorted(rows, key=_rank),
        has_more=len(keys) > start + PAGE_SIZE,
        metrics=in_order(dict.fromkeys(name for point in every for name in point.metrics)),
    )


def _with_builds_checked(db: Database, row: Row, asked: Asked) -> Row:
    a, b = row.a, row.b
    if not (a and b and row.series_a and row.series_b):
        return row
    if asked.by == "commit":
        is_one = a.commit != b.commit and a.build_sha256 and a.build_sha256 == b.build_sha256
        return row.but(one_build=bool(is_one))
    if asked.by == "runtime" or a.version == b.version:
        return row
    older = min(a, b, key=lambda level: level.ended_at).version
    ids = row.series_a.id, row.series_b.id
    found = trusted_points_of(db, ids, older, _POINTS, asked.until)
    alike = contrast(found[ids[0]], found[ids[1]], row.metric, asked.margin)
    return row.but(
        **dict.fromkeys(("ratio", "low", "high")),
        verdict="unsure",
        note="of different builds",
        mixed=True,
        alike=alike if alike.verdict else None,
    )


def _full_name(db: Database, by: By, name: str) -> str:
    if by != "commit":
        known = choices(db, by)
        if len(configs := [each for each in known if each.startswith(f"{name}:")]) == 1:
            return configs[0]
        if name not in known:
            raise unknown(by, name, known)
        return name
    matches = commits_starting(db, name, most=2)
    if name in matches or len(matches) == 1:
        return matches[0]
    mend = "Several start like that, so give more of it." if matches else "Pick one from the list."
    raise InputError(f"{name!r} matches no single commit in the store. {mend}")


def _series(db: Database, asked: Asked, name: str) -> list[Series]:
    model, _, config = name.rpartition(":")
    equal = {"model": model, "config": config} if asked.by == "model" else {str(asked.by): name}
    own = [measured_at(name)] if asked.by == "commit" else matching(**equal)
    # Of two series that differ only in their runner, the one that still runs takes the row.
    return sorted(series_where(db, [*asked.wanted, *own]), key=lambda each: each.last_at)


def _row_key(series: Series, by: By) -> tuple[str, ...]:
    """A commit that was asked for as a ref shares its row with the runtime's own branch."""
    if by == "commit":
        series = series.model_copy(update={"runtime": series.runtime.partition("#")[0]})
    apart = ("model", "config") if by == "model" else (by,)
    fields = (getattr(series, name) for name in _IDENTITY if name not in apart)
    return (*fields, str(sorted(series.params.items())))


def _rank(row: Row) -> tuple[int, list[tuple[str, int]]]:
    series = row.series_b or row.series_a
    return _NEWS.index(row.verdict), natural(series.title if series else "")


def _with_both_sides(db: Database, asked: Asked) -> Asked:
    """Fills in the sides that the address leaves out, where the store has any that fit."""
    if asked.a and asked.b:
        return asked
    given = asked.a or asked.b
    given = given and _full_name(db, asked.by, given)
    pair = _commits(db, given) if asked.by == "commit" else _names(db, asked, given)
    if not pair:
        return asked
    if not given:
        return asked._replace(a=pair[0], b=pair[1])
    other = pair[0] if pair[1] == given else pair[1]
    return asked._replace(a=asked.a or other, b=asked.b or other)


def _commits(db: Database, given: str) -> tuple[str, str] | None:
    """The newest commit that shares a series with another, after that other."""
    for commit in [given] if given else recent_commits(db, _COMMITS_TRIED):
        if other := neighbouring_commit(db, commit):
            return other, commit
    return None


def _names(db: Database, asked: Asked, given: str) -> tuple[str, str] | None:
    """The two models, configs or runtimes with the most rows in common."""
    names: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for series in series_where(db, asked.wanted, limit=_MOST_SERIES):
        names[_row_key(series, asked.by)].append(
            f"{series.model}:{series.config}" if asked.by == "model" else getattr(series, asked.by)
        )
    pairs = Counter(
        pair
        for row in names.values()
        for pair in combinations(sorted(row)[:_MOST_NAMES], 2)
        if not given or given in pair
    )
    return max(pairs, key=pairs.__getitem__, default=None)
