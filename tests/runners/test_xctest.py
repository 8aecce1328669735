from statistics import median

import pytest

from coldlap.core.errors import ProgramError
from coldlap.runners.xctest import CLOCK_S, PEAK_KB, TOKENS_PER_S, figures_of, read_cases
from tests.sim.xcode.printing import case_lines

SUFFIX = "iOS_18_0_iPhone15_4"


def case(method, measurements, outcome="passed", files="model_pte"):
    name = f"test_{method}_{files}_{SUFFIX}"
    return "".join(f"{line}\n" for line in case_lines("Tests", name, measurements, outcome))


def test_times_come_from_the_raw_values_and_a_kilobyte_is_1000_bytes():
    log = case("forward", {PEAK_KB: [50_000, 51_000], CLOCK_S: [0.001234, 0.000987]})
    figures = figures_of(read_cases(log + case("load", {CLOCK_S: [0.02, 0.01, 0.03]})), "forward")
    assert figures.samples_ms == (1.234, 0.987)
    assert figures.values == {"load_ms": 20, "peak_memory_mb": 51}


def test_a_generation_rate_is_not_called_a_decode_rate():
    log = case("generate", {TOKENS_PER_S: [40, 42, 50], CLOCK_S: [1.1]}, files="llm_pte")
    assert figures_of(read_cases(log), "generate").values == {"tokens_per_s": 42}


def test_a_name_gives_the_stem_without_the_tokenizer():
    [found] = read_cases(case("generate", {}, files="llm_a+b_pte_tokenizer_model"))
    assert (found.subject.method, found.subject.stem) == ("generate", "llm_a+b")


def test_line_prefixes_and_windows_line_ends_change_nothing():
    log = case("forward", {CLOCK_S: [0.5]})
    stamped = "".join(f"2026-01-01T00:00:00Z {line}\r\n" for line in log.splitlines())
    assert read_cases(stamped) == read_cases(log)


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ("** TEST EXECUTE SUCCEEDED **", "ran no forward test"),
        (case("forward", {CLOCK_S: [1]}, "failed"), "forward test failed. .*Error::Ok"),
        (case("forward", {CLOCK_S: [1]}, None), "hung or crashed"),
        (case("forward", {}, None) + case("forward", {CLOCK_S: [1]}), "hung or crashed"),
        (case("forward", {CLOCK_S: [1]}) + case("load", {}, "failed"), "load test failed"),
        (case("forward", {CLOCK_S: [float("nan")]}), "printed no times"),
        (case("forward", {CLOCK_S: [1]}) * 2, "2 forward tests"),
    ],
    ids=["none", "failed", "hung", "restarted", "load", "nan", "two"],
)
def test_only_a_launch_whose_tests_passed_with_times_counts(log, reason):
    with pytest.raises(ProgramError, match=reason):
        figures_of(read_cases(log), "forward")


def sample(shared, name):
    return read_cases((shared / "samples" / "ios" / name).read_text())


def medians(found):
    return [median(found.measurements[metric]) for metric in (PEAK_KB, CLOCK_S)]


def test_a_real_benchmark_log_is_read(shared):
    forward, load = cases = sample(shared, "xctest-executorch-llama2-iphone13pro.log")
    assert [each.outcome for each in cases] == ["passed", "passed"]
    assert [len(values) for each in cases for values in each.measurements.values()] == [5] * 6
    assert (forward.subject.hardware, forward.subject.os_version) == ("iPhone14,2", "17.6.1")
    assert min(forward.measurements["Memory Physical, kB"]) < 0
    assert medians(forward) == [125175.008, 0.163377]
    assert medians(load) == [127403.28, 0.000001]


def test_a_real_hang_is_no_success(shared):
    [hung] = sample(shared, "testspec-executorch-hang-ios18-head.log")
    assert (hung.outcome, hung.measurements, hung.errors) == ("unfinished", {}, ())
    assert hung.subject.model_dump() == {
        "method": "forward",
        "stem": "llama_3_2_1b_llama3_mps_8da4w",
        "os_version": "18.0",
        "hardware": "iPhone15,4",
    }


def test_a_real_test_that_measured_and_then_failed_is_failed(shared):
    cases = sample(shared, "xctest-macos-measured-then-failed.log")
    assert [each.outcome for each in cases] == ["failed", "passed", "failed", "passed"]
    assert median(cases[0].measurements[CLOCK_S]) == 0.001468
    assert medians(cases[1]) == [86541.056, 0.000282]
    assert medians(cases[3]) == [87261.952, 0.002574]
    assert cases[1].subject is None
