"""ExecuTorch's stock `executor_runner`: its command line, and the timings in its log."""

import re

from coldlap.core.abilities import RunnerAbilities
from coldlap.core.errors import ProgramError
from coldlap.runners.base import Runner
from coldlap.runners.log import Timings, cause_in
from coldlap.runners.order import Order

NAME = "executor_runner"
_ONLY_A_SUM = (
    "This executor_runner logs only the sum of its iterations, so a lap gives one sample: their "
    "mean, the cold first one included. Build ExecuTorch 1.3.1 or later to get each iteration."
)
NO_TIMINGS = (
    "executor_runner logged no timings, so nothing was measured. Build ExecuTorch 0.6 or later "
    "with -DEXECUTORCH_ENABLE_LOGGING=ON and -DEXECUTORCH_LOG_LEVEL=Info."
)

_TOO_FEW_LOGGED = 0.1
_MS = r"(\d+(?:\.\d+)?) ms"
_LOAD = re.compile(rf"Model loaded in {_MS}")
_ITERATION = re.compile(rf"Iteration (\d+) of \d+: {_MS}")
_SUM = re.compile(rf"Model executed successfully ([1-9]\d{{0,17}}) time\(s\) in {_MS}")
_SIGNS = re.compile(r"executor_runner\.cpp|Model executed successfully|^OutputX? \d+: ", re.M)


class NoTimingsError(ProgramError):
    """The log shows no failure, and no timings either."""


class ExecutorRunner(Runner):
    name = executable = NAME
    abilities = RunnerAbilities(load_modes=("file",))

    def arguments(self, order: Order) -> list[str]:
        return [
            f"--model_path={order.program}",
            f"--cpu_threads={order.threads}",
            f"--num_executions={order.warmup + order.iterations}",
            # Or it would time whichever method comes first. Releases before 1.3 can do no other.
            f"--method_name={order.method}",
            "--undefok=method_name",
        ]

    def read(self, output: str, order: Order) -> Timings:
        return read(output, order.warmup)[-1]


def recognises(log: str) -> bool:
    return bool(_SIGNS.search(log))


def read(log: str, warmup: int = 0) -> list[Timings]:
    """Each finished process in stderr or logcat. The runner itself knows no warm-up."""
    processes = []
    start = 0
    for total in _SUM.finditer(log):
        processes.append(_process(log[start : total.start()], total, warmup))
        start = total.end()
    if processes:
        return processes
    if cause := cause_in(log):
        raise ProgramError(f"{NAME} failed: {cause}")
    if _LOAD.search(log) or _ITERATION.search(log):
        raise ProgramError(f"The log of {NAME} ends before its last iteration.")
    raise NoTimingsError(NO_TIMINGS)


def _process(log: str, total: re.Match[str], warmup: int) -> Timings:
    count, total_ms = int(total[1]), float(total[2])
    loads_ms = _LOAD.findall(log)
    values = {"load_ms": float(loads_ms[-1])} if loads_ms else {}
    # By number, so that a line which is in both stderr and logcat counts once.
    by_number = {int(number): float(ms) for number, ms in _ITERATION.findall(log)}
    if not by_number:
        mean = (total_ms / count,)
        return Timings(samples_ms=mean, values=values, notes=(_ONLY_A_SUM,), iterations=count)
    times_ms = {number: by_number[number] for number in sorted(by_number) if number <= count}
    samples_ms = tuple(ms for number, ms in times_ms.items() if number > warmup)
    if not samples_ms:
        raise ProgramError(f"The log of {NAME} has no iteration after the {warmup} of the warm-up.")
    lost = count - len(times_ms)
    return Timings(
        samples_ms=samples_ms,
        warmup_ms=tuple(ms for number, ms in times_ms.items() if number <= warmup),
        values=values,
        notes=(f"The log lacks {lost} of {count} iterations.",) if lost else (),
        iterations=count,
        mean_ms=total_ms / count if len(times_ms) <= _TOO_FEW_LOGGED * count else None,
    )
