"""`runner: steady` is coldlap's C++ runner with one more metric."""

from statistics import median

from coldlap.core.metric import Metric
from coldlap.runners.log import Timings
from coldlap.runners.native import NativeRunner
from coldlap.runners.order import Order


class SteadyRunner(NativeRunner):
    name = "steady"
    metrics = {"on_time": Metric("on time", "%", higher_is_better=True)}

    def read(self, output: str, order: Order) -> Timings:
        """An iteration is on time when it takes at most 10 % longer than the median."""
        timings = super().read(output, order)
        limit_ms, samples_ms = 1.1 * median(timings.samples_ms), timings.samples_ms
        on_time = 100 * sum(each <= limit_ms for each in samples_ms) / len(samples_ms)
        return timings.but(values=timings.values | {"on_time": on_time})
