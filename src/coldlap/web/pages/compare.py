"""Comparisons: of stored results side by side, and those that were measured in pairs."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response

from coldlap.core.errors import ColdlapError
from coldlap.core.metric import METRICS
from coldlap.store import catalog
from coldlap.store.verdicts import list_comparisons
from coldlap.web.asked import Paging
from coldlap.web.charts.pairs import pairs_figure
from coldlap.web.render import render
from coldlap.web.site import Here, Site
from coldlap.web.views.again import obstacle
from coldlap.web.views.sides import Sides, choices, side_by_side

router = APIRouter()


@router.get("/compare")
def compare(request: Request, site: Here, asked: Sides) -> Response:
    names, table, problem, lab = choices(site.db, asked.by), None, None, site.lab
    if not asked.a and not asked.b and len(names) > 1:
        a, b = reversed(names[:2]) if asked.by == "commit" else names[:2]
        asked = asked._replace(a=a, b=b)
    try:
        table = side_by_side(site.db, asked) if asked.a and asked.b else None
    except ColdlapError as error:
        problem = str(error)
    return render(
        request,
        "compare.html",
        asked=asked,
        names=names,
        table=table,
        problem=problem,
        paging=Paging(asked.page, bool(table and table.has_more)),
        pools=catalog.names_of(site.db, "pool"),
        metrics=METRICS,
        obstacle=lambda series: obstacle(lab, series),
        offers=_offers(site),
        comparisons=list_comparisons(site.db, limit=10),
    )


@router.get("/comparisons/{comparison_id}")
def comparison_page(request: Request, site: Here, comparison_id: str) -> Response:
    comparison = site.comparison(comparison_id)
    return render(request, "comparison.html", comparison=comparison, chart=pairs_figure(comparison))


def _offers(site: Site) -> dict[str, list[str]]:
    """What the form suggests. A lab that cannot be read says so once the form is sent."""
    with suppress(ColdlapError):
        lab = site.lab
        sides = [f"{name}:{config}" for name, each in lab.models.items() for config in each.configs]
        return {"sides": sides, "pools": list(lab.pools)}
    return {"sides": [], "pools": ["host"]}
