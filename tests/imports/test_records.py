import json

import pytest

from coldlap.output.results import as_csv
from coldlap.output.v3 import files_for
from coldlap.store.results import save_results
from tests.support.results import a_result


def v3(metric, values, job=5, **extra_info):
    return {
        "timestamp": 1750000000,
        "head_sha": "abc123",
        "job_id": job,
        "benchmark": {"name": "ExecuTorch", "extra_info": extra_info},
        "model": {"name": "mv2", "backend": "qnn_q8"},
        "metric": {"name": metric, "benchmark_values": values},
        "runners": [{"name": "Pixel 8+ (private)", "type": "Android 14"}],
    }


JOB = [v3("avg_inference_latency(ms)", [3, 1, 2]), v3("wattage", [4.5])]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(JOB),
        json.dumps(JOB, indent=2),
        "\n".join(map(json.dumps, JOB)),
        f"{json.dumps(JOB[0], indent=1)}{json.dumps(JOB[1:])}",
        json.dumps({"data": JOB}),
        "$ cat results.json\n" + json.dumps(JOB).replace('"metric"', '"Metric"'),
    ],
)
def test_the_records_of_one_job_become_one_result(load, text):
    _, (result,) = load(text)
    assert result.title == "mv2 qnn_q8 on pixel_8_plus_private"
    assert {name: e.median for name, e in result.metrics.items()} == {
        "latency_ms": 2,
        "wattage": 4.5,
    }
    assert result.metrics["latency_ms"].low is None
    assert (result.commit, result.unit.os) == ("abc123", "Android 14")
    assert result.ended_at.timestamp() == 1750000000


def test_a_broken_record_costs_only_its_own_line(load):
    lines = [json.dumps(JOB[0])[:90], json.dumps(v3("x", [None])), "{}", json.dumps(JOB[1])]
    done, (result,) = load("\n".join(lines))
    assert list(result.metrics) == ["wattage"]
    assert [(each.line, each.reason[:12]) for each in done.skipped] == [
        (1, "starts an ob"),
        (2, "x has no val"),
        (3, "has no metri"),
    ]


def test_the_inside_of_a_file_that_was_cut_short_is_not_taken_for_rows(load):
    text = json.dumps(JOB[0] | {"runners": [{"avail_mem_in_gb": 4}]}, indent=2)
    done, results = load(text[:-2])
    assert (results, len(done.skipped)) == ([], 1)


def test_failure_reports_and_failed_loads_are_failures(load):
    records = [v3("FAILURE_REPORT", [0], 1, failure_type="DEVICE_JOB"), v3("load_status", [35], 2)]
    done, results = load(json.dumps(records))
    assert done.failed == 2
    assert sorted(result.reasons[0] for result in results) == [
        "The job failed: DEVICE_JOB.",
        "The model did not load: load_status is 35.",
    ]


def test_v2_records_are_read_from_json_and_from_csv_alike(load):
    record = {
        "name": "mv2",
        "dtype": "q8",
        "metric": "token_per_sec",
        "actual": 7.5,
        "device": "S22",
    }
    _, (result,) = load(json.dumps(record))
    again, _ = load(f"{';'.join(record)}\nmv2;q8;token_per_sec;7,5;S22\n")
    assert (result.title, result.metrics["token_per_sec"].median) == ("mv2 q8 on s22", 7.5)
    assert (again.imported, again.duplicates) == (0, 1)


def test_what_coldlap_wrote_itself_is_known_again_and_keeps_its_distrust(load, home):
    stored, elsewhere = a_result(), a_result(trusted=False)
    save_results(home.db, [stored])
    (published,) = files_for(stored).values()
    assert load(published)[0].duplicates == 1
    done, results = load(as_csv([stored, elsewhere]))
    assert (done.imported, done.duplicates) == (1, 1)
    assert {result.id: result.trusted for result in results} == {
        stored.id: True,
        elsewhere.id: False,
    }
