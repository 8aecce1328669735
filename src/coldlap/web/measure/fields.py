"""Reads each field of the form into the parameters of a flow."""

import re
from collections.abc import Callable
from typing import Any

from coldlap.core.errors import InputError
from coldlap.lab.lab import Lab
from coldlap.store.home import Home
from coldlap.store.uploads import is_upload
from coldlap.web.measure.refs import commit_if_soon

Values = dict[str, list[str]]
"""What the form holds, by field. An empty field is left out."""
Parameters = dict[str, Any]


class Form:
    def __init__(self, lab: Lab, home: Home, values: Values) -> None:
        self.lab, self.home, self.values = lab, home, values
        self.commits: dict[str, str | None] = {}
        """What each ref that it names stands for now."""

    def all(self, field: str) -> list[str]:
        return self.values.get(field, [])

    def one(self, field: str) -> str:
        return next(iter(self.all(field)), "")

    def uploads(self, field: str) -> list[str]:
        """A browser may name what was uploaded, but no other file of the server."""
        if not all(map(is_upload, self.all(field))):
            raise InputError("This is no upload. Choose the file again.")
        return self.all(field)


Reader = Callable[[Form, str, Parameters], Parameters]
"""From the form, a field that is filled in, and the parameters so far, to further parameters."""


def text(form: Form, field: str, _: Parameters) -> Parameters:
    return {field: form.one(field)}


def names(form: Form, field: str, _: Parameters) -> Parameters:
    return {field: form.all(field)}


def requirements(form: Form, field: str, _: Parameters) -> Parameters:
    return {field: re.sub(r"\s*([<>=]+)\s*", r"\1", form.one(field)).replace(",", " ").split()}


def count(form: Form, field: str, _: Parameters) -> Parameters:
    if not re.fullmatch(r"[1-9]\d{0,5}", form.one(field), re.ASCII):
        raise InputError(f"{form.one(field)!r} is not a whole number above 0.")
    return {field: int(form.one(field))}


def models(form: Form, field: str, _: Parameters) -> Parameters:
    return {field: [form.lab.model(name).name for name in form.all(field)]}


def program(form: Form, field: str, so_far: Parameters) -> Parameters:
    file, *tokenizer = form.uploads(field)
    return {"models": [*so_far.get("models", ()), file]} | _tokenizer(tokenizer)


def inputs(form: Form, field: str, _: Parameters) -> Parameters:
    return {field: form.uploads(field)[0]}


def sweep(form: Form, field: str, _: Parameters) -> Parameters:
    settings = re.sub(r"\s*([,=])\s*", r"\1", form.one(field)).split()
    if not all(re.fullmatch(r"[^=,]+=[^=,]+(,[^=,]+)*", each) for each in settings):
        raise InputError("Write each as NAME=VALUE or NAME=A,B, with a space between two.")
    return {field: {name: values.split(",") for name, values in (s.split("=") for s in settings)}}


def shapes(form: Form, field: str, so_far: Parameters) -> Parameters:
    found = sweep(form, field, so_far)
    if not all(index.isdecimal() for index in found[field]):
        raise InputError("Begin each with the index of an input, as in 0=2x64.")
    return found


def settings(form: Form, field: str, so_far: Parameters) -> Parameters:
    found = sweep(form, field, so_far)[field]
    if several := [name for name, values in found.items() if len(values) > 1]:
        raise InputError(f"{several[0]} takes one value here. A run can sweep over several.")
    return {field: {name: values[0] for name, values in found.items()}}


def side_model(form: Form, field: str, _: Parameters) -> Parameters:
    """The field `a` or `b`, which holds `MODEL:CONFIG`."""
    form.lab.model(form.one(field).partition(":")[0])
    return {field: form.one(field)}


def side_program(form: Form, field: str, so_far: Parameters) -> Parameters:
    if field[0] in so_far:
        raise InputError("This side has both a model and a file. Keep one of them.")
    file, *tokenizer = form.uploads(field)
    return {field[0]: file} | _tokenizer(tokenizer)


def side_runtime(form: Form, field: str, so_far: Parameters) -> Parameters:
    return {field[0]: f"{_program_of(field[0], so_far)}@{form.one(field)}"}


def ref(form: Form, field: str, so_far: Parameters) -> Parameters:
    return {"runtime": _at_ref(form, field, form.one("runtime"), so_far)}


def side_ref(form: Form, field: str, so_far: Parameters) -> Parameters:
    side, own = field[0], form.one(f"{field[0]}_runtime")
    if side == "b":
        own = own or form.one("a_runtime")
    return {side: f"{_program_of(side, so_far)}@{_at_ref(form, field, own, so_far)}"}


def _at_ref(form: Form, field: str, runtime: str, so_far: Parameters) -> str:
    """The runtime's name with the ref, once the repository has been found to have that ref."""
    pools = so_far.get("pools") or [so_far.get("pool", "host")]
    runtimes = {runtime or form.lab.pool(name).runtime for name in pools}
    if len(runtimes) > 1:
        raise InputError("These pools have different runtimes. Choose the one that has this ref.")
    name = f"{runtimes.pop()}#{form.one(field)}"
    if name not in form.commits:
        form.commits[name] = commit_if_soon(form.lab.runtime(name), form.home)
    return name


def _program_of(side: str, so_far: Parameters) -> str:
    """A side B that names no program runs that of side A."""
    return str(so_far.get(side) or so_far.get("a", "")).partition("@")[0]


def _tokenizer(uploaded: list[str]) -> Parameters:
    return {"tokenizer": uploaded[0]} if uploaded else {}
