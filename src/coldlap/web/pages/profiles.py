"""Profiles: a list of them, and one as a chart and tables."""

from fastapi import APIRouter, Request, Response

from coldlap.store.profiles import latest_profiles
from coldlap.web.asked import PageNumber, Paging
from coldlap.web.charts.profile import profile_figure
from coldlap.web.render import render
from coldlap.web.site import Here

router = APIRouter()

_A_PAGE = 20


@router.get("/profiles")
def profiles(request: Request, site: Here, page: PageNumber = 1) -> Response:
    listed = latest_profiles(site.db, _A_PAGE + 1, (page - 1) * _A_PAGE)
    paging = Paging(page, len(listed) > _A_PAGE)
    return render(request, "profiles.html", profiles=listed[:_A_PAGE], paging=paging)


@router.get("/profiles/{profile_id}")
def profile_page(request: Request, site: Here, profile_id: str) -> Response:
    profile = site.profile(profile_id)
    return render(request, "profile.html", profile=profile, chart=profile_figure(profile))
