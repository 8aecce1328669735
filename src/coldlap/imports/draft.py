"""What any form of file says about one job, and the result that it becomes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from coldlap.core.base import Params, digest
from coldlap.core.job import Labels
from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device, Platform
from coldlap.core.result import Result
from coldlap.imports.names import FAILURE, LOAD_STATUS, fold, pool_named
from coldlap.imports.source import Source

IMPORTED = "imported"
"""The runtime of every imported result, which keeps history apart from coldlap's own series."""
UNKNOWN = "unknown"


@dataclass
class Draft:
    about: dict[str, str] = field(default_factory=dict)
    """By role: model, config, pool, device, unit, os, commit, branch, repo, job, run."""
    at: datetime | None = None
    params: Params = field(default_factory=dict)
    metrics: dict[str, Estimate] = field(default_factory=dict)
    laps: tuple[Lap, ...] = ()
    failure: str | None = None
    notes: tuple[str, ...] = ()


def results_of(source: Source, drafts: Sequence[Draft]) -> Iterator[Result]:
    hinted = source.hints.model_dump(include={"model", "config", "pool"}, exclude_none=True)
    saved_at = datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
    named = _in_file_name(source)
    seen: Counter[str] = Counter()
    for place, draft in enumerate(drafts):
        identity = _identity(draft, draft.about | hinted, named["model"])
        # Equal rows with no time or job are repeats that happened to agree.
        seen[identity] += not (draft.at or "job" in draft.about)
        at = draft.at or saved_at - timedelta(milliseconds=len(drafts) - 1 - place)
        result_id = draft.about.get("id") or digest(identity, seen[identity])[:16]
        yield _result(result_id, draft, named | draft.about | hinted, at, source.path.name)


def _identity(draft: Draft, about: dict[str, str], file_name: str) -> str:
    """What a row says, so that it is known again in another file, format or order."""
    figures = {name: each.median for name, each in draft.metrics.items()}
    # A column counts the same as a parameter and as a metric.
    cells = {
        fold(k): v if isinstance(v, str) else float(v) for k, v in (draft.params | figures).items()
    }
    samples = [lap.samples_ms for lap in draft.laps]
    # So little could also stand in a file about another model.
    is_slight = len(cells) < 3 and not (samples or about.keys() & {"job", "model"})
    at = draft.at and draft.at.timestamp()
    return digest(about, at, cells, samples, draft.failure, is_slight and file_name)


def _in_file_name(source: Source) -> dict[str, str]:
    """The dashboard's export names its files MODEL_CONFIG_DEVICE_OS."""
    path = source.path
    stem = (path.with_suffix("") if path.suffix == ".gz" else path).stem
    parts = stem.split("_")
    if len(parts) == 4 and _platform(parts[3]):
        model, config, device, os = (part.strip("-") for part in parts)
        return {"model": model, "config": config.replace("-", "_"), "device": device, "os": os}
    return {"model": stem}


def _result(result_id: str, draft: Draft, about: dict[str, str], at: datetime, file: str) -> Result:
    failure = draft.failure or _failure_in(draft.metrics)
    doubt = "It was not trusted." if about.get("trusted", "").lower() == "false" else None
    product, os = about.get("device"), about.get("os", UNKNOWN)
    device = about.get("unit", product)
    private = "private" in (product or "")
    dating = "" if draft.at else " It has no time, so the file's stands in."
    return Result(
        id=result_id,
        run=f"{IMPORTED}-{about.get('run') or digest(file)[:8]}",
        model=about["model"],
        config=about.get("config", UNKNOWN),
        weights="unknown",
        pool=about.get("pool") or pool_named(product or "") or IMPORTED,
        platform=_platform(os),
        device=device,
        runtime=IMPORTED,
        params=draft.params,
        status="failed" if failure else "measured",
        trusted=not (failure or doubt),
        reasons=tuple(filter(None, [failure or doubt])),
        notes=(f"Imported from {file}, with its conditions unknown.{dating}", *draft.notes),
        metrics={} if failure else draft.metrics,
        laps=draft.laps,
        unit=Device(id=device, product=product or device, os=os, private=private)
        if device
        else None,
        labels=Labels(**{key: about[key][:200] for key in Labels.model_fields if key in about}),
        ended_at=at,
    )


def _failure_in(metrics: dict[str, Estimate]) -> str | None:
    if FAILURE in metrics:
        return f"The job was marked with {FAILURE}."
    if LOAD_STATUS in metrics and (status := metrics[LOAD_STATUS].median):
        return f"The model did not load: {LOAD_STATUS} is {status:g}."
    return None


def _platform(os: str) -> Platform | None:
    name = os.lower()
    return "android" if name.startswith("android") else "ios" if name.startswith("ios") else None
