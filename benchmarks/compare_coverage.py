"""How often the 95 % interval of `compare` holds the truth, in seeded simulation.

python -m benchmarks.compare_coverage
"""

from coldlap.core.comparison import Terms
from coldlap.stats.paired import weigh
from coldlap.verdicts.paired import until_known
from tests.stats.noise import KINDS, pairs

TRUTHS = (1, 1.005, 1.01, 1.02, 1.1)
TRIALS = 2000
WAYS = {"stopping early, at most 100 pairs": Terms(budget_s=100), "12 pairs": Terms(pairs=12)}


def covers(truth, seed, noise, terms):
    source, seconds = pairs(truth, seed, **noise), []
    taken = until_known(lambda: seconds.append(1) or next(source), terms, 0, seconds.__len__)
    ratios = [pair.ratios["latency_ms"] for pair in taken]
    found = weigh("latency_ms", ratios, terms.margin, fixed=bool(terms.pairs))
    return found.low <= truth <= found.high


if __name__ == "__main__":
    for way, terms in WAYS.items():
        for kind, noise in KINDS.items():
            hits = sum(covers(TRUTHS[seed % 5], seed, noise, terms) for seed in range(TRIALS))
            print(f"{way}, {kind}: {hits / TRIALS:.1%}")
