import pytest

from coldlap.core.errors import ProgramError
from coldlap.runners import executor_runner

MESSAGES = [
    "Model loaded in 12.500000 ms.",
    "Iteration 1 of 3: 9.000000 ms",
    "Iteration 2 of 3: 4.250000 ms",
    "Iteration 3 of 3: 4.750000 ms",
    "Model executed successfully 3 time(s) in 18.000000 ms.",
]
STDERR = "I 00:00:00.043703 executorch:executor_runner.cpp:379] "
THREADTIME = "05-01 10:00:00.123  4242  4242 I ExecuTorch: "


def logged(messages, prefix=STDERR, end="\n"):
    return "".join(prefix + message + end for message in messages)


@pytest.mark.parametrize("prefix", [STDERR, THREADTIME, "I/ExecuTorch( 4242): ", ""])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_each_iteration_is_a_sample_in_stderr_and_in_logcat(prefix, end):
    [timings] = executor_runner.read(logged(MESSAGES, prefix, end), warmup=1)
    assert (timings.warmup_ms, timings.samples_ms) == ((9.0,), (4.25, 4.75))
    assert timings.values == {"load_ms": 12.5}
    assert timings.notes == ()


def test_a_sum_gives_one_sample_and_says_so():
    [timings] = executor_runner.read(logged(MESSAGES[-1:]), warmup=1)
    assert timings.samples_ms == (6.0,)
    assert timings.values == {}
    assert "only the sum" in timings.notes[0]


def test_a_log_of_several_processes_gives_each_apart():
    first, second = executor_runner.read(logged(MESSAGES + MESSAGES[-1:]))
    assert (first.samples_ms, second.samples_ms) == ((9.0, 4.25, 4.75), (6.0,))


def test_lines_that_logcat_dropped_are_reported():
    [timings] = executor_runner.read(logged(MESSAGES[2:], THREADTIME), warmup=1)
    assert timings.samples_ms == (4.25, 4.75)
    assert timings.notes == ("The log lacks 1 of 3 iterations.",)


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ("OutputX 0: tensor(sizes=[1], [1.])", "EXECUTORCH_ENABLE_LOGGING=ON"),
        (logged(MESSAGES[:2]), "ends before its last iteration"),
        ("ERROR: unknown command line flag 'x'", "unknown command line flag 'x'"),
        ("05-01 10:00:00.123  42  42 E ExecuTorch: Missing operator: add", "Missing operator: add"),
        ("F/ExecuTorch(  42): assert failed\nE/ExecuTorch(  42): No backend", "No backend"),
    ],
)
def test_a_log_without_timings_is_refused_with_its_cause(log, reason):
    with pytest.raises(ProgramError, match=reason):
        executor_runner.read(log)


def test_real_logs_are_read(shared):
    folder = shared / "samples/android"
    [timings] = executor_runner.read((folder / "executor-runner-iteration-excerpt.txt").read_text())
    assert timings.samples_ms == (241.944288,)
    assert timings.values == {"load_ms": 4463.268273}
    silent = (folder / "executor-runner-release-no-timing-head.txt").read_text()
    assert executor_runner.recognises(silent)
    with pytest.raises(ProgramError, match="EXECUTORCH_ENABLE_LOGGING=ON"):
        executor_runner.read(silent)
