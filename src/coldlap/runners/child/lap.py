"""One lap: loads a program and times it."""

import gc
import os
from time import perf_counter, process_time

import torch

from coldlap.runners.child.decoder import Decoder
from coldlap.runners.child.engine import Loaded, native
from coldlap.system.queueing import less_queueing
from coldlap.system.serving import Served, peak_mb


class LapRunner(Served):
    def hello(self) -> None:
        """Answers once the runtime is imported."""

    def load(self, path: str, params: dict[str, int], cores: list[int], language: bool) -> float:
        if cores:
            # Before the threads exist, so that they inherit it.
            os.sched_setaffinity(0, cores)
        gc.disable()
        torch.set_num_threads(1)
        native._unsafe_reset_threadpool(params["threads"])
        self._params, self._base_mb, self._base_cpu_s = params, peak_mb(), process_time()
        self._first_token_ms: list[float] = []
        start = perf_counter()
        self._loaded = Loaded(path)
        load_ms = (perf_counter() - start) * 1000
        self._decoder = Decoder(self._loaded) if language else None
        self._inputs = [self._loaded.ones(i) for i in range(self._loaded.meta.num_inputs())]
        return load_ms

    def run(self, least: int, seconds: float = 0, warmup: bool = False) -> list[float]:
        """Milliseconds for each of at least so many iterations, over at least so long."""
        samples: list[float] = []
        end = perf_counter() + seconds
        while len(samples) < least or perf_counter() < end:
            samples.append(
                self._generate(self._decoder, warmup) if self._decoder else self._infer()
            )
        return samples

    def turn(self, iterations: int) -> list[tuple[float, float]]:
        return [less_queueing(lambda: self.run(1)[0]) for _ in range(iterations)]

    def finish(self) -> dict[str, object]:
        # A forked lap starts with its parent's memory, so only the growth is the program's.
        return {
            "peak_mb": peak_mb() - self._base_mb,
            "cpu_s": process_time() - self._base_cpu_s,
            "first_token_ms": self._first_token_ms,
        }

    def _infer(self) -> float:
        method = self._loaded.method
        # Each time, since a program may reuse its inputs' memory; untimed, as in the stock runner.
        method.set_inputs(self._inputs)
        start = perf_counter()
        method.execute()
        return (perf_counter() - start) * 1000

    def _generate(self, decoder: Decoder, warmup: bool) -> float:
        prompt = [1 + index % 100 for index in range(self._params["prompt_tokens"])]
        count = self._params["new_tokens"]
        start = perf_counter()
        times = [
            perf_counter() for _ in decoder.generate(prompt, min(count, 4) if warmup else count)
        ]
        if not warmup:
            self._first_token_ms.append((times[0] - start) * 1000)
        return (times[-1] - start) * 1000
