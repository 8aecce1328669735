"""Pools, programs and labs for tests on simulated phones."""

import json

from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.core.program import Program
from coldlap.core.runtime import Build
from coldlap.doctor import Trials
from coldlap.pools.adb.driver import PoolDriver
from coldlap.pools.adb.settings import Settings
from coldlap.system.files import sha256_of
from tests.sim.phone import make_program, make_runtime

TRUSTING = {"trust_within": 1e99, "max_slowdown": 1000}
"""The tests share their cores, so a lap that waits for one must still count."""
CLAIM = Claim(holder="a test")


def quick(cooldown=(), **changes):
    """The settings of a rooted pool that polls often and gives up soon."""
    usual = {"kind": "adb", "root": True, "clocks": "locked", "absent_timeout_s": 0, "lap_s": 0}
    usual["sampling"] = TRUSTING
    return usual | {"cooldown": {"poll_s": 0.1, **dict(cooldown)}, "keep_free_mb": 0} | changes


def a_driver(home, **changes):
    return PoolDriver(Settings(**{"name": "phones"} | quick(**changes)), home)


def a_workload(folder, size=100_000, threads=4, language=False, **runtime):
    folder.mkdir(parents=True, exist_ok=True)
    path = make_program(folder / f"{size}.pte", size)
    program = Program(path=path, sha256=sha256_of(path), bytes=size, weights="seeded")
    params = {"threads": threads}
    if language:
        (folder / "tokenizer.model").write_text("words")
        program = program.but(tokenizer=folder / "tokenizer.model")
        params |= {"prompt_tokens": 16, "new_tokens": 8}
    built = make_runtime(folder / "runtime", **runtime)
    build = Build(name="android", sha256=sha256_of(built / "llama_main"), path=built)
    runner = "llama_main" if language else "executor_runner"
    return Workload(program=program, build=build, runner=runner, params=params)


def run_laps(driver, workload, count=1):
    with driver.reserve(CLAIM) as phone:
        return list(phone.laps([workload] * count))


def add_pool(lab, **changes):
    """Gives a lab the pool `phones`, and simulated runners for its `android` runtime."""
    make_runtime(lab / "runtimes/android")
    (lab / "devices/phones.yaml").write_text(json.dumps(quick(**changes)))


def trial(driver, workload):
    """What `doctor --pool` finds by running this workload."""
    return list(driver.trial(Trials(driver.home, driver.pool, lambda: workload)))
