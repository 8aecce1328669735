import pytest


def runner(ms):
    lines = ["Model loaded in 9.5 ms.", f"Iteration 1 of 1: {ms} ms"]
    lines.append(f"Model executed successfully 1 time(s) in {ms} ms.")
    return "".join(f"I 00:00:01.0 executorch:executor_runner.cpp:1] {line}\n" for line in lines)


def xctest(method, seconds, outcome="passed"):
    case = f"Test Case '-[Tests test_{method}_mv2_pte_iOS_18_0_iPhone15_4]'"
    measured = f"measured [Clock Monotonic Time, s] average: 0.0, values: [{seconds}, {seconds}]"
    return f"{case} started.\n{case} {measured}\n{case} {outcome} (1 seconds).\n"


def test_each_process_in_a_runners_log_is_a_lap(load):
    text = "".join(runner(ms) for ms in (4, 5, 6))
    _, (result,) = load(text.encode("utf-16"), model="mv2", pool="desk")
    assert (result.title, len(result.laps)) == ("mv2 unknown on desk", 3)
    assert result.metrics["latency_ms"].low < result.metrics["latency_ms"].median == 5
    assert load(text, "copy.log", model="mv2", pool="desk")[0].duplicates == 1


def test_a_log_that_ends_early_is_a_failure(load):
    _, (result,) = load(runner(4).rpartition("I 00")[0])
    assert (result.status, result.metrics) == ("failed", {})


def test_a_run_without_timings_is_skipped_with_the_remedy(load):
    done, results = load("Output 0: tensor(sizes=[1], [0.5])\n")
    assert results == []
    assert "EXECUTORCH_ENABLE_LOGGING" in done.skipped[0].reason


def test_a_programs_load_and_forward_tests_are_one_result_and_a_failed_test_has_no_figures(load):
    text = xctest("forward", 0.004) + xctest("load", 0.03) + xctest("forward", 0.001, "failed")
    _, (good, bad) = load(text)
    medians = {name: each.median for name, each in good.metrics.items()}
    assert medians == pytest.approx({"latency_ms": 4, "load_ms": 30})
    assert (good.model, good.unit.os, bad.status, bad.metrics) == ("mv2", "iOS 18.0", "failed", {})


def total(count, ms):
    return f"Model executed successfully {count} time(s) in {count * ms} ms.\n"


def took(count, ms):
    return f"{count} inference took {count * ms} ms, avg {ms} ms\n"


def litert(count, ms):
    us = 1000 * ms
    return f"STARTING!\ncount={count} first=1 avg={us}\nInference timings in us: Inference: {us}\n"


@pytest.mark.parametrize(
    "log",
    [
        total(1, 50) + total(200, 10),
        runner(50) + total(200, 10),
        "Iteration 1 of 200: 50 ms\n" + total(200, 10),
        took(1, 50) + took(200, 10),
        "".join(f"Model file a.pte is loaded.\n{took(*each)}" for each in [(1, 50), (200, 10)]),
        litert(1, 50) + litert(200, 10),
    ],
)
def test_a_mean_of_many_iterations_outweighs_a_single_one(load, log):
    _, (result,) = load(log)
    assert result.metrics["latency_ms"].median == pytest.approx(10, abs=0.2)


def test_a_log_that_is_weighed_has_the_id_that_a_release_gave_it(load):
    load(total(1, 50) + total(200, 10))
    _, results = load(took(1, 50) + took(200, 10))
    assert {result.id for result in results} == {"d8e3bdcb3a459d88", "71d1b325371073a6"}
