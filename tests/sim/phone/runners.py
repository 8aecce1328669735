"""Stand-ins for the stock runners and for coldlap's own, with the real ones' flags and output.

They run nothing: a program's time follows from its size, the threads and the clock.
"""

import json
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.sim.phone.tools import Answer

FLAGS = {
    "executor_runner": {"model_path": "model.pte", "num_executions": "1", "cpu_threads": "-1"},
    "llama_main": {
        "model_path": "llama2.pte",
        "tokenizer_path": "tokenizer.bin",
        "prompt": "The answer to the ultimate question is",
        "temperature": "0.8",
        "seq_len": "128",
        "max_new_tokens": "-1",
        "cpu_threads": "-1",
        "warmup": "false",
        "ignore_eos": "false",
    },
}


_GOES_ON = 75
"""The status with which a lap without rest asks to be called again, so that time passes."""


def make_runtime(folder, slowdown=1.0, commit=None, logs_to="stderr", only_sum=False):
    """Writes both runners. `logs_to` is "stderr", "logcat" or "nowhere"."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name in FLAGS:
        options = f"{name} {slowdown} {logs_to} {int(only_sum)}"
        (folder / name).write_text(f'#!/usr/bin/env sh\nexec ask runner {options} "$@"\n')
        (folder / name).chmod(0o755)
    if commit:
        (folder / "commit.txt").write_text(f"{commit}\n")
    return folder


def make_own_runtime(folder, slowdown=1.0):
    """Writes a stand-in for coldlap's runner. It takes no turns, and gives no outputs."""
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    options = f"coldlap_runner {slowdown} stderr 0"
    again = f'while ask runner {options} "$@"; status=$?; [ $status = {_GOES_ON} ]; do :; done'
    (file := folder / "coldlap_runner").write_text(f"#!/usr/bin/env sh\n{again}\nexit $status\n")
    file.chmod(0o755)
    return folder


def make_program(path, size=100_000):
    """A file that these runners accept, for a test that needs no real export."""
    header = struct.pack("<I4s4sIQQ", 0, b"ET12", b"eh00", 24, size, 0)
    with Path(path).open("wb") as file:
        file.write(header)
        file.truncate(max(size, len(header)))
    return Path(path)


class Run(NamedTuple):
    """The simulator's own truth about one process of a runner."""

    runner: str
    flags: dict[str, str]
    cores: str
    changes: dict[str, str]
    started_c: float
    throttled: bool
    seconds: float
    lease: int | None
    """The token in the lap script's lock."""


class ExitError(Exception):
    def __init__(self, status, stderr=""):
        self.status, self.stderr = status, stderr


class Process:
    def __init__(self, phone, call):
        self.phone, self.call = phone, call
        self.name, slowdown, self.logs_to, only_sum = call.arguments[:4]
        self.of_runtime = float(slowdown)
        self.slowdown = float(slowdown) * phone.slowdown * phone.hardware.rng.gauss(1, 0.004)
        self.only_sum = only_sum == "1"
        self.stdout = self.stderr = ""
        self.seconds = self.throttled_s = self.worked_s = 0.0

    def answer(self):
        phone, status = self.phone, 0
        try:
            self.flags = _parsed(self.name, self.call.arguments[4:])
            self.megabytes = self._load() / 1e6
            self._misbehave(phone.next_cue())
            started_c, changes = phone.hardware.body.skin_c, phone.hardware.changes()
            if "window-s" in self.flags:
                started_c = self.sustained(started_c)
            else:
                getattr(self, self.name)()
            ended = (self.throttled_s > 0, self.seconds, self._lease())
            phone.runs.append(
                Run(self.name, self.flags, self.call.cores, changes, started_c, *ended)
            )
            phone.peak_kb = round(20_000 + 1100 * self.megabytes)
        except ExitError as end:
            status, self.stderr = end.status, self.stderr + end.stderr
        return Answer(self.stdout, self.stderr, status, self.seconds / phone.hardware.speed)

    def executor_runner(self):
        count, load_ms = int(self.flags["num_executions"]), self._work_ms(5 + 4 * self.megabytes)
        each_ms = 4 + 2 * self.megabytes
        times_ms = [self._work_ms(each_ms * (1 if done else 1.6)) for done in range(count)]
        if not self.only_sum:
            self._log("I", f"Model loaded in {load_ms:f} ms.")
            for number, ms in enumerate(times_ms, 1):
                self._log("I", f"Iteration {number} of {count}: {ms:f} ms")
        self._log("I", f"Model executed successfully {count} time(s) in {sum(times_ms):f} ms.")
        self.stdout += "OutputX 0: tensor(sizes=[1, 2], [0.25, 0.75])\n"

    def coldlap_runner(self):
        flags, each_ms = self.flags, 4 + 2 * self.megabytes

        def repeat(count, seconds):
            times_ns, end_s = [], self.seconds + float(flags.get(seconds, 0))
            while len(times_ns) < int(flags[count]) or self.seconds < end_s:
                times_ns.append(round(1e6 * self._work_ms(each_ms)))
            return times_ns

        def check():
            return ["simulated", round(1e6 * self._work_ms(2 / self.of_runtime))]

        report = {"load_ns": round(1e6 * self._work_ms(5 + 4 * self.megabytes))}
        report["warmup_ns"], before = repeat("warmup", "warmup-s")[:100], check()
        report["samples_ns"] = repeat("iterations", "seconds")
        report |= {"checks": [before, check()], "queued_total_ns": 0, "cpu_ns": 1}
        self.stdout += f"coldlap-lap {json.dumps(report)}\n"

    def sustained(self, skin_c):
        """Works for a few windows. Gives the skin's temperature at the lap's start."""
        flags, file = self.flags, Path(self.call.cwd, "so_far.json")
        new = {"samples_ns": [], "windows": [], "started_c": skin_c}
        report = json.loads(file.read_text()) if file.exists() else new
        before_ns, self.worked_s = report["windows"][-1][0] if report["windows"] else 0, 1
        for _ in range(8):
            times_ms = []
            while sum(times_ms) < 1000 * float(flags["window-s"]):
                times_ms.append(self._work_ms(4 + 2 * self.megabytes))
            tenths, status = map(int, Path(self.call.cwd, flags["heat"]).read_text().split())
            report["samples_ns"].append(round(1e6 * sum(times_ms) / len(times_ms)))
            report["windows"].append(
                [end_ns := before_ns + round(1e9 * self.seconds), tenths, status]
            )
            if status >= 3 or end_ns >= 1e9 * float(flags["seconds"]):
                started_c = report.pop("started_c")
                self.stdout += f"coldlap-lap {json.dumps(report | {'cpu_ns': 1})}\n"
                return started_c
        file.write_text(json.dumps(report))
        raise ExitError(_GOES_ON)

    def llama_main(self):
        flags = self.flags
        if not Path(self.call.cwd, flags["tokenizer_path"]).is_file():
            self._log("E", "Failed to create llama runner")
            raise ExitError(1)
        self.stderr += "E tokenizers:hf_tokenizer.cpp:60] Error parsing json file: parse error\n"
        prompt, new = len(flags["prompt"].split()), int(flags["max_new_tokens"])
        new = int(flags["seq_len"]) - prompt if new < 0 else new
        token_ms, epoch_ms = 8 + 0.04 * self.megabytes, time.time() * 1000

        def after(work_ms):
            self._work_ms(work_ms)
            return round(epoch_ms + 1000 * self.seconds)

        report = {"prompt_tokens": prompt, "generated_tokens": new - 1}
        report["model_load_start_ms"] = after(0)
        report["model_load_end_ms"] = after(200 + self.megabytes)
        for _ in range(1 if flags["warmup"] == "false" else 2):
            report["inference_start_ms"] = after(0)
            report["prompt_eval_end_ms"] = report["first_token_ms"] = after(prompt * token_ms / 4)
            report["inference_end_ms"] = after((new - 1) * token_ms)
        report |= {"aggregate_sampling_time_ms": 1, "SCALING_FACTOR_UNITS_PER_SECOND": 1000}
        self.stdout += f"{flags['prompt']}{' word' * new}\n"
        self.stdout += f"PyTorchObserver {json.dumps(report, separators=(',', ':'))}\n"

    def _lease(self):
        with suppress(OSError, IndexError):
            return int(Path(self.call.cwd, "../lock/token").read_text().split()[0])
        return None

    def _load(self):
        """The program's size. Its header tells whether all of it is there."""
        name = self.flags["model_path"]
        path = Path(self.call.cwd, name)
        if not path.is_file():
            self._log("E", f"Failed to open {name}: No such file or directory (2)")
            self._abort("FileDataLoader::from() failed: 0x22")
        with path.open("rb") as file:
            header = file.read(40).ljust(40, b"\0")
        _, magic, extended, length, program, base, segments = struct.unpack("<I4s4sIQQQ", header)
        needed = max(program, base + segments * (length >= 32)) if extended == b"eh00" else 40
        if magic != b"ET12" or path.stat().st_size < needed:
            self._log("E", f"Failed to parse model file {name}")
            raise ExitError(1)
        return path.stat().st_size

    def _misbehave(self, cue):
        if cue == "abort":
            self._log("E", "Missing operator: [3] aten::simulated.out")
            self._abort("Loading of method forward failed with status 0x14")
        if cue == "low_memory":
            text = "Kill 'com.android.settings' (4242), uid 1000, oom_score_adj 905"
            self.phone.log.append((time.time(), "500", "I", "lowmemorykiller", text))
            raise ExitError(137)
        if cue == "hang":
            self.seconds = 600 * self.phone.hardware.speed
        if cue == "slip":
            self.phone.hardware.big.asked = self.phone.hardware.big.defaults
        if cue == "slip_bus":
            self.phone.hardware.bus.asked = dict(self.phone.hardware.bus.DEFAULTS)
        if cue == "bus_error":
            raise ExitError(135)
        self.drift = 0.01 if cue == "drift" else 0

    def _work_ms(self, work_ms):
        threads = min(int(self.flags["cpu_threads"]) % 9 or 4, 4)
        self.slowdown *= 1 + self.drift
        work_ms *= self.slowdown * (4 / threads) ** 0.8 * self.phone.hardware.rng.gauss(1, 0.005)
        took_s, throttled_s = self.phone.hardware.work(work_ms / 1000, threads / 4, self.worked_s)
        self.worked_s += work_ms / 1000
        self.seconds += took_s
        self.throttled_s += throttled_s
        return took_s * 1000

    def _log(self, level, text):
        if self.logs_to == "stderr":
            stamp = f"00:{int(self.seconds // 60):02}:{self.seconds % 60:09.6f}"
            self.stderr += f"{level} {stamp} executorch:{self.name}.cpp:700] {text}\n"
        elif self.logs_to == "logcat":
            self.phone.log.append((time.time(), self.call.pid, level, "ExecuTorch", text))

    def _abort(self, text):
        self._log("F", f"In function main(), assert failed: {text}")
        raise ExitError(134)


def _parsed(runner, words):
    """As gflags does, unless the runner is coldlap's own."""
    if runner == "coldlap_runner":
        flags = dict(zip((word[2:] for word in words[::2]), words[1::2], strict=True))
        return flags | {"model_path": flags["program"], "cpu_threads": flags["threads"]}
    given = {}
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        given[name] = value if equals else "true"
    for name in set(given) - {*FLAGS[runner], "undefok", *given.get("undefok", "").split(",")}:
        raise ExitError(1, f"ERROR: unknown command line flag '{name}'\n")
    return FLAGS[runner] | given
