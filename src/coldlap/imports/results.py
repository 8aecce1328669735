"""Turns drafts into results, whose ids follow from what they say, and takes an import back."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from coldlap.core.addresses import without_secrets
from coldlap.core.base import Record, digest
from coldlap.core.errors import InputError
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device, Platform
from coldlap.core.request import Labels
from coldlap.core.result import Result
from coldlap.imports.draft import IMPORTED, Draft, failure_in
from coldlap.imports.names import fold, pool_named
from coldlap.imports.source import Source
from coldlap.store.home import Home
from coldlap.store.upkeep import documents_holding, remove_results

UNKNOWN = "unknown"
_FROM_FILE = re.compile(r"Imported from (.*), with its conditions unknown\.", re.DOTALL)
_IMPORT_ID = re.compile(r"Its import is (\S+)\.")
_REMEMBERED = 1_000_000
_EARLIER = ""
"""Stands for the imports of releases that gave them no id."""


class Undone(Record):
    id: str | None
    files: tuple[str, ...]
    removed: int


def results_of(
    source: Source, drafts: Iterable[Draft], count: int, import_id: str
) -> Iterator[Result]:
    """Makes the results. Drafts with no time keep their order, and end at the file's time."""
    hinted = source.hints.names
    named, file = _in_file_name(source), source.path.name
    seen: Counter[int] = Counter()
    seen_with_time: Counter[int] = Counter()
    job = None
    for place, draft in enumerate(drafts):
        identity = _identity(draft, draft.about | hinted, named["model"])
        # Equal rows of one file are repeats that happened to agree. Stored ids hold these numbers,
        # which count from 0 for rows with a time or a job, and from 1 for the others.
        key, repeat = int(identity[:16], 16), place + 1
        if draft.at or "job" in draft.about:
            # A job that comes again after others is a copy, as where two exports were joined.
            if draft.about.get("job") != job or len(seen_with_time) > _REMEMBERED:
                seen_with_time.clear()
            job = draft.about.get("job")
            repeat = seen_with_time[key]
            seen_with_time[key] += 1
        elif key in seen or len(seen) < _REMEMBERED:
            seen[key] = repeat = seen[key] + 1
        at = draft.at or source.saved_at - timedelta(milliseconds=count - 1 - place)
        about = named | draft.about | hinted
        about.setdefault("id", digest(identity, repeat)[:16])
        yield _result(draft, about, at if at.tzinfo else at.replace(tzinfo=UTC), file, import_id)


def undo_import(home: Home, which: str | None = None) -> Undone:
    """Removes what one import added: the last, that with this id, or the last to read this file."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for result_id, document in documents_holding(home.db, '"Imported from '):
        notes = json.loads(document).get("notes", [""])
        if file := _FROM_FILE.match(notes[0]):
            import_id = _IMPORT_ID.fullmatch(notes[-1])
            found[import_id[1] if import_id else _EARLIER][file[1]].append(result_id)
    name = Path(which or "").name
    # Ids begin with their time.
    ids = sorted(found, reverse=True)
    fitting = [each for each in ids if (which == each or name in found[each] if which else each)]
    if not fitting:
        known = "; ".join(f"{each} ({', '.join(found[each]):.80})".strip() for each in ids[:10])
        problem = f"No import has the id or the file {which!r}" if which else "No import has an id"
        raise InputError(
            f"{problem}. Name one of these: {known}." if known else "The store holds no import."
        )
    files = found[fitting[0]] if fitting[0] else {name: found[_EARLIER][name]}
    removed = remove_results(home.db, [each for ids in files.values() for each in ids])
    return Undone(id=fitting[0] or None, files=tuple(sorted(files)), removed=removed)


def _identity(draft: Draft, about: dict[str, str], file_name: str) -> str:
    """A hash of what a row says, so that it is known again in another file, format or order."""
    # A column counts the same as a parameter and as a metric.
    figures, laps = (draft.unweighted or draft).figures, (draft.unweighted or draft).laps
    said = draft.counts | draft.params | figures
    cells = {fold(k): v if isinstance(v, str) else float(v) for k, v in said.items()}
    samples = [draft.samples_ms] if draft.samples_ms else [lap.samples_ms for lap in laps]
    # So little could also stand in a file about another model.
    is_slight = len(cells) < 3 and not (samples or about.keys() & {"job", "model"})
    at = draft.at and draft.at.timestamp()
    failure = None if draft.failure == failure_in(figures) else draft.failure
    return digest(about, at, cells, samples, failure, is_slight and file_name)


def _in_file_name(source: Source) -> dict[str, str]:
    """What the file's name says. The dashboard's exports are named MODEL_CONFIG_DEVICE_OS."""
    path = source.path
    stem = (path.with_suffix("") if path.suffix == ".gz" else path).stem
    parts = stem.split("_")
    if len(parts) == 4 and _platform(parts[3]):
        model, config, device, os = (part.strip("-") for part in parts)
        return {"model": model, "config": config.replace("-", "_"), "device": device, "os": os}
    return {"model": stem}


def _result(draft: Draft, about: dict[str, str], at: datetime, file: str, import_id: str) -> Result:
    product, os = about.get("device"), about.get("os", UNKNOWN)
    device = about.get("unit", product)
    dating = "" if draft.at else " It has no time, so the file's stands in."
    metrics = {k: v if isinstance(v, Estimate) else {"median": v} for k, v in draft.metrics.items()}
    laps = draft.laps
    if samples := tuple(draft.samples_ms):
        laps = (Lap(started_at=at, duration_s=sum(samples) / 1000, samples_ms=samples),)
    fields = {
        "id": about["id"],
        "run": f"{IMPORTED}-{about.get('run') or _run_of(file)}",
        "model": about["model"],
        "config": about.get("config", UNKNOWN),
        "weights": "unknown",
        "pool": about.get("pool") or pool_named(product or "") or IMPORTED,
        "platform": _platform(os),
        "device": device,
        "runtime": IMPORTED,
        "params": draft.params,
        "status": "failed" if draft.failure else "measured",
        "trusted": not (draft.failure or draft.doubt),
        "reasons": tuple(filter(None, [draft.failure or draft.doubt])),
        "notes": (
            f"Imported from {file}, with its conditions unknown.{dating}",
            *draft.notes,
            f"Its import is {import_id}.",
        ),
        "metrics": {} if draft.failure else metrics,
        "laps": laps,
        "unit": _device(device, product, os) if device else None,
        "labels": _labels(about.get("repo"), about.get("branch"), about.get("commit")),
        "ended_at": at,
    }
    return Result.model_validate(fields | draft.exact)


@lru_cache(maxsize=1024)
def _run_of(file: str) -> str:
    return digest(file)[:8]


@lru_cache(maxsize=1024)
def _device(device: str, product: str | None, os: str) -> Device:
    return Device(id=device, product=product or device, os=os, private="private" in (product or ""))


@lru_cache(maxsize=1024)
def _labels(*labels: str | None) -> Labels:
    cleaned = (label and without_secrets(label)[:200].replace("\0", "") for label in labels)
    repo, branch, commit = cleaned
    return Labels(repo=repo, branch=branch, commit=commit)


def _platform(os: str) -> Platform | None:
    name = os.lower()
    return "android" if name.startswith("android") else "ios" if name.startswith("ios") else None
