"""Runs a program with ExecuTorch's event tracer on, which a timed lap never has."""

import os

from coldlap.runners.child.engine import Loaded, native
from coldlap.system.serving import Served


class Profiler(Served):
    def load(self, path: str, threads: int, cores: list[int]) -> bool:
        """Whether this runtime was built to give ETDump."""
        if cores:
            os.sched_setaffinity(0, cores)
        native._unsafe_reset_threadpool(threads)
        plain = Loaded(path)
        self._inputs = [plain.ones(index) for index in range(plain.meta.num_inputs())]
        self._program = native._load_program(path, enable_etdump=True)
        self._method = self._program.load_method(plain.name)
        return bool(self._program.has_etdump())

    def run(self, iterations: int) -> None:
        for _ in range(iterations):
            self._method(self._inputs)

    def write(self, path: str) -> None:
        self._program.write_etdump_result_to_file(path)
