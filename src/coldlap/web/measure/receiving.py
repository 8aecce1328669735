"""Takes the files out of the form, and puts the names of their uploads in their place."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from starlette.datastructures import FormData, UploadFile

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.request import is_program
from coldlap.store import uploads
from coldlap.store.home import Home
from coldlap.web.measure.fields import Values

LIMIT = "COLDLAP_MAX_UPLOAD_MB"
_DEFAULT_MB = 4000
_TOKENIZERS = (".model", ".json", ".bin")


def limit_mb() -> int:
    text = os.environ.get(LIMIT) or str(_DEFAULT_MB)
    if not text.isdecimal():
        raise InputError(f"{LIMIT} is {text!r}. Set it to a whole number of MB.")
    return int(text)


def too_large() -> str:
    return (
        f"The files are larger than {limit_mb()} MB together. Raise {LIMIT} for the dashboard, "
        "or give the file to `coldlap run`."
    )


def receive(home: Home, form: FormData) -> tuple[Values, dict[str, str]]:
    """The form's values, and what is wrong with each field of files."""
    values: Values = {}
    files: dict[str, list[UploadFile]] = {}
    for field, value in form.multi_items():
        if isinstance(value, UploadFile):
            files.setdefault(field, []).extend([value] if value.filename else [])
        elif value.strip():
            values.setdefault(field, []).append(value.strip())
    errors = {}
    for field, sent in files.items():
        try:
            values |= _saved(home, field, sent) if sent else {}
        except ColdlapError as error:
            errors[field] = str(error)
    return values, errors


def _saved(home: Home, field: str, sent: Sequence[UploadFile]) -> Values:
    named = {each.filename or "": each.file for each in sent}
    if field == "inputs":
        return {field: uploads.save(home, named)}
    programs = [name for name in named if is_program(name)]
    tokenizers = [name for name in named if PurePath(name).suffix.lower() in _TOKENIZERS]
    if len(programs) != 1 or len(tokenizers) > 1:
        raise InputError(
            f"Choose one .pte file, with any .ptd weights and at most one tokenizer. These have "
            f"{len(programs)} .pte and {len(tokenizers)} that could be the tokenizer."
        )
    for name in named.keys() - {*programs, *tokenizers}:
        if not name.lower().endswith(".ptd"):
            raise InputError(f"{name} is no program, weights or tokenizer. Inputs go under Inputs.")
    saved = dict(zip(named, uploads.save(home, named), strict=True))
    return {field: [saved[name] for name in (*programs, *tokenizers)]}
