"""The page to open each morning."""

from fastapi import APIRouter, Request, Response

from coldlap.imports.draft import IMPORTED
from coldlap.store import series as catalog
from coldlap.web.asked import PAGE_SIZE, PageNumber, Paging, offset_of
from coldlap.web.render import render
from coldlap.web.site import Here
from coldlap.web.views.attention import attention
from coldlap.web.views.latest import by_pool, latest

router = APIRouter()


@router.get("/")
def overview(
    request: Request, site: Here, q: str = "", pool: str = "", page: PageNumber = 1
) -> Response:
    wanted = catalog.matching(q, pool=pool)
    total = catalog.count_series(site.db, wanted)
    listed = catalog.series_where(
        site.db, wanted, offset_of(page), PAGE_SIZE, last_runtime=IMPORTED
    )
    changes = site.changes(search=False)
    needs = attention(site.db, changes.changes)
    return render(
        request,
        "overview.html",
        attention=needs,
        firsts=site.firsts(needs.changes),
        searched=changes.complete,
        groups=by_pool(latest(site.db, listed)),
        pools=catalog.names_of(site.db, "pool"),
        total=total,
        paging=Paging(page, total > page * PAGE_SIZE),
    )
