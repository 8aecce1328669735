"""One metric over another across many results, as a sweep of kernels is summed up."""

from collections.abc import Iterable
from statistics import geometric_mean

from coldlap.core.base import Record
from coldlap.core.errors import InputError, unknown
from coldlap.core.result import Point, Result


class MetricRatio(Record):
    ratio: str
    geomean: float
    lower: int
    """In how many results the first metric is below the second."""
    n: int
    left_out: int
    """Results that have both metrics, but are not trusted or hold a value that is not above 0."""

    @property
    def in_words(self) -> str:
        rest = f" {self.left_out} untrusted or not above 0 were left out." if self.left_out else ""
        return (
            f"{self.ratio}: geometric mean {self.geomean:.4f}, "
            f"below 1 in {self.lower} of {self.n} results.{rest}"
        )


def metric_ratio(results: Iterable[Result | Point], ratio: str) -> MetricRatio:
    """`ratio` is `METRIC/METRIC`, in any letter case."""
    rows = [
        (result.trusted, {name.casefold(): each.median for name, each in result.metrics.items()})
        for result in results
    ]
    top, bottom = _split(ratio, {name for _, figures in rows for name in figures})
    both = [(trusted, f[top], f[bottom]) for trusted, f in rows if top in f and bottom in f]
    ratios = [a / b for trusted, a, b in both if trusted and a > 0 and b > 0]
    if not ratios:
        raise InputError(
            f"No trusted result has both {top} and {bottom} above 0. Widen the filters."
        )
    return MetricRatio(
        ratio=f"{top}/{bottom}",
        geomean=geometric_mean(ratios),
        lower=sum(each < 1 for each in ratios),
        n=len(ratios),
        left_out=len(both) - len(ratios),
    )


def _split(ratio: str, known: set[str]) -> tuple[str, str]:
    """A metric's own name may hold a slash, as `tokens/s` does."""
    text = ratio.casefold()
    ways = [(text[:at].strip(), text[at + 1 :].strip()) for at, c in enumerate(text) if c == "/"]
    if not any(map(all, ways)):
        raise InputError(f"--ratio {ratio!r} must name two metrics, like load_ms/latency_ms.")
    best = max(ways, key=lambda way: sum(name in known for name in way))
    for name in best:
        if name not in known:
            raise unknown("metric", name, known)
    return best
