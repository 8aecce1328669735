"""One lap in Python: loads a program, times it alone or in turns, and writes the report."""

import ctypes
import gc
import json
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import FileIO
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter, perf_counter_ns, process_time_ns
from typing import Any

import torch

from coldlap.runners import schemas
from coldlap.runners.child.engine import Decoder, Loaded, native
from coldlap.runners.child.speed import Queueing, SpeedCheck, thread_queued_ns
from coldlap.runners.child.values import from_torch, to_torch
from coldlap.runners.layout import methods_of
from coldlap.runners.order import Order
from coldlap.runners.values import decode, encode
from coldlap.system.forks import ForkServer
from coldlap.system.serving import RefusalError, in_brief, peak_mb

_GO, _MORE, _STOP = b"g", b"m", b"s"

_LEAST_TURN_S = 0.01
_MOST_IN_A_TURN = 100
_WARMUP_TOKENS = 4
_SEVERE = 3
_MOST_WARMUPS_KEPT = 100
_SHORT_NS = 10_000_000
_CAPABILITY_VERSION = 0x20080522
_CAP_IPC_LOCK = 14


def main(order: str) -> int:
    """Runs the lap of an `Order` that is given as JSON, and returns the exit status."""
    try:
        report = _Lap(Order(**json.loads(order))).run()
    except RefusalError as error:
        report = {"error": str(error)}
    except Exception as error:
        report = {"error": f"The lap failed: {in_brief(error)}"}
    print("\ncoldlap-lap", json.dumps(report), flush=True)
    return int("error" in report)


class Zygote(ForkServer):
    """A process that has imported the runtime and run nothing, and forks one for each lap."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        schemas.generated(schemas.PROGRAM)

    def work(self, handed: int, order: str, log: str, cores: list[int]) -> int:
        output = os.open(log, os.O_RDWR)
        os.dup2(output, 1)
        os.dup2(output, 2)
        if cores:
            # Before the threads exist, so that they inherit it.
            os.sched_setaffinity(0, cores)
        return main(order)


class _Lap:
    def __init__(self, order: Order) -> None:
        self._order, self._runs = order, 0
        self._warmup_ns: list[int] = []
        self._samples_ns: list[int] = []
        self._queued_ns: list[int] = []
        self._first_token_ns: list[int] = []
        self._windows: list[tuple[int, int, int]] = []
        self._check, self._checks = SpeedCheck(), list[tuple[str, int]]()

    def run(self) -> dict[str, Any]:
        order = self._order
        gc.disable()
        torch.set_num_threads(1)
        queued_total_ns = None
        if order.wait:
            _take_turns(order, self._start, self._turn)
        else:
            self._start()
            queueing = Queueing(order.threads)
            if order.window_s:
                self._sustain()
            else:
                _repeat(self._timed, self._samples_ns, order.iterations, order.seconds)
            queued_total_ns = queueing.total_ns()
            self._checks.append(self._check.time_ns())
        # A forked lap starts with its parent's memory, so only the growth is the program's.
        growth_mb = peak_mb() - self._base_mb
        if order.outputs:
            self._write_outputs(Path(order.outputs))
        if order.etdump:
            self._loaded.program.write_etdump_result_to_file(order.etdump)
        read_back = getattr(native, "_threadpool_get_thread_count", None)
        return {
            "load_ns": self._load_ns,
            "first_inference_ns": self._warmup_ns[0],
            "warmup_ns": self._warmup_ns[:_MOST_WARMUPS_KEPT],
            "samples_ns": self._samples_ns,
            "queued_ns": self._queued_ns,
            "queued_total_ns": queued_total_ns,
            "windows": self._windows,
            "checks": self._checks,
            "first_token_ns": self._first_token_ns,
            "peak_memory_bytes": round(growth_mb * 1e6),
            "cpu_ns": process_time_ns(),
            "threads": read_back and read_back(),
        }

    def _start(self) -> None:
        order = self._order
        native._unsafe_reset_threadpool(order.threads)
        self._layout = methods_of(Path(order.program))[order.method]
        if order.new_tokens:
            _forbid_locking()
        self._inputs = [] if order.new_tokens else self._read_inputs()
        with suppress(OSError):  # On Linux, forgets the copies that reading the inputs made.
            Path("/proc/self/clear_refs").write_text("5")
        self._base_mb, start = peak_mb(), perf_counter_ns()
        loaded = Loaded(order.program, order.method, order.data, traced=bool(order.etdump))
        self._loaded, self._load_ns = loaded, perf_counter_ns() - start
        if order.etdump and not loaded.program.has_etdump():
            raise RefusalError("This runtime gives no ETDump. Use one built with event tracing.")
        self._decoder = Decoder(loaded) if order.new_tokens else None
        if self._decoder and order.context_tokens:
            self._decoder.logits_after(_tokens(order.prompt_tokens), 0)  # Gives the first outputs.
            self._decoder.logits_after(_tokens(order.context_tokens), 0)
        warm_up = partial(self._timed, warming=True)
        self._warmup_ns.append(warm_up())
        if order.outputs:
            decoder = self._decoder
            self._outputs = decoder.first_outputs if decoder else loaded.method.get_outputs()
        _repeat(warm_up, self._warmup_ns, order.warmup, order.warmup_s)
        self._checks.append(self._check.time_ns())
        if self._warmup_ns[-1] < _SHORT_NS:  # The check has pushed the model out of the caches.
            warm_up()
        if order.etdump:
            # Writing a trace starts the next one afresh, which leaves the warm-up out.
            loaded.program.write_etdump_result_to_file(os.devnull)

    def _read_inputs(self) -> list[Any]:
        slots, file = self._layout.inputs, self._order.inputs
        values = decode(Path(file).read_bytes()) if file else []
        if len(values) != len(slots):
            raise RefusalError(f"It takes {len(slots)} inputs, and was given {len(values)}.")
        return [to_torch(value, slot.dim_order) for value, slot in zip(values, slots, strict=True)]

    def _write_outputs(self, path: Path) -> None:
        pairs = zip(self._outputs, self._layout.outputs, strict=True)
        path.write_bytes(encode([from_torch(output, slot.dim_order) for output, slot in pairs]))

    def _sustain(self) -> None:
        """Works without rest. Each sample is the mean over a window, so memory stays small."""
        order, start, status = self._order, perf_counter_ns(), 0
        while status < _SEVERE and perf_counter_ns() - start < 1e9 * order.seconds:
            _repeat(self._timed, times_ns := list[int](), 1, order.window_s)
            self._samples_ns.append(sum(times_ns) // len(times_ns))
            if firsts := self._first_token_ns[len(self._windows) :]:
                self._first_token_ns[len(self._windows) :] = [sum(firsts) // len(firsts)]
            tenths = 0
            with suppress(OSError, ValueError):
                tenths, status = map(int, Path(order.heat or "").read_text().split())
            self._windows.append((perf_counter_ns() - start, tenths, status))

    def _turn(self) -> int:
        end = perf_counter() + _LEAST_TURN_S
        for _ in range(_MOST_IN_A_TURN):
            self._samples_ns.append(self._timed_with_queueing())
            if perf_counter() >= end:
                break
        return len(self._samples_ns)

    def _timed_with_queueing(self) -> int:
        """Times one iteration, and notes its wait in Linux's run queue.

        Taking off only this wait, unlike using CPU time, keeps whatever the work sleeps for.
        """
        before_ns, cpu_ns = thread_queued_ns(), process_time_ns()
        sample_ns = self._timed()
        cpu_ns, after_ns = process_time_ns() - cpu_ns, thread_queued_ns()
        if before_ns is not None and after_ns is not None:
            # A wait just outside the timing, or one for this process's own threads, must not count.
            self._queued_ns.append(max(0, min(after_ns - before_ns, sample_ns - cpu_ns)))
        return sample_ns

    def _timed(self, warming: bool = False) -> int:
        self._runs += 1
        try:
            if self._decoder:
                return self._generate(self._decoder, warming)
            method = self._loaded.method
            # Each time, since a program may reuse its inputs' memory. No runner times it.
            method.set_inputs(self._inputs)
            start = perf_counter_ns()
            method.execute()
            return perf_counter_ns() - start
        except RuntimeError as error:
            mend = (
                "It keeps state between runs. Export it so that the state never runs out."
                if self._runs > 1
                else "Give it other inputs with --inputs or --shape."
            )
            failed = f"Run {self._runs} of {self._loaded.name} failed"
            raise RefusalError(f"{failed}: {self._loaded.cause(error)}. {mend}") from None

    def _generate(self, decoder: Decoder, warming: bool) -> int:
        depth = self._order.context_tokens
        prompt = _tokens(depth + self._order.prompt_tokens)
        count = min(self._order.new_tokens, _WARMUP_TOKENS) if warming else self._order.new_tokens
        start = perf_counter_ns()
        times = [perf_counter_ns() for _ in decoder.generate(prompt, count, depth)]
        if not warming:
            self._first_token_ns.append(times[0] - start)
        return times[-1] - start


def _tokens(count: int) -> list[int]:
    return [1 + index % 100 for index in range(count)]


def _take_turns(order: Order, start: Callable[[], None], turn: Callable[[], int]) -> None:
    """Takes turns with other laps in a ring of named pipes.

    `start` loads and warms up. `turn` times a few iterations, and returns their count so far.
    """
    assert order.wait
    assert order.pass_to
    # Opening a pipe waits for its other end, so one lap must open the two in the other order.
    ends = [(order.wait, "r"), (order.pass_to, "w")][:: -1 if order.first else 1]
    with FileIO(*ends[0]) as one, FileIO(*ends[1]) as other:
        wait, pass_to = (other, one) if order.first else (one, other)

        def received() -> bytes:
            if not (token := wait.read(1)):
                raise RefusalError("The lap that this one took turns with ended early.")
            return bytes(token)

        def after_passing(token: bytes) -> bytes:
            pass_to.write(token)
            return received()

        if not order.first:
            received()
            start()
            token = after_passing(_MORE)
            while token != _STOP:
                wants_more = turn() < order.iterations or token == _MORE
                token = after_passing(_MORE if wants_more else _GO)
            pass_to.write(_STOP)
            return
        start()
        token = after_passing(_MORE)
        end, timed = perf_counter() + order.seconds, 0
        while token == _MORE or timed < order.iterations or perf_counter() < end:
            timed = turn()
            token = after_passing(_GO)
        after_passing(_STOP)


def _forbid_locking() -> None:
    """Keeps the mapped program unlocked, as it is in an Android app.

    ExecuTorch's Python module locks the pages if it may. That reads a whole table of embeddings
    into memory, of which a generation touches a few rows.
    """
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
    if sys.platform == "linux":  # There, root's capability overrides the limit.
        libc = ctypes.CDLL(None)
        header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION), (ctypes.c_uint32 * 6)()
        libc.capget(header, sets)
        sets[0] &= ~(1 << _CAP_IPC_LOCK)
        libc.capset(header, sets)


def _repeat(once: Callable[[], int], times_ns: list[int], least: int, seconds: float) -> None:
    """Adds to `times_ns` until it holds `least` times and `seconds` have passed."""
    end = perf_counter() + seconds
    while len(times_ns) < least or perf_counter() < end:
        times_ns.append(once())
