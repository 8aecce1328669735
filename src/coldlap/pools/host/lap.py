"""Runs laps on this machine, each in a fresh process: one alone, or several that take turns."""

import atexit
import os
import re
import select
import shutil
import signal
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from coldlap.core.errors import DeviceError, KilledError, ProgramError, StoreError
from coldlap.core.job import Workload
from coldlap.core.lap import Conditions, Lap
from coldlap.core.runtime import Build
from coldlap.core.words import span
from coldlap.inputs.arrays import as_declared, generated
from coldlap.pools.host.settings import Settings
from coldlap.runners.base import runner_of
from coldlap.runners.layout import methods_of
from coldlap.runners.log import Timings
from coldlap.runners.order import Order
from coldlap.runners.python import ENVIRONMENT, as_json
from coldlap.runners.values import encode
from coldlap.system.child import Child, Remote, how_it_ended
from coldlap.system.clock import now, pause
from coldlap.system.files import replacing

SYSTEM = Path("/sys/devices")
TURNS_S = 0.2
"""How long laps take turns, for each of them. Slow ones go on for their least iterations."""
_POLL_S, _WATCH_S = 0.1, 1
_LEAST_FREE_BYTES = 2**20
_IMPORT_TIMEOUT_S = 600
_CPU_SENSORS = ("coretemp", "k10temp", "cpu_thermal")

_zygotes: dict[tuple[Path, str], Remote] = {}
_lock = threading.RLock()


def run_laps(pool: Settings, workloads: Sequence[Workload]) -> list[Lap]:
    """Runs a lap of each workload, in turns if several. A `ProgramError` names its `slot`."""
    with ExitStack() as stack:
        folder = stack.enter_context(_scratch_folder())
        orders = [_order(pool, each, folder / str(slot)) for slot, each in enumerate(workloads)]
        if len(orders) > 1:
            orders = stack.enter_context(_in_a_ring(orders, folder))
        running = [
            stack.enter_context(closing(_Running(pool, each, order, folder / f"{slot}.log")))
            for slot, (each, order) in enumerate(zip(workloads, orders, strict=True))
        ]
        started_at, start = now(), time.monotonic()
        cores = running[0].cores
        before, was_busy_s = conditions(cores), _busy_s()
        timings = _timings(running, pool.lap_timeout_s)
        duration_s = time.monotonic() - start
        others_s = _busy_s() - was_busy_s - sum(each.cpu_s or 0 for each in timings)
        other_cores = round(min(max(others_s / duration_s, 0), os.cpu_count() or 1), 2)
        is_known = all(each.cpu_s is not None for each in timings)
        after = conditions(cores)
        return [
            Lap(
                started_at=started_at,
                duration_s=duration_s,
                before=before,
                after=after,
                other_cores=other_cores if is_known else None,
                slot=slot,
                outputs=_content(each.order.outputs),
                etdump=_content(each.order.etdump),
                **timed.model_dump(exclude={"cpu_s", "notes"}),
                notes=timed.notes + each.notes,
            )
            for slot, (each, timed) in enumerate(zip(running, timings, strict=True))
        ]


def conditions(cores: Sequence[int] = ()) -> Conditions:
    sensors = psutil.sensors_temperatures() if hasattr(psutil, "sensors_temperatures") else {}
    readings = [each.current for name in _CPU_SENSORS for each in sensors.get(name, ())]
    limits = {
        f"cpu{core}": [
            _number_of(core, f"cpufreq/{name}_max_freq") for name in ("scaling", "cpuinfo")
        ]
        for core in cores[-1:]
    }
    return Conditions(
        load_average=round(os.getloadavg()[0], 2),
        cpu_c=max(readings, default=None),
        ceilings_percent={
            name: round(100 * now / top) for name, (now, top) in limits.items() if top
        },
    )


def cores_for(threads: int, chosen: Sequence[int] | None) -> list[int]:
    """Picks the last of the fastest cores, as the system favours the first for its own work.

    Returns none where a process cannot be pinned.
    """
    if not hasattr(os, "sched_getaffinity"):
        return []
    allowed = sorted(os.sched_getaffinity(0))
    if chosen and not set(chosen) <= set(allowed):
        raise DeviceError(f"The pool names cores {list(chosen)}, and only {allowed} can be used.")
    return list(chosen or sorted(allowed, key=_strength))[-threads:]


def _strength(core: int) -> tuple[bool, int]:
    """Intel lists its fast cores, and ARM states each core's capacity."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", system_file(SYSTEM / "cpu_core/cpus"))
    is_fast = any(int(first) <= core <= int(last or first) for first, last in spans)
    return is_fast, _number_of(core, "cpu_capacity")


def _number_of(core: int, name: str) -> int:
    text = system_file(SYSTEM / f"system/cpu/cpu{core}" / name)
    return int(text) if text.isdecimal() else 0


def system_file(path: Path) -> str:
    """Returns a file of /sys or /proc, or nothing if this system lacks it."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def warm(build: Build) -> Remote:
    """Starts importing the runtime, which takes seconds that other work can overlap."""
    with _lock:
        key = (build.path, build.sha256)
        if key in _zygotes and _zygotes[key].child.process.poll() is not None:
            _zygotes.pop(key).close()
        if key not in _zygotes:
            _zygotes[key] = Remote("coldlap.runners.child.lap:Zygote", build.path, ENVIRONMENT)
        return _zygotes[key]


def _order(pool: Settings, workload: Workload, stem: Path) -> Order:
    program, params = workload.program, workload.params
    abilities = runner_of(workload).abilities
    order = Order(
        program=str(program.path),
        data=tuple(map(str, program.data)),
        method=workload.method,
        inputs=_inputs(workload, stem) if abilities.inputs and not program.tokenizer else None,
        load_mode=workload.load_mode,
        threads=int(params.get("threads", pool.threads)),
        warmup_s=pool.warmup_s,
        iterations=max(1 if program.tokenizer else 3, workload.least_iterations),
        seconds=pool.lap_s,
        context_tokens=workload.context_tokens,
        prompt_tokens=int(params.get("prompt_tokens", 0)),
        new_tokens=int(params.get("new_tokens", 0)),
        tokenizer=str(program.tokenizer)
        if program.tokenizer and abilities.needs_tokenizer
        else None,
        outputs=f"{stem}.outputs" if workload.outputs and abilities.outputs else None,
        etdump=f"{stem}.etdump" if workload.profile and abilities.profile else None,
    )
    return order.sustained(workload.sustain_s, f"{stem}.heat") if workload.sustain_s else order


def _inputs(workload: Workload, stem: Path) -> str:
    """Returns the path of the inputs, which are generated if the workload brings none."""
    if workload.inputs:
        return str(workload.inputs.path)
    slots = methods_of(workload.program.path)[workload.method].inputs
    path = stem.with_suffix(".inputs")
    path.write_bytes(encode(list(map(as_declared, generated(slots), slots))))
    return str(path)


@contextmanager
def _in_a_ring(orders: Sequence[Order], folder: Path) -> Iterator[list[Order]]:
    seconds = TURNS_S * len(orders)
    pipes = [str(folder / f"{slot}.turn") for slot in range(len(orders))]
    with ExitStack() as stack:
        for pipe in pipes:
            os.mkfifo(pipe)
            # While this process holds both ends, no lap fails because another did. So the lap
            # that ends first with an error is the one to blame.
            stack.callback(os.close, os.open(pipe, os.O_RDWR))
        yield [
            replace(order, wait=pipes[at - 1], pass_to=pipes[at], first=not at, seconds=seconds)
            for at, order in enumerate(orders)
        ]


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Gives a folder, and blames a full disk for a failure: ExecuTorch aborts if it cannot log."""
    with TemporaryDirectory(prefix="coldlap-lap-") as folder:
        try:
            yield Path(folder)
        except ProgramError as error:
            if shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES:
                raise
            raise StoreError(
                f"A lap failed, and the disk of {Path(folder).parent} is full. "
                "Free some space, or set TMPDIR to a folder on another disk."
            ) from error


def _timings(running: Sequence["_Running"], timeout_s: float) -> list[Timings]:
    found: dict[int, Timings] = {}
    deadline = time.monotonic() + timeout_s
    while waiting := [slot for slot in range(len(running)) if slot not in found]:
        pause()
        for slot in waiting:
            try:
                if timings := running[slot].timings(_POLL_S if slot == waiting[0] else 0):
                    found[slot] = timings
                elif time.monotonic() > deadline:
                    raise ProgramError(
                        f"The runner did not finish within {span(timeout_s)} and was ended. "
                        "If it needs longer, raise lap_timeout_s in the pool's file."
                    )
            except ProgramError as error:
                error.slot = slot
                raise
    return [found[slot] for slot in range(len(running))]


class _Running:
    def __init__(self, pool: Settings, workload: Workload, order: Order, log: Path) -> None:
        self.order, self._log, self._runner = order, log, runner_of(workload)
        self._next_reading = 0.0
        self.cores = cores = cores_for(order.threads, pool.cores)
        shared = f"{order.threads} threads shared {len(cores)} cores. Set fewer threads."
        self.notes = (shared,) if 0 < len(cores) < order.threads else ()
        self._process = (
            _Forked(workload.build, order, log, cores)
            if pool.forks and self._runner.name == "python"
            else _started(workload, order, log, cores)
        )

    def timings(self, timeout_s: float) -> Timings | None:
        """Returns the lap's timings, or None if it still runs."""
        if self.order.heat and time.monotonic() > self._next_reading:
            self._next_reading = time.monotonic() + _WATCH_S
            with replacing(Path(self.order.heat)) as file:
                file.write_text(f"{round(10 * (conditions().cpu_c or 0))} 0")
        if (status := self._process.wait(timeout_s)) is None:
            return None
        output = self._log.read_text(errors="replace")
        if not status:
            return self._runner.read(output, self.order)
        cause = self._runner.cause(output)
        if cause and status > 0:
            raise ProgramError(cause)
        said = cause or output.strip()[-600:]
        kind = KilledError if status == -signal.SIGKILL else ProgramError
        raise kind(f"The runner {how_it_ended(status)}{': ' if said else '.'}{said}")

    def close(self) -> None:
        self._process.close()


class _Forked:
    """A lap of the Python runner, which is spared the seconds that importing torch takes."""

    def __init__(self, build: Build, order: Order, log: Path, cores: Sequence[int]) -> None:
        log.touch()
        self._zygote = warm(build)
        self._status: int | None = None
        self._alive, theirs = socket.socketpair()
        with theirs, _talking_to(self._zygote):
            self._pid = self._zygote.call(
                f"The import of runtime {build.name}",
                _IMPORT_TIMEOUT_S,
                "fork",
                theirs,
                order=as_json(order),
                log=str(log),
                cores=cores,
            )

    def wait(self, timeout_s: float) -> int | None:
        if self._status is None and select.select([self._alive], [], [], timeout_s)[0]:
            self._end()
        return self._status

    def close(self) -> None:
        self._alive.close()
        if self._status is None and not self._zygote.connection.closed:
            self._end()

    def _end(self) -> None:
        with _talking_to(self._zygote):
            self._status = self._zygote.call("The end of a lap", 60, "end", pid=self._pid)


def _started(workload: Workload, order: Order, log: Path, cores: Sequence[int]) -> Child:
    runner, build = runner_of(workload), workload.build
    where = {name: str(path) for name, path in runner.files_for(build, workload.program).items()}
    command = runner.command(build, order, where)
    with _pinned(cores):
        return Child(command.argv, env=command.env, cwd=log.parent, log=log)


@contextmanager
def _pinned(cores: Sequence[int]) -> Iterator[None]:
    """Pins this thread for a moment, so that a process that it starts is pinned from birth."""
    if not cores:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def _talking_to(zygote: Remote) -> Iterator[None]:
    """Closes the zygote if a call is cut short, since its answer would stay unread."""
    with _lock:
        try:
            yield
        except BaseException:
            zygote.close()
            raise


@atexit.register
def _close_all() -> None:
    with _lock:
        while _zygotes:
            _zygotes.popitem()[1].close()


def _busy_s() -> float:
    """CPU time that the whole machine has spent on work."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + getattr(times, "steal", 0))


def _content(path: str | None) -> bytes | None:
    return Path(path).read_bytes() if path and Path(path).is_file() else None
