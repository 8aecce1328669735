"""The answer of `choose`."""

from fastapi import APIRouter, Request, Response

from coldlap.store.choices import find_choice
from coldlap.web.asked import found
from coldlap.web.choice_page import sections_of
from coldlap.web.render import render
from coldlap.web.site import Here

router = APIRouter()


@router.get("/choices/{choice_id}")
def choice_page(request: Request, site: Here, choice_id: str) -> Response:
    choice = found(find_choice(site.db, choice_id), "choice", choice_id)
    return render(request, "choice.html", choice=choice, sections=sections_of(choice))
