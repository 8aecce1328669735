"""Workloads for tests of pools, whose simulated runners need no real export."""

from coldlap.core.job import Workload
from coldlap.core.program import Program
from coldlap.core.runtime import RuntimeSpec
from coldlap.runtimes.builds import resolve_build
from coldlap.system.files import sha256_of
from tests.sim.phone import make_program


def workload_of(home, runtime, *, size=10_000, language=False, **params):
    """`runtime` is a folder of simulated runners, or of the Benchmark app."""
    path, tokenizer = make_program(home.path / f"{size}.pte", size), home.path / "tokenizer.json"
    tokenizer.write_text("{}")
    program = Program(path=path, sha256=sha256_of(path), bytes=size, weights="seeded")
    stock = "llama_main" if language else "executor_runner"
    return Workload(
        program=program.but(tokenizer=tokenizer) if language else program,
        build=resolve_build(RuntimeSpec(name="simulated", folder=runtime), home),
        runner=stock if "threads" in params else "xctest",
        params=params,
    )
