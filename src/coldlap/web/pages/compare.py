"""Comparisons: of stored results side by side, and those that were measured in pairs."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from coldlap.core.errors import ColdlapError
from coldlap.core.metric import METRICS
from coldlap.store import series as catalog
from coldlap.store.changes import list_comparisons
from coldlap.store.choices import newest_choices
from coldlap.store.results import results_by_id
from coldlap.web.asked import Paging
from coldlap.web.charts.pairs import pairs_figure
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.views.default_sides import with_both_sides
from coldlap.web.views.parameters import obstacle
from coldlap.web.views.sides import Sides, choices, side_by_side
from coldlap.web.wording import address

router = APIRouter()


@router.get("/compare")
def compare(request: Request, site: Here, asked: Sides) -> Response:
    table, problem, lab = None, None, site.lab
    try:
        if asked.a and asked.b:
            table = side_by_side(site.db, asked)
        elif (both := with_both_sides(site.db, asked)) != asked:
            # The address then names both sides, and shows the same ones when it is opened later.
            query = dict(request.query_params) | {"a": both.a, "b": both.b}
            return RedirectResponse(address("compare", **query))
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
        pools=catalog.names_of(site.db, "pool"),
        metrics=table.metrics if table else list(METRICS),
        obstacle=lambda series: obstacle(lab, series),
        choices=newest_choices(site.db, 10),
        comparisons=list_comparisons(site.db, limit=10),
    )


@router.get("/comparisons/{comparison_id}")
def comparison_page(request: Request, site: Here, comparison_id: str) -> Response:
    comparison = site.comparison(comparison_id)
    chart = comparison.comparisons and pairs_figure(comparison)
    return render(request, "comparison.html", comparison=comparison, chart=chart)
