"""What a device needs for a batch of laps: the lap script, its settings and the program's files.

The script is POSIX shell, tried with mksh and toybox, and with dash, bash and busybox. In `script/`
the folders `android` and `linux` define the same functions, and hold all in which the two differ.
"""

import hashlib
import io
import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from coldlap.core.job import Workload
from coldlap.pools.shell.readings import PROPERTIES, SKIN_DOUBT_C
from coldlap.pools.shell.settings import ShellPool, System
from coldlap.runners.base import runner_of
from coldlap.runners.order import Order
from coldlap.system.files import sha256_of

MOST_ITERATIONS = 10_000
_OVERHEAD_S = 60
_LEAST_IN_TURNS = 3
_WATCH_S = 3


class DeviceFile(NamedTuple):
    """A file that a lap needs. On a device it lies in a folder named by its hash."""

    name: str
    sha256: str
    size: int
    content: Path | bytes

    @classmethod
    def of(cls, name: str, content: Path | bytes, sha256: str | None = None) -> Self:
        name = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)  # So that it needs no quotes.
        if isinstance(content, bytes):
            return cls(name, hashlib.sha256(content).hexdigest(), len(content), content)
        return cls(name, sha256 or sha256_of(content), content.stat().st_size, content)

    @property
    def path(self) -> str:
        """Its path from coldlap's folder on the device."""
        return f"files/{self.sha256}/{self.name}"

    def open(self) -> BinaryIO:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


class LapFiles(NamedTuple):
    """The files of one workload, by role."""

    runtime: dict[str, DeviceFile]
    program: DeviceFile
    data: list[DeviceFile]
    inputs: DeviceFile | None
    tokenizer: DeviceFile | None


class Scripts(NamedTuple):
    lap: DeviceFile
    identify: str
    look: str
    """The last two travel as commands, so that looking at a device writes nothing to it."""


class Batch(NamedTuple):
    """The laps of one start of the script."""

    pool: ShellPool
    workloads: Sequence[Workload]
    in_turns: bool = False
    """Whether they are all alive at once and run in turn, as against one after another."""

    def order(self, slot: int) -> Order:
        pool, workload = self.pool, self.workloads[slot]
        files, can = lap_files(workload), runner_of(workload).abilities
        order = Order(
            program=_from_lap(files.program),
            data=tuple(map(_from_lap, files.data)),
            method=workload.method,
            inputs=files.inputs and _from_lap(files.inputs),
            tokenizer=files.tokenizer and _from_lap(files.tokenizer),
            load_mode=workload.load_mode,
            threads=int(workload.params["threads"]),
            warmup=pool.warmup,
            warmup_s=pool.lap_s / 2,
            iterations=pool.iterations,
            seconds=pool.lap_s,
            outputs=f"{slot}.outputs" if workload.outputs and can.outputs else None,
            etdump=f"{slot}.etdump" if workload.profile and can.profile else None,
        )
        if workload.iteration_ms:
            count = min(math.ceil(1000 * pool.lap_s / workload.iteration_ms), MOST_ITERATIONS)
            warmup, iterations = max(pool.warmup, count // 2), max(pool.iterations, count)
            order = replace(order, warmup=warmup, iterations=iterations)
        if self.in_turns:
            order = replace(
                order,
                warmup_s=pool.lap_s / 20,  # The sides keep the clock up for each other.
                warmup=min(pool.warmup, _LEAST_IN_TURNS),
                iterations=min(pool.iterations, _LEAST_IN_TURNS),
                seconds=pool.turns_s,
                wait="/proc/self/fd/3",
                pass_to="/proc/self/fd/4",
                first=slot == 0,
            )
        if "new_tokens" in workload.params:
            prompt, new = (int(workload.params[key]) for key in ("prompt_tokens", "new_tokens"))
            order = replace(order, prompt_tokens=prompt, new_tokens=new, warmup=1, iterations=1)
            order = replace(order, context_tokens=workload.context_tokens)
        if workload.sustain_s:
            return order.sustained(workload.sustain_s, "heat")
        return replace(order, iterations=max(order.iterations, workload.least_iterations))


def files_for(system: System, workload: Workload) -> list[DeviceFile]:
    runtime, program, data, *optional = lap_files(workload)
    return [scripts_for(system).lap, *runtime.values(), program, *data, *filter(None, optional)]


def lap_files(workload: Workload) -> LapFiles:
    runner, program = runner_of(workload), workload.program
    inputs = tokenizer = None
    if workload.inputs and runner.abilities.inputs:
        inputs = DeviceFile.of("inputs", workload.inputs.path, workload.inputs.sha256)
    if program.tokenizer and runner.abilities.needs_tokenizer:
        # The runner tells every format but this one by its content.
        name = "tekken.json" if program.tokenizer.name.endswith("tekken.json") else "tokenizer"
        tokenizer = DeviceFile.of(name, program.tokenizer, program.tokenizer_sha256)
    return LapFiles(
        runtime={
            name: _runtime_file(workload.build.sha256, name, path)
            for name, path in runner.files_for(workload.build, program).items()
        },
        program=DeviceFile.of("model.pte", program.path, program.sha256),
        data=[DeviceFile.of("data.ptd", path, sha256) for path, sha256 in program.data.items()],
        inputs=inputs,
        tokenizer=tokenizer,
    )


@cache
def scripts_for(system: System) -> Scripts:
    def joined(*parts: str) -> str:
        folder = resources.files("coldlap.pools.shell") / "script"
        return "\n".join((folder / f"{part}.sh").read_text() for part in parts)

    identity, sensors = ("identity", f"{system}/identity"), ("sensors", f"{system}/sensors")
    lap = joined("common", *identity, *sensors, f"{system}/lap", "clocks", "gate", "lap", "main")
    return Scripts(
        lap=DeviceFile.of("lap.sh", lap.encode()),
        identify=_without_comments(joined("common", *identity)),
        look=_without_comments(joined("common", *sensors)) + "\ndump_sensors\nconditions now",
    )


def run_command(pool: ShellPool, settings: str) -> str:
    """`settings` is a path from the pool's folder on the device."""
    return f"exec sh {_script(pool)} run {settings}"


def stop_command(pool: ShellPool, token: int | None = None) -> str:
    """Ends the laps of this lease, or of any, and restores the device."""
    return f"sh {_script(pool)} stop {'' if token is None else token}"


def settings_text(
    batch: Batch, token: int = 0, limit_c: float | None = None, preferred_c: float | None = None
) -> str:
    """No lap starts above `limit_c`. Each also waits a while for the lower `preferred_c`."""
    pool, slots = batch.pool, range(len(batch.workloads))
    cooldown, clocks = pool.cooldown, pool.clocks
    limit_c = limit_c or cooldown.limit_c()
    longest_lap_s = max(cooldown.max_wait_s, cooldown.blind_rest_s) + pool.lap_timeout_s
    groups = [list(slots)] if batch.in_turns else [[slot] for slot in slots]
    sustains = any(each.sustain_s for each in batch.workloads)
    values = {
        "token": token,
        "properties": "|".join(PROPERTIES),
        "root": int(pool.root),
        "clocks": clocks.mode,
        "percent": clocks.percent,
        "cores": clocks.cores,
        "cluster_cores": max((each.cluster_cores for each in batch.workloads), default=0),
        "doubt_tenths": round(10 * SKIN_DOUBT_C),
        "stop_thermal": int(clocks.stop_thermal_daemons),
        "limit_tenths": round(10 * limit_c),
        "preferred_tenths": round(10 * (preferred_c or limit_c)),
        "preferred_wait_s": math.floor(cooldown.preferred_wait_s),
        "hot_tenths": round(10 * cooldown.hot_c),
        "max_status": cooldown.max_thermal_status,
        "min_percent": math.ceil(cooldown.min_battery_percent),
        "blind_rest_s": math.ceil(cooldown.blind_rest_s),
        "max_wait_s": math.ceil(cooldown.max_wait_s),
        "poll_s": cooldown.poll_s,
        "watch_s": min(cooldown.poll_s, _WATCH_S) if sustains else 0,
        "silence_s": math.ceil(pool.host_silence_s),
        "lap_timeout_s": math.ceil(pool.lap_timeout_s),
        "deadline_s": math.ceil(len(groups) * (longest_lap_s + _OVERHEAD_S)),
    }
    lines = [f"{name}={shlex.quote(str(value))}" for name, value in values.items()]
    lines += [f"runner_{slot}() {{ launch {slot} {_command(batch, slot)}; }}" for slot in slots]
    threads = [int(each.params["threads"]) for each in batch.workloads]
    laps = [
        f"  lap {max(threads[slot] for slot in group)} {' '.join(map(str, group))}"
        for group in groups
    ]
    return "\n".join([*lines, "laps() {", *laps, "  :", "}", ""])


def _script(pool: ShellPool) -> str:
    return f"{pool.home}/{scripts_for(pool.system).lap.path}"


def _command(batch: Batch, slot: int) -> str:
    workload = batch.workloads[slot]
    where = {name: _from_lap(file) for name, file in lap_files(workload).runtime.items()}
    argv, env = runner_of(workload).command(workload.build, batch.order(slot), where)
    return shlex.join([*(f"{name}={value}" for name, value in env.items()), *argv])


def _from_lap(file: DeviceFile) -> str:
    """Its path from the folder in which the runner runs."""
    return f"../{file.path}"


@lru_cache(maxsize=1024)
def _runtime_file(build_sha256: str, name: str, path: Path) -> DeviceFile:
    """Hashes each file of a build once."""
    return DeviceFile.of(name, path)


def _without_comments(text: str) -> str:
    """Shortens a script, since an old adbd takes no command of more than 4096 bytes."""
    lines = (line.strip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith("#"))
