import gzip
from datetime import UTC, datetime

import pytest

from coldlap.core.errors import InputError

TABLE = """\
workflow_id,job_id,granularity_bucket,avg_inference_latency(ms),model_load_time(ms)
7,71,2025-06-13T09:00:00Z,3.25,1019.5
8,81,2025-06-14T17:00:00Z,2.5,998
"""
EUROPEAN = TABLE.replace(",", ";").replace(".", ",")
HEADER, _, BODY = TABLE.partition("\n")

SAVED = {
    "semicolons and decimal commas": EUROPEAN,
    "thousands separators": EUROPEAN.replace("1019,5", "1.019,5"),
    "spaces among the digits": EUROPEAN.replace("1019,5", "1\u202f019,5"),
    "quoted thousands": TABLE.replace("1019.5", '"1,019.5"'),
    "tabs in UTF-16": TABLE.replace(",", "\t").encode("utf-16"),
    "big-endian UTF-16": f"\ufeff{TABLE}".encode("utf-16-be"),
    "a mark and Windows line ends": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": TABLE.replace("\n", "\r"),
    "a title in Windows-1252": f'"Résumé, 2025,,,,\n\n,,,,\n{TABLE}'.encode("cp1252"),
    "a separator line": f"sep=;\n{EUROPEAN}",
    "capitals and spaces": f"{HEADER.upper().replace('_', ' ')}\n{BODY}",
    "a Markdown table": "".join(f"| {line.replace(',', ' | ')} |\n" for line in TABLE.split()),
    "columns of spaces": TABLE.replace(",", "   "),
    "units in the cells": TABLE.replace("3.25", "3.25 ms"),
    "a total below": f"{TABLE}Total,,,5.75,2017.5\n",
    "two exports joined": TABLE + TABLE,
    "day-first dates": TABLE.replace("2025-06-13T09:00:00Z", "13/06/2025 09:00"),
    "named months": TABLE.replace("2025-06-13T09:00:00Z", "13 Jun 2025 11:00 +0200"),
    "a spreadsheet's dates": TABLE.replace("2025-06-13T09:00:00Z", "45821.375"),
    "Unix milliseconds": TABLE.replace("2025-06-13T09:00:00Z", "1749805200000"),
    "gzip": gzip.compress(TABLE.encode()),
}


def figures(result):
    return {name: estimate.median for name, estimate in result.metrics.items()}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(load, way):
    _, (first, second) = load(SAVED[way])
    assert figures(first) == {"latency_ms": 3.25, "load_ms": 1019.5}
    assert figures(second) == {"latency_ms": 2.5, "load_ms": 998}
    assert first.ended_at == datetime(2025, 6, 13, 9, tzinfo=UTC)
    again, _ = load(TABLE, "renamed.csv")
    assert (again.imported, again.duplicates) == (0, 2)


def test_each_skipped_line_is_named_with_its_cause(load):
    bad = '9,91,someday,1,2\n9,92,2025-06-15,fast,2\n9,93,2025-06-15,1\n9,"94,2025-06-15,,\n'
    done, results = load(f"Nightly\n{HEADER}\n{bad}{BODY}")
    causes = {each.line: each.reason for each in done.skipped}
    assert len(results) == 2
    assert list(causes) == [1, 3, 4, 5, 6]
    for line, words in {3: "not a date", 4: "'fast'", 5: "5 cells", 6: "no metric"}.items():
        assert words in causes[line]


def test_a_missing_value_is_not_zero_and_a_failure_is_no_measurement(load):
    _, (gap, failure) = load(
        "job_id,date,latency_ms,load_ms,FAILURE_REPORT\n1,2025-01-01,n/a,5,\n2,2025-01-02,,,0\n"
    )
    assert figures(gap) == {"load_ms": 5}
    assert (failure.status, failure.metrics, failure.trusted) == ("failed", {}, False)


@pytest.mark.parametrize(
    ("text", "hint", "expected"),
    [
        ("date;ms\n2025-01-02;1,234\n", {"decimal": "comma"}, (1, 1.234)),
        ("date;ms\n2025-01-02;1.234\n", {"decimal": "comma"}, (1, 1234)),
        ("date,ms\n01/02/2025,1.234\n", {"dates": "dmy"}, (2, 1.234)),
    ],
)
def test_what_is_ambiguous_is_refused_until_the_user_says(load, text, hint, expected):
    with pytest.raises(InputError, match=f"history.txt: line 2: .* --{next(iter(hint))}"):
        load(text)
    _, (result,) = load(text, **hint)
    assert (result.ended_at.month, figures(result)["ms"]) == expected


def test_the_dashboards_file_name_gives_model_config_and_pool(load):
    _, (result, _) = load(TABLE, "mv3_xnnpack-q8_-s22-private_android-13.csv")
    assert (result.title, result.platform) == ("mv3 xnnpack_q8 on s22_private", "android")


def test_equal_rows_of_one_file_and_of_another_models_file_are_all_kept(load):
    load("ms\n5\n5\n", "a.csv")
    done, results = load("ms\n5\n", "b.csv")
    assert (done.imported, len(results)) == (1, 3)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"PK\x03\x04...", "Save it as CSV"),
        (bytes(range(256)) * 9, "not text"),
        (TABLE.encode("utf-16-le"), "saved as UTF-8"),
        (gzip.compress(TABLE.encode())[:-9], "cut short"),
        ("Dear all,\nit got slower.\n", "no header"),
        ("ms,MS\n1,2\n", "two columns"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_by_name(load, content, words):
    with pytest.raises(InputError, match=f"history.txt: .*{words}"):
        load(content)


@pytest.mark.parametrize("gap", ["NaN", "#DIV/0!", "about 3"])
def test_a_first_row_with_no_number_is_not_taken_for_the_header(load, gap):
    _, results = load(f"model,latency_ms\nmv2,{gap}\nmv3,2.5\nvit,7\n")
    assert [(each.model, figures(each)) for each in results] == [
        ("mv3", {"latency_ms": 2.5}),
        ("vit", {"latency_ms": 7}),
    ]


def test_a_name_is_one_name_however_its_accents_are_stored(load):
    _, results = load("model,latency_ms\nr\u00e9seau,1\nre\u0301seau,2\n")
    assert len({each.series for each in results}) == 1
