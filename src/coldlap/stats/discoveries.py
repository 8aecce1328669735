"""Holds down the share of false alarms when many series are searched together."""

from collections.abc import Iterable

FALSE_SHARE = 0.05


def largest_believable(p_values: Iterable[float], searches: int) -> float:
    """Benjamini and Hochberg's cut, given the least p-value of each search that found anything."""
    ranked = enumerate(sorted(p_values), 1)
    passing = max((rank for rank, p in ranked if p <= FALSE_SHARE * rank / searches), default=0)
    return FALSE_SHARE * passing / searches if passing else -1
