"""Checks a program that someone else exported."""

from pathlib import Path
from typing import Any

from coldlap.export.child import checks
from coldlap.runners.child.decoder import Decoder
from coldlap.runners.child.engine import PTE, Loaded, MissingOperatorError
from coldlap.runners.layout import backends_of
from coldlap.system.serving import Progress

_NO_EAGER = "output and delegated share: there is no eager model to compare with"


def export(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    tokenizer, backends = checks.tokenizer(), backends_of(Path(PTE))
    check = {"backends": backends, "unchecked": [_NO_EAGER]}
    if unchecked := checks.cannot_run(backends):
        return check | {"unchecked": [*unchecked, _NO_EAGER]}
    try:
        loaded = Loaded(PTE)
    except MissingOperatorError:
        return check | {"unchecked": ["load: it uses an operator that the host lacks", _NO_EAGER]}
    if not tokenizer:
        return check | {"loads": True}
    prompt = tokenizer.encode("The capital of France is", bos=False, eos=False)
    return check | {"loads": True, "text": Decoder(loaded).continue_text(prompt, tokenizer)}
