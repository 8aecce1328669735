"""Fills templates. Whatever they are given is escaped."""

from collections.abc import Mapping

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from coldlap.core import words
from coldlap.core.base import describe
from coldlap.core.comparison import higher_is_better, percent
from coldlap.core.metric import metric_of
from coldlap.orchestrate.environment import lasting_api, ui_of
from coldlap.store.series import has_simulated
from coldlap.web import wording
from coldlap.web.assets import asset
from coldlap.web.site import site_of
from coldlap.web.views.builds import builds_of, version_of

_templates = Environment(
    loader=PackageLoader("coldlap.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FILTERS = (
    *(words.figure, words.span, words.counted, words.with_interval),
    *(wording.ago, wording.stamp, wording.prose, wording.short, wording.in_order),
    *(wording.sentence, wording.input_type, wording.asked_for, describe, percent),
    *(metric_of, higher_is_better, version_of, builds_of),
)
_templates.filters |= {each.__name__: each for each in _FILTERS}
_templates.globals |= {"address": wording.address, "asset": asset, "zip": zip}


def render(request: Request, template: str, **values: object) -> HTMLResponse:
    site = site_of(request)
    api = lasting_api(site.home)
    frame = {"simulated": has_simulated(site.db), "prefect": api and ui_of(api)}
    return filled(request, template, frame | values)


def filled(
    request: Request, template: str, values: Mapping[str, object], status: int = 200
) -> HTMLResponse:
    """It reads nothing, so it can tell of a store that has failed."""
    path, query = request.url.path, dict(request.query_params)

    def here(**changes: object) -> str:
        """This address with other filters, from its first page unless another is named."""
        return wording.address(*path.split("/")[1:], **query | {"page": None} | changes)

    text = _templates.get_template(template).render(values, path=path, query=query, here=here)
    return HTMLResponse(text, status, {"Cache-Control": "no-cache"})
