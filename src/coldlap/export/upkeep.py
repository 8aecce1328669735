"""Lists the cached programs, and prunes them."""

import time
from collections.abc import Collection, Sequence

from coldlap.core.base import Record
from coldlap.core.program import Program
from coldlap.export import cache
from coldlap.inputs import kept
from coldlap.store import jobs
from coldlap.store.home import Home
from coldlap.store.series import latest_trusted_programs


class Cached(Record):
    program: Program
    bytes: int
    """With its companions."""
    used_at: float
    spared: bool
    """Whether it is a series' latest trusted program, or one that a job is about to run."""


def list_cache(home: Home) -> list[Cached]:
    """The one unused for longest comes first."""
    spared = latest_trusted_programs(home.db)
    in_use = {(job.model, job.config) for job in jobs.unfinished(home.db)}
    found = [
        Cached(
            program=program.but(cached=True),
            bytes=sum(file.stat().st_size for file in manifest.parent.iterdir()),
            used_at=manifest.stat().st_mtime,
            spared=program.sha256 in spared or (program.model, program.config) in in_use,
        )
        for manifest in (home.path / "programs").glob(f"*/{cache.MANIFEST}")
        if (program := cache.read_entry(manifest.parent))
    ]
    return sorted(found, key=lambda each: each.used_at)


def surplus(
    entries: Sequence[Cached], at: float, unused_s: float | None, max_bytes: float | None
) -> list[Cached]:
    """What has to go: all that is too old, and then the oldest until the rest fits."""
    total, chosen = sum(each.bytes for each in entries), []
    for entry in entries:
        too_old = unused_s is not None and at - entry.used_at > unused_s
        if not entry.spared and (too_old or (max_bytes is not None and total > max_bytes)):
            chosen.append(entry)
            total -= entry.bytes
    return chosen


def prune(
    home: Home,
    unused_s: float | None = None,
    max_bytes: float | None = None,
    *,
    dry_run: bool = False,
) -> Collection[Cached]:
    chosen = surplus(list_cache(home), time.time(), unused_s, max_bytes)
    for entry in () if dry_run else chosen:
        cache.remove(home, entry.program.path.parent.name)
    if unused_s is not None and not dry_run:
        kept.prune(home, unused_s)
    return chosen
