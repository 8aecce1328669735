"""How often the 95 % interval of `compare` holds the truth, in seeded simulation.

python -m benchmarks.compare_coverage
"""

from coldlap.core.comparison import StoppingRule
from coldlap.judge.ratios import ratio_over
from tests.judge.noise import KINDS, pairs
from tests.measure.driving import until_over

TRUTHS = (1, 1.005, 1.01, 1.02, 1.1)
TRIALS = 2000
WAYS = {
    "stopping early, at most 100 pairs": StoppingRule(budget_s=100),
    "12 pairs": StoppingRule(pairs=12),
}


def covers(truth, seed, noise, rule):
    taken = until_over(pairs(truth, seed, **noise), rule, 0)
    ratios = [pair.ratios["latency_ms"] for pair in taken]
    found = ratio_over("latency_ms", ratios, rule.margin, fixed=bool(rule.pairs))
    return found.low <= truth <= found.high


if __name__ == "__main__":
    for way, rule in WAYS.items():
        for kind, noise in KINDS.items():
            hits = sum(covers(TRUTHS[seed % 5], seed, noise, rule) for seed in range(TRIALS))
            print(f"{way}, {kind}: {hits / TRIALS:.1%}")
