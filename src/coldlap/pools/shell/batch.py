"""Writes the settings file that drives the lap script, and the commands that start and stop it."""

import math
import shlex
from collections.abc import Sequence

from coldlap.core.job import Workload
from coldlap.pools.shell.files import HOME, SCRIPT, PhoneFile, lap_files
from coldlap.pools.shell.identity import PROPERTIES
from coldlap.pools.shell.settings import AndroidPool
from coldlap.runners import executor_runner, llama_main

SPOILED = 3
"""The script's exit status when every lap ran, and one looked hot or off its clock."""
_OVERHEAD_S = 60


def run_command(settings_path: str) -> str:
    return shlex.join(["exec", "sh", SCRIPT.path, "run", settings_path])


def stop_command(token: int | None = None) -> str:
    """Ends the laps of this lease, or of any, and restores the phone."""
    return f"sh {SCRIPT.path} stop {'' if token is None else token}"


def settings_text(
    pool: AndroidPool,
    batch: Sequence[Workload],
    token: int = 0,
    limit_c: float | None = None,
    preferred_c: float | None = None,
) -> str:
    """No lap starts above `limit_c`. Each also waits a while for the lower `preferred_c`."""
    cooldown, clocks = pool.cooldown, pool.clocks
    limit_c = limit_c or cooldown.limit_c()
    longest_lap_s = max(cooldown.max_wait_s, cooldown.blind_rest_s) + pool.lap_timeout_s
    values = {
        "token": token,
        "properties": "|".join(PROPERTIES),
        "root": int(pool.root),
        "clocks": clocks.mode,
        "percent": clocks.percent,
        "cores": clocks.cores,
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
        "lap_timeout_s": math.ceil(pool.lap_timeout_s),
        "deadline_s": math.ceil(len(batch) * (longest_lap_s + _OVERHEAD_S)),
    }
    lines = [f"{name}={shlex.quote(str(value))}" for name, value in values.items()]
    laps = [f"  lap {slot} {_lap(pool, workload)}" for slot, workload in enumerate(batch)]
    return "\n".join([*lines, "laps() {", *laps, "  :", "}", ""])


def _lap(pool: AndroidPool, workload: Workload) -> str:
    kit, params = lap_files(workload), workload.params
    threads = int(params["threads"])
    if kit.tokenizer:
        counts = int(params["prompt_tokens"]), int(params["new_tokens"])
        flags = llama_main.arguments(_near(kit.program), _near(kit.tokenizer), threads, *counts)
    else:
        executions = pool.warmup + pool.iterations
        flags = executor_runner.arguments(_near(kit.program), threads, executions)
    libraries = ":".join(library.folder.replace(HOME, "$home") for library in kit.libraries)
    return f'{threads} "{libraries}" {shlex.join([_near(kit.runner), *flags])}'


def _near(file: PhoneFile) -> str:
    """Its path from the folder in which the runner runs."""
    return file.path.replace(HOME, "..")
