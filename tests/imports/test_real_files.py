"""Files that others published, against the values that their indexes give."""

import json
import subprocess
import sys
from statistics import fmean, median

import pytest

from coldlap.core.errors import InputError
from coldlap.imports.series_file import changes_in_file
from coldlap.judge.ratios import metric_ratio

S22, S24, LLAMA2 = "v2-android-artifacts-31017223108", "llama-main-galaxy-s24", "llama2-iphone13pro"
VALUES = [
    ("v3/v3-executorch-ios-one-object.json", "peak_memory_mb", [333.2014794921875]),
    (
        "v3/v3-json-each-row.json",
        "compile_time_instruction_count",
        [3086359081, 5712213247, 40859830085],
    ),
    (f"v3/{S22}.json", "token_per_sec", [306.53265, 243.51297, 90.70632, 174.28572]),
    ("v3/app-benchmark-results-mv2.json", "latency_ms", [9.3611927]),
    ("v3/app-benchmark-results-mv2.json", "load_ms", [27.418698]),
    ("android/executor-runner-iteration-excerpt.txt", "latency_ms", [241.944288]),
    ("android/executor-runner-iteration-excerpt.txt", "load_ms", [4463.268273]),
    (f"android/{S24}.txt", "decode_tokens_per_s", [52.682927]),
    (f"android/{S24}.txt", "prefill_tokens_per_s", [85.365854]),
    (f"ios/xctest-executorch-{LLAMA2}.log", "latency_ms", [163.377]),
    (f"ios/xctest-executorch-{LLAMA2}.log", "load_ms", [0.001]),
    (f"ios/xctest-executorch-{LLAMA2}.log", "peak_memory_mb", [125.175008]),
    ("ios/xctest-macos-measured-then-failed.log", "latency_ms", [0.282, 2.574]),
]


@pytest.fixture
def sample(load, shared):
    return lambda name: load((shared / "samples" / name).read_bytes())


def values_of(results, metric):
    return [result.metrics[metric].median for result in results if metric in result.metrics]


@pytest.mark.parametrize(("name", "metric", "values"), VALUES)
def test_records_and_logs_give_their_values(sample, name, metric, values):
    assert values_of(sample(name)[1], metric) == pytest.approx(values)


@pytest.mark.parametrize(
    ("name", "metric", "summary"),
    [
        ("mv3-xnnpack-s22", "latency_ms", (10, 2.12, 2.9, 5.56)),
        ("mv3-coreml-iphone15", "latency_ms", (10, 1, 1, 1)),
        ("qwen3-iphone15", "token_per_sec", (33, 6.67, 7.03, 7.86)),
    ],
)
def test_the_dashboards_tables_give_their_values(sample, name, metric, summary):
    values = values_of(sample(f"v3/dashboard-{name}-private.csv")[1], metric)
    assert (len(values), min(values), median(values), max(values)) == pytest.approx(summary)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("v3/dashboard-failure-report.csv", "FAILURE_REPORT"),
        ("android/llama-runner-abort.txt", "No method named 'kv_forward'"),
        ("ios/testspec-executorch-hang-ios18-head.log", "hung"),
    ],
)
def test_failures_keep_their_cause(sample, name, words):
    _, (result,) = sample(name)
    assert (result.status, words in result.reasons[0]) == ("failed", True)


def test_objects_without_a_metric_are_refused(sample):
    with pytest.raises(InputError, match="could be a measurement"):
        sample("v3/v3-no-metric.json")


@pytest.mark.parametrize(("kernel", "geomean"), [("rowwise", 0.7926), ("global", 0.7766)])
def test_the_sweep_gives_its_ratios(load, shared, kernel, geomean):
    _, results = load((shared / "data/sweep/int8-kernel-timings.txt").read_bytes())
    found = metric_ratio(results, f"time_{kernel}/time_standard")
    assert (round(found.geomean, 4), found.lower, found.n) == (geomean, 58, 60)


def test_change_points_beat_every_peer_and_on_average_the_rank_split(shared, tmp_path):
    best_peer = {"phones-step05": 0.57, "phones-step10": 0.84, "phones-step20": 0.82}
    scores, sets = [], shared / "data/series"
    for name, peer in (best_peer | {"ci-history": 0.78}).items():
        files = (sets / name).glob("*.csv")
        found = {file.name: [c.index for c in changes_in_file(file).changes] for file in files}
        (tmp_path / "found.json").write_text(json.dumps(found))
        command = [
            sys.executable,
            sets / "score.py",
            sets / name,
            "--found",
            tmp_path / "found.json",
        ]
        scores.append(json.loads(subprocess.check_output(command).splitlines()[-1])["f1"])
        assert scores[-1] > peer
    assert fmean(scores) >= 0.89
