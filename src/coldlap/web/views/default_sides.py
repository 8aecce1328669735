"""The two sides that Compare opens on: two that have rows in common."""

from collections import Counter, defaultdict
from itertools import combinations

from coldlap.store import series as catalog
from coldlap.store.database import Database
from coldlap.store.series import neighbouring_commit, recent_commits
from coldlap.web.views.sides import Asked, full_name, row_key

_COMMITS_TRIED = 20
_MOST_SERIES = 5000
_MOST_NAMES = 30


def with_both_sides(db: Database, asked: Asked) -> Asked:
    """Fills in the sides that the address leaves out, where the store has any that fit."""
    given = asked.a or asked.b
    given = given and full_name(db, asked.by, given)
    pair = _commits(db, given) if asked.by == "commit" else _names(db, asked, given)
    if not pair:
        return asked
    if not given:
        return asked._replace(a=pair[0], b=pair[1])
    other = pair[0] if pair[1] == given else pair[1]
    return asked._replace(a=asked.a or other, b=asked.b or other)


def _commits(db: Database, given: str) -> tuple[str, str] | None:
    """The newest commit that shares a series with another, after that other."""
    for commit in [given] if given else recent_commits(db, _COMMITS_TRIED):
        if other := neighbouring_commit(db, commit):
            return other, commit
    return None


def _names(db: Database, asked: Asked, given: str) -> tuple[str, str] | None:
    """The two configs or runtimes with the most rows in common."""
    names: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for series in catalog.series_where(db, asked.wanted, limit=_MOST_SERIES):
        names[row_key(series, asked.by)].append(getattr(series, asked.by))
    pairs = Counter(
        pair
        for row in names.values()
        for pair in combinations(sorted(row)[:_MOST_NAMES], 2)
        if not given or given in pair
    )
    return max(pairs, key=pairs.__getitem__, default=None)
