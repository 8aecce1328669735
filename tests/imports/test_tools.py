"""Other tools' formats, in files written here after each tool's own source."""

import json
from datetime import UTC, datetime

import pytest

from coldlap.core.errors import InputError
from coldlap.core.metric import metric_of
from tests.imports.test_tables import figures


def gbench_run(name, real_time, unit="us", **more):
    run = {"name": name, "run_name": name, "iterations": 9, "threads": 1, "time_unit": unit}
    return run | {"real_time": real_time, "cpu_time": real_time / 2} | more


GBENCH = {
    "context": {"date": "2026-02-03T10:00:00+01:00", "host_name": "box", "num_cpus": 6},
    "benchmarks": [
        *(gbench_run("BM_gemm/8", us, items_per_second=5e3) for us in (1500, 1700, 9000)),
        gbench_run("BM_gemm/8", 4000, aggregate_name="mean"),
        gbench_run("BM_pad", 6000, "ns"),
        gbench_run("BM_gone", 0, error_occurred=True, error_message="no kernel"),
    ],
}
ANDROIDX = {
    "context": {"build": {"model": "Slate 8", "fingerprint": "a/slate/slate:14/X/1:user/keys"}},
    "benchmarks": [
        {
            "name": "infer[size=8]",
            "params": {"size": "8"},
            "className": "com.example.Net",
            "totalRunTimeNs": 9e9,
            "metrics": {
                "timeNs": {"median": 2.5e6, "runs": [2e6, 2.5e6, 4e6]},
                "allocationCount": {"median": 3, "runs": [3, 3, 3]},
            },
            "sampledMetrics": {"frameOverrunMs": {"P50": -2, "P90": 1, "P95": 2, "P99": 6}},
        }
    ],
}
PYTEST = {
    "machine_info": {"node": "runner-7", "system": "Linux", "cpu": {"brand_raw": "Big CPU"}},
    "commit_info": {"id": "ab12cd34", "branch": "main"},
    "datetime": "2026-02-03T09:00:00",
    "benchmarks": [
        {"name": "test_net", "stats": {"median": 0.002, "mean": 0.003, "min": 0.001, "max": 0.006}}
    ],
}
TIMES = {"mean": 0.03, "median": 0.02, "user": 0.01, "system": 0.001, "min": 0.01, "max": 0.06}
HYPERFINE = {
    "results": [
        {"command": "run a", **TIMES, "times": [0.01, 0.02, 0.06], "exit_codes": [0, 0, 0]},
        {"command": "run b", **TIMES, "times": [0.01, 0.02, 0.06], "exit_codes": [0, 2, 0]},
    ]
}
LLAMA = {
    "build_commit": "1234e567",
    "cpu_info": "Big CPU",
    "backends": "CPU",
    "model_type": "lark 1B Q4_0",
    "model_size": 7000,
    "n_batch": 2048,
    "n_threads": 6,
    "use_mmap": 1,
    "n_prompt": 0,
    "n_gen": 64,
    "test_time": "2026-02-03T09:00:00Z",
    "avg_ns": 2000000000,
    "avg_ts": 32.125,
}
LLAMA_MARKDOWN = """\
ggml_init: found 1 device
| model        |     size | backend | threads |   test |          t/s |
| ------------ | -------: | ------- | ------: | -----: | -----------: |
| lark 1B Q4_0 | 0.70 GiB | CPU     |       6 |   tg64 | 32.12 ± 0.40 |

build: 1234e567 (99)
| model        | backend | fa |             test |           t/s |
| ------------ | ------- | -: | ---------------: | ------------: |
| lark 1B Q4_0 | CPU     |  1 |    pp 512 @ d128 | 301.50 ± 2.00 |
| lark 1B Q4_0 | CPU     |  1 |        pp16+tg16 |  55.00 ± 1.00 |
"""
LITERT = """\
INFO: STARTING!
INFO: Num threads: [2]
INFO: Graph: [/data/local/tmp/seg.tflite]
INFO: Created TensorFlow Lite XNNPACK delegate for CPU.
INFO: count=9 first=9000 curr=5000 min=5000 max=9000 avg=6000 std=9 p5=1 median=5500 p95=9000
INFO: count=50 first=4100 curr=4000 min=3900 max=5000 avg=4125 std=9 p5=1 median=4050 p95=4900
"""
TFLITE_END = (
    "INFO: Inference timings in us: Init: 1.2e+06, First inference: 9000, "
    "Warmup (avg): 6000, Inference (avg): 4125\n"
)
LITERT_END = """\
========== BENCHMARK RESULTS ==========
INFO: [benchmark_litert_model.h:82] Model initialization: 1200.00 ms
INFO: [benchmark_litert_model.h:84] Warmup (first):       9.00 ms
INFO: [benchmark_litert_model.h:88] Inference (avg):      4.13 ms (50 runs)
"""
TORCHBENCH = {
    "name": "cpu",
    "environ": {"pytorch_git_version": "ab" * 20},
    "metrics": {
        "net_b0-eval_latency": 12.5,
        "net_b0-eval_iter_latencies": [12, 12.5, 14],
        "net_b0-eval_throughput": 80,
        "test_eval[tiny-net-cuda-eager]_latency": 4.5,
        "model=big, test=train, device=cuda, bs=8, extra_args=[], metric=latencies": 70,
        "model=odd, test=train, device=cuda, bs=8, extra_args=[], metric=latencies": "skip",
    },
}
NINE = datetime(2026, 2, 3, 9, tzinfo=UTC)


def qnn(*messages):
    return "".join(
        f"{m[0]} 00:00:00.1 executorch:qnn_executor_runner.cpp:9]{m[1:]}\n" for m in messages
    )


def by_model(results):
    return {result.model: result for result in results}


def test_google_benchmark_gives_the_median_repetition_in_its_own_unit(load):
    found = by_model(load(json.dumps(GBENCH))[1])
    gemm = found["BM_gemm/8"]
    assert figures(gemm) == {"latency_ms": 1.7, "cpu_time_ms": 0.85, "items_per_second": 5e3}
    assert (gemm.laps[0].samples_ms, gemm.ended_at, gemm.device) == ((1.5, 1.7, 9), NINE, "box")
    assert figures(found["BM_pad"])["latency_ms"] == 0.006
    assert found["BM_gone"].reasons == ("The benchmark failed: no kernel",)


@pytest.mark.parametrize(
    "text",
    [
        'name,iterations,real_time,cpu_time,time_unit\n"BM_a_mean",3,9,8,us\n'
        '"BM_a_median",3,7,6,us\n"BM_a_stddev",3,1,1,us\n',
        "Benchmark      Time      CPU   Iterations\n-----\nBM_a     7.00 us    6.00 us    100\n",
    ],
)
def test_google_benchmarks_csv_and_console_output_read_alike(load, text):
    _, (result,) = load(text)
    assert (result.model, figures(result)) == ("BM_a", {"latency_ms": 0.007, "cpu_time_ms": 0.006})


def test_a_benchmark_whose_name_ends_like_an_aggregate_is_its_own(load):
    rows = "BM_pool_mean  2 us  2 us  9\nBM_pool_median  5 us  5 us  9\nBM_b  0.000 s  0.000 s  9\n"
    done, results = load(f"Benchmark  Time  CPU  Iterations\n{rows}")
    latencies = {each.model: figures(each)["latency_ms"] for each in results}
    assert latencies == {"BM_pool_mean": 0.002, "BM_pool_median": 0.005}
    assert done.skipped[0].reason.startswith("BM_b took 0")


@pytest.mark.parametrize(
    "table",
    [
        "Benchmark  Time  CPU  Iterations\nBM_a  {} ms  1 ms  9",
        "name,iterations,real_time,cpu_time,time_unit\nBM_a,9,{},1,ms",
    ],
)
def test_runs_of_google_benchmark_in_one_log_keep_their_own_dates(load, table):
    log = "".join(f"2026-02-0{day}T09:00:00+00:00 \n{table.format(day)}\n" for day in (3, 4))
    found = [(each.ended_at.day, figures(each)["latency_ms"]) for each in load(log)[1]]
    assert found == [(3, 3), (4, 4)]


def test_what_cannot_be_seen_in_a_name_begins_no_other_series(load):
    odd = {"results": [{"command": " \x1b[32mrun\N{NO-BREAK SPACE}a\0", **TIMES}]}
    assert load(json.dumps(odd))[1][0].model == "run a"


def test_a_tools_csv_reads_the_same_after_a_spreadsheet_saved_it(load):
    _, (result,) = load("Name;Iterations;Real Time;CPU Time;Time Unit\nBM_a;3;1.700,5;6,5;us\n")
    assert figures(result) == {"latency_ms": 1.7005, "cpu_time_ms": 0.0065}


def test_a_log_with_terminal_colours_is_read(load):
    _, (result,) = load(f"\x1b[32m{LITERT}\x1b[0m{TFLITE_END}")
    assert figures(result)["latency_ms"] == 4.125


def test_androidx_gives_its_runs_parameters_and_phone(load):
    _, (result,) = load(json.dumps(ANDROIDX))
    assert result.title == "Net.infer androidx_benchmark size=8 on slate_8"
    assert (result.unit.os, result.laps[0].samples_ms) == ("Android 14", (2, 2.5, 4))
    assert figures(result).items() >= {"latency_ms": 2.5, "p50_frame_overrun_ms": -2}.items()


def test_pytest_benchmark_gives_seconds_as_milliseconds_with_the_commit(load):
    _, (result,) = load(json.dumps(PYTEST))
    assert figures(result) == {"latency_ms": 2, "mean_ms": 3, "min_ms": 1, "max_ms": 6}
    assert (result.pool, result.commit, result.ended_at) == ("big_cpu", "ab12cd34", NINE)


def test_pytest_benchmarks_csv_is_in_seconds_too(load):
    header = "name,param:n,min,max,mean,stddev,median,iqr,outliers,ops,rounds,iterations"
    _, (result,) = load(f"{header}\ntest_net[8],8,1e-03,0.006,0.003,0,0.002,0,1;2,333,9,1\n")
    assert (result.model, result.params, figures(result)["latency_ms"]) == ("test_net[8]", {}, 2)


def test_hyperfines_runs_are_laps_and_a_failed_run_is_a_failure(load):
    _, (good, bad) = load(json.dumps(HYPERFINE))
    latency = good.metrics["latency_ms"]
    assert (len(good.laps), latency.median, figures(good)["mean_ms"]) == (3, 20, 30)
    assert latency.low < 20 < latency.high
    assert (bad.status, "exit code 2" in bad.reasons[0]) == ("failed", True)


def test_llama_bench_is_one_result_as_json_json_lines_or_csv(load):
    done, (result,) = load(json.dumps([LLAMA], indent=1))
    assert result.title == "lark 1B Q4_0 llama_cpp_cpu generated_tokens=64 threads=6 on big_cpu"
    assert figures(result) == {"decode_tokens_per_s": 32.125}
    assert (done.files[0].format, result.commit, result.ended_at) == (
        "llama_bench",
        "1234e567",
        NINE,
    )
    quoted = ",".join(f'"{cell}"' for cell in LLAMA.values())
    for text in (json.dumps(LLAMA), f"{','.join(LLAMA)}\n{quoted}\n"):
        assert load(text)[0].duplicates == 1


def test_llama_benchs_markdown_gives_each_test_its_kind_of_rate(load):
    _, (decode, prefill, both) = load(LLAMA_MARKDOWN)
    assert (figures(decode), decode.commit) == ({"decode_tokens_per_s": 32.12}, "1234e567")
    assert (figures(prefill), prefill.commit) == ({"prefill_tokens_per_s": 301.5}, None)
    assert prefill.params == {"prompt_tokens": 512, "depth": 128, "fa": 1}
    assert figures(both) == {"tokens_per_s": 55}


@pytest.mark.parametrize("end", [TFLITE_END, LITERT_END])
def test_litert_gives_the_timed_iterations_and_not_the_warm_up(load, end):
    done, (result,) = load((LITERT + end) * 2 + LITERT)
    assert (result.title, len(result.laps)) == ("seg litert_xnnpack threads=2 on imported", 2)
    expected = {"latency_ms": 4.125, "median_ms": 4.05, "load_ms": 1200, "first_inference_ms": 9}
    assert figures(result).items() >= expected.items()
    assert "ends before its timings" in done.skipped[0].reason


def test_torchbench_gives_a_result_for_each_model_dated_by_the_files_name(load):
    done, results = load(json.dumps(TORCHBENCH), "metrics-20260203090000.json")
    net, big = (by_model(results)[name] for name in ("net_b0", "big"))
    assert figures(net) == {"latency_ms": 12.5, "throughput_per_s": 80}
    assert (net.commit, net.ended_at, net.params) == ("ab" * 20, NINE, {})
    assert big.params == {"test": "train", "device": "cuda", "batch": 8}
    nightly = by_model(results)["tiny-net"]
    assert (figures(nightly), nightly.params) == ({"latency_ms": 4.5}, {"device": "cuda"})
    assert "'skip', which is not a number" in done.skipped[0].reason


def test_the_qnn_runner_gives_its_means_and_a_harmless_error_is_no_failure(load):
    start = ("I Model file ./blur.pte is loaded.", "E ignoring error from set_output_data_ptr()")
    took = "I 10 inference took 35.000000 ms, avg 3.500000 ms"
    done, results = load(qnn(*start, "I Model executed successfully."))
    assert (results, "logged no timings" in done.skipped[0].reason) == ([], True)
    _, (result,) = load(qnn(*start, took, "I Total 10 inference took 35.0 ms, avg 3.5 ms"))
    assert (result.model, result.laps[0].samples_ms) == ("blur", (3.5,))
    assert load(qnn(*start, took, "F Execution of method forward failed"))[0].failed == 1


def test_a_tools_file_that_lacks_a_part_is_named_and_never_guessed_at(load):
    done, _ = load(json.dumps(PYTEST | {"benchmarks": [{"name": "test_net", "stats": {}}]}))
    assert (done.imported, done.skipped[0].reason) == (0, "a benchmark lacks 'median'")
    with pytest.raises(InputError, match="as pytest_benchmark reads it, it lacks 'machine_info'"):
        load(json.dumps(GBENCH), format="pytest_benchmark")


@pytest.mark.parametrize(
    ("name", "unit", "higher"),
    [
        ("ms_per_step", "ms", False),
        ("time_per_sample", "", False),
        ("s/it", "s", False),
        ("timeNs", "ns", False),
        ("peak (MiB)", "MiB", False),
        ("latency_min", "", False),
        ("t/s", "tokens/s", True),
        ("items_per_second", "/s", True),
        ("FPS", "/s", True),
        ("Top-1 (%)", "%", True),
        ("points (higher is better)", "", True),
        ("score (lower is better)", "", False),
    ],
)
def test_a_metrics_name_gives_its_unit_and_direction(name, unit, higher):
    assert metric_of(name)[1:3] == (unit, higher)
