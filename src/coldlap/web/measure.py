"""The Measure page. Its address holds the whole form, so a plan can be linked and reloaded."""

import os
from collections.abc import Iterable
from pathlib import PurePath
from typing import BinaryIO
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData, UploadFile

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.request import is_program
from coldlap.experiments.base import experiment_named
from coldlap.store import uploads
from coldlap.web.asked import Posted
from coldlap.web.form import Form, Values
from coldlap.web.quote import Quote, commits_in, outlook, start_runs
from coldlap.web.render import render
from coldlap.web.site import Here, Site

router = APIRouter()

_LIMIT, _DEFAULT_MB = "COLDLAP_MAX_UPLOAD_MB", 4000
_ROOM_FOR_FIELDS = 100_000
"""Bytes of a form that are not its files."""
_TOKENIZERS = (".model", ".bin")
_MOST_BYTES_BEFORE_VOCABULARY = 10**7


@router.get("/measure")
def measure(request: Request, site: Here, kind: str = "run", plan: bool = False) -> Response:
    form = _form(site, kind, request.query_params.multi_items())
    site.poller.refresh(form.lab)
    return _page(request, form, *form.check()) if plan else _page(request, form, None, {})


@router.post("/actions/plan")
async def show_plan(request: Request, site: Here, kind: str = "run", to: str = "") -> Response:
    """Keeps the files that were chosen. Too much is refused before any of it is read.

    `to` is the kind of another form, which is shown with these values in place of a plan.
    """
    if not (size := request.headers.get("content-length", "")).isdecimal():
        raise HTTPException(411, "Send the form with a Content-Length.")
    form = await run_in_threadpool(_form, site, kind, ())
    errors = {next((each.name for each in form.inputs if each.takes_files), ""): _too_large()}
    if int(size) <= _limit_mb() * 10**6 + _ROOM_FOR_FIELDS:
        async with request.form(max_files=100) as sent:
            errors = await run_in_threadpool(_receive, form, sent)
    if errors:
        return await run_in_threadpool(_page, request, form, None, errors)
    if to:
        values = form.values_for(await run_in_threadpool(_form, site, to, ()))
        return RedirectResponse(f"/measure?{urlencode({'kind': to, **values}, doseq=True)}", 303)
    query = urlencode({"kind": kind, **form.values, "plan": 1}, doseq=True)
    return RedirectResponse(f"/measure?{query}#outcome", 303)


@router.post("/actions/start")
def start(request: Request, site: Here, sent: Posted, kind: str = "run") -> Response:
    form = _form(site, kind, sent.multi_items())
    quoted, errors = form.check()
    back = f"/measure?{urlencode({'kind': kind, **form.values, 'plan': 1}, doseq=True)}"
    return (
        start_runs(request, sent, [quoted], back) if quoted else _page(request, form, None, errors)
    )


def _page(request: Request, form: Form, quoted: Quote | None, errors: dict[str, str]) -> Response:
    page = render(
        request,
        "measure.html",
        experiments=form.site.experiments,
        form=form,
        errors={name: form.worded(text) for name, text in errors.items()},
        preview=quoted and quoted.preview,
        outlook=quoted and list(outlook(form.site, quoted)),
        commits=quoted and commits_in(form.site, quoted),
        limit_mb=_limit_mb(),
        too_large=_too_large(),
    )
    page.status_code = 400 if errors and request.method == "POST" else 200
    return page


def _form(site: Site, kind: str, items: Iterable[tuple[str, object]]) -> Form:
    return Form(site, experiment_named("benchmark" if kind == "run" else kind), _values(items))


def _values(items: Iterable[tuple[str, object]]) -> Values:
    values: Values = {}
    for name, value in items:
        if name not in ("kind", "plan") and isinstance(value, str) and value.strip():
            values.setdefault(name, []).append(value.strip())
    return values


def _receive(form: Form, sent: FormData) -> dict[str, str]:
    """Fills the form, with an upload's name for each file. Returns the errors of its files."""
    form.values, errors = _values(sent.multi_items()), {}
    for each in (each for each in form.inputs if each.takes_files):
        chosen = (file for file in sent.getlist(each.name) if isinstance(file, UploadFile))
        if files := {file.filename: file.file for file in chosen if file.filename}:
            try:
                names = _program_and_tokenizer(files) if each.widget == "program" else list(files)
                saved = dict(zip(files, uploads.save(form.site.home, files), strict=True))
                form.values[each.name] = [saved[name] for name in names]
            except ColdlapError as error:
                errors[each.name] = str(error)
    return errors


def _program_and_tokenizer(files: dict[str, BinaryIO]) -> list[str]:
    programs = [name for name in files if is_program(name)]
    tokenizers = [name for name in files if _is_tokenizer(name, files[name])]
    if len(programs) != 1 or len(tokenizers) > 1:
        raise InputError(
            f"Choose one .pte file, with any .ptd weights and at most one tokenizer. These have "
            f"{len(programs)} .pte and {len(tokenizers)} that could be the tokenizer."
        )
    for name in files.keys() - {*programs, *tokenizers}:
        if not name.lower().endswith(".ptd"):
            raise InputError(
                f"{name} is not a program, weights or tokenizer. Inputs go under Inputs."
            )
    return [*programs, *tokenizers]


def _is_tokenizer(name: str, file: BinaryIO) -> bool:
    if (suffix := PurePath(name).suffix.lower()) != ".json":
        return suffix in _TOKENIZERS
    if name.lower().endswith(("tokenizer.json", "tekken.json")):
        return True
    # Its vocabulary follows the added tokens. A model's config has only its size.
    has_vocabulary = b'"vocab"' in file.read(_MOST_BYTES_BEFORE_VOCABULARY)
    file.seek(0)
    return has_vocabulary


def _limit_mb() -> int:
    if not (text := os.environ.get(_LIMIT) or str(_DEFAULT_MB)).isdecimal():
        raise InputError(f"{_LIMIT} is {text!r}. Set it to a whole number of MB.")
    return int(text)


def _too_large() -> str:
    return (
        f"The files are larger than {_limit_mb()} MB together. Raise {_LIMIT} for the dashboard, "
        "or give the file to `coldlap run`."
    )
