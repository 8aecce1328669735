"""The scoring step: a program's quality on evaluation data, and the change from another's."""

import logging
from pathlib import Path
from typing import Any

from coldlap.core.base import digest
from coldlap.core.config import Function
from coldlap.core.errors import ProgramError
from coldlap.core.job import Export
from coldlap.core.lease import Claim
from coldlap.core.program import Program
from coldlap.core.quality import QualityChange, Scores
from coldlap.export import cache
from coldlap.export.key import files_of
from coldlap.export.make import call_child, with_scores
from coldlap.inputs.fitting import names_of_inputs
from coldlap.judge.quality import paired, unpaired
from coldlap.lab.needs import text_in
from coldlap.pools.host.driver import hold_host
from coldlap.runners.layout import main_method, methods_of
from coldlap.runners.values import DTYPES
from coldlap.store.home import Home, known_sha256
from coldlap.store.scores import paired_change, scores_of
from coldlap.system.files import replacing

log = logging.getLogger(__name__)

_STEP = "coldlap.export.child.scoring:score"
_TEXT_STEP = "coldlap.export.child.text:score"
_MOST_S_A_LETTER = 0.2
_WAIT_S = 4 * 3600
_NO_LABELS = (
    "It has no quality figure, because its samples have no class labels and it has no float model. "
    "Add labels, or hold it against another program with `coldlap compare`."
)

Made = tuple[Export, Program]


def scored(home: Home, order: Export, program: Program) -> Program:
    """Returns the program with its quality on the order's data, if there is any."""
    is_done = not order.evaluation and scores_of(home, program, program.evaluation_sha256)
    if order.data and not is_done:
        program, cannot = program.but(quality=None, evaluation_sha256=None), None
        if not program.check.loads:
            cannot = "It has no quality figure, because the host cannot run it."
        elif program.tokenizer and order.weights == "seeded" and not order.has_float_model:
            cannot = "It has no quality figure, because it has seeded weights and no float model."
        elif scores := score(home, order, program):
            program = with_scores(program, scores)
        else:
            cannot = _NO_LABELS
        warnings = (*program.check.warnings, *filter(None, [cannot]))
        program = program.but(check=program.check.but(warnings=warnings))
    quality = program.quality and program.quality.but(accepted_loss=order.model.accept_loss)
    return program.but(quality=quality)


def change_in_quality(home: Home, a: Made, b: Made, accepted: float) -> QualityChange | None:
    """B's quality less A's. Whichever lacks scores is scored on the other's data, B's if it can.

    Where neither has a quality of its own, B is held against A.
    """
    (order_a, old), (order_b, new) = a, b
    if not (order_a.data or order_b.data) or not (old.check.loads and new.check.loads):
        return None
    if old.tokenizer or new.tokenizer:
        return _change_on_text(home, a, b, accepted)
    if not (old.quality or new.quality):
        found = score(home, order_b if order_b.data else order_a, new, reference=old)
        assert found and found.reference_scores  # noqa: PT018
        return paired(found.metric, found.names, found.reference_scores, found.scores, accepted)
    if not new.quality:
        scores = score(home, order_a, new)
        new = with_scores(new, scores) if scores else new
    elif not paired_change(home, old, new, accepted):
        try:
            score(home, order_b, old)
        except ProgramError as error:
            if not (old.quality and (rough := unpaired(old.quality, new.quality, accepted))):
                raise
            log.warning("%s", error)
            return rough
    return paired_change(home, old, new, accepted)


def _change_on_text(home: Home, a: Made, b: Made, accepted: float) -> QualityChange | None:
    """Each language model keeps its own float model, and both are scored on one text."""
    data = b[0].data or a[0].data
    old, new = (
        scored(home, order.but(evaluation=data), program) if program.tokenizer else program
        for order, program in (a, b)
    )
    if found := paired_change(home, old, new, accepted):
        return found
    if old.quality and new.quality:
        log.warning(
            "The two programs cut the text into different tokens or chunks, so their quality "
            "cannot be compared. Each has its own figures."
        )
    return None


def score(
    home: Home, order: Export, program: Program, reference: Program | None = None
) -> Scores | None:
    """Scores any program as the order's own would be. None if that needs a reference."""
    assert order.data
    key = None if reference else _key_of(home, order, program)
    note = program.path.with_name(f"scored-{key}")
    if key and note.exists() and (known := scores_of(home, program, note.read_text())):
        return known
    log.info("Scoring %s on its evaluation data", program.model)
    claim = Claim(holder=f"the scoring of {program.model}")
    with hold_host(home, claim, _WAIT_S), cache.scratch(home) as folder:
        _link(program, folder)
        more = {
            "evaluation": order.but(evaluation=order.data).model_dump(mode="json")["evaluation"]
        }
        step, model = _STEP, order.model
        if program.tokenizer:
            (folder / "text").write_text(text := text_in(order.data), "utf-8")
            step = _TEXT_STEP
            more |= {"text": "text", "has_float_model": order.has_float_model}
            model = model.but(
                base=model.base if order.weights != "seeded" else None,
                export_timeout_s=model.export_timeout_s + _MOST_S_A_LETTER * len(text),
            )
        else:
            more |= _about_inputs(order, program)
            more["reference"] = reference and str(_link(reference, folder / "reference"))
        what = f"The scoring of {order.title}"
        found = call_child(home, order.but(model=model), folder, step, what, more)
    scores = Scores.model_validate(found["scores"]) if found["scores"] else None
    if scores and not reference:
        with replacing(program.scores_file(scores.sha256)) as file:
            file.write_text(scores.model_dump_json())
        if key:
            note.write_text(scores.sha256)
    return scores


def _key_of(home: Home, order: Export, program: Program) -> str | None:
    """A hash of all that scores depend on. None for the user's code, which may read any file."""
    model, data = order.model, order.data
    if not isinstance(data, Path) or isinstance(model.quality, Function):
        return None
    files = [
        (str(file.relative_to(path)), known_sha256(home, file))
        for path in ([data, model.base.folder] if model.base and model.base.folder else [data])
        for file in files_of(path)
    ]
    about = model.model_dump(mode="json", include={"quality", "inputs", "base"}, exclude_unset=True)
    # The float model is that of the order, which need not be the one that made this program.
    return digest(files, about, not model.source.pte and cache.current_key(home, order))[:32]


def _link(program: Program, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for file in filter(None, (program.path, program.tokenizer, *program.data)):
        (folder / file.name).symlink_to(file)
    return folder


def _about_inputs(order: Export, program: Program) -> dict[str, Any]:
    """Describes the inputs of a `.pte` file as a model's file would, unless its own file does."""
    model, method = order.model, main_method(methods_of(program.path))
    is_default = model.source.pte and "quality" not in model.model_fields_set
    found: dict[str, Any] = {"method": method.name, "prefers_accuracy": bool(is_default)}
    if not model.source.pte or model.inputs:
        return found
    inputs = []
    dynamic: dict[str, object] = {}
    for at, (slot, name) in enumerate(zip(method.inputs, names_of_inputs(method), strict=True)):
        sizes = {f"{at}.{axis}": size for axis, size in enumerate(slot.shape)}
        dynamic |= {key: {"min": 1, "max": size} for key, size in sizes.items() if slot.dynamic}
        if slot.dtype in DTYPES:
            shape = [*sizes] if slot.dynamic else slot.shape
            inputs.append({"shape": shape, "dtype": slot.dtype, "name": name or None})
    return found | {"model": model.model_dump(mode="json") | {"inputs": inputs, "dynamic": dynamic}}
