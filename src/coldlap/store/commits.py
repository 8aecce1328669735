"""Finds commits among many results. Read-only."""

from sqlalchemy import bindparam, select

from coldlap.store.database import Database
from coldlap.store.schema import IN_TREND, results

_R = results.c
_NEWEST = 5000
_SERIES_TRIED = 20


def recent_commits(db: Database, limit: int) -> list[str]:
    """Newest first. If the newest results name few, as after a large import, others follow."""
    query = select(_R.commit).where(IN_TREND).order_by(_R.ended_at.desc()).limit(_NEWEST)
    with db.read() as connection:
        found = dict.fromkeys(filter(None, connection.scalars(query)))
    if len(found) < 2:
        found |= dict.fromkeys(commits_starting(db, "", limit))
    return list(found)[:limit]


def neighbouring_commit(db: Database, commit: str) -> str | None:
    """The newest other commit that has a trusted result in a series in which this one has."""
    own = select(_R.series).where(_R.commit == commit, _R.trusted).distinct().limit(_SERIES_TRIED)
    last = select(_R.ended_at, _R.commit).where(_R.series == bindparam("series"), _R.trusted)
    last = last.where(IN_TREND).order_by(_R.ended_at.desc()).limit(_NEWEST // _SERIES_TRIED)
    with db.read() as connection:
        rows = [
            (at, other)
            for each in connection.scalars(own).all()
            for at, other in connection.execute(last, {"series": each})
            if other and other != commit
        ]
    return str(max(rows)[1]) if rows else None


def commits_starting(db: Database, prefix: str, most: float = 2) -> list[str]:
    """Two are enough to tell whether a prefix names one. LIKE would read every result."""
    found: list[str] = []
    with db.read() as connection:
        while len(found) < most:
            later = _R.commit > found[-1] if found else _R.commit >= prefix
            commit = connection.scalar(select(_R.commit).where(later).order_by(_R.commit).limit(1))
            if commit is None or not commit.startswith(prefix):
                break
            found.append(commit)
    return found
