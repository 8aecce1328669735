"""What the reader of plain tables takes each column for, and what it will not guess."""

import json

import pytest

from coldlap.core.errors import InputError
from coldlap.imports.series_file import changes_in_file
from tests.imports.test_tables import figures
from tests.judge.noise import series


def dated(header, *rows):
    lines = (f"2025-03-{day:02},{row}\n" for day, row in enumerate(rows, 1))
    return f"date,{header}\n{''.join(lines)}"


def roles(done):
    return {column.name: column.role for column in done.files[0].columns}


def test_it_says_what_it_took_each_column_for(load):
    header = "model,build,threads,mode,iterations,status,elapsed,fps,note"
    done, (result,) = load(dated(header, "net,9fceb02,2,cold,50,ok,2500 us,400,fine"))
    assert list(roles(done).values()) == [
        *("time", "model", "commit", "parameter", "parameter"),
        *("ignore", "status", "metric", "metric", "ignore"),
    ]
    elapsed, fps = done.files[0].columns[-3:-1]
    assert (elapsed.stored_as, elapsed.unit, fps.higher_is_better) == ("latency_ms", "ms", True)
    assert figures(result) == {"latency_ms": 2.5, "fps": 400}
    assert (result.commit, result.params) == ("9fceb02", {"threads": 2, "mode": "cold"})


def test_flags_correct_it(load):
    columns = {"A": "us", "b": "load_ms", "c": "higher", "d": "ignore", "e": "model"}
    _, (result,) = load(dated("a,b,c,d,e", "1500,7,3,4,net"), columns=columns)
    assert figures(result) == {"a_ms": 1.5, "load_ms": 7, "c (higher is better)": 3}
    assert result.model == "net"
    with pytest.raises(InputError, match="a=fast names no role"):
        load(dated("a", "1"), columns={"a": "fast"})


def test_a_cell_may_carry_its_unit_or_a_spread(load):
    rows = "| **net** | 1.5 s ± 0.1 | 950 µs | 2 GB |\n| big | (3) | 1 ms | 1 MB |\n"
    rows += "| tiny | 20 +/- 2 ms | 0.5 ms | 5 ms |\n"
    done, (result,) = load(f"| Model | Median | p99 | RSS |\n|:--|--:|:-:|---|\n{rows}")
    assert (result.model, result.params) == ("net", {})
    assert figures(result) == {"latency_ms": 1500, "p99_ms": 0.95, "rss_mb": 2000}
    assert [each.line for each in done.skipped] == [4, 5]
    assert "another unit" in done.skipped[1].reason


def test_a_list_of_numbers_is_samples_unless_it_is_a_shape(load):
    _, (result,) = load(json.dumps({"shape": [1, 3, 8], "times_us": [3000, 1000, 2000]}))
    assert (figures(result), result.laps[0].samples_ms) == ({"latency_ms": 2}, (3, 1, 2))
    assert result.params == {"shape": "[1, 3, 8]"}


def test_rows_inside_unknown_json_are_read_and_the_machine_around_them_is_not(load):
    around = {"host": {"date": "2025-03-01", "cores": 8, "ghz": 2.4}}
    _, (result,) = load(json.dumps(around | {"cases": [{"model": "net", "time_ms": 1.5}]}))
    assert (figures(result), result.ended_at.day) == ({"time_ms": 1.5}, 1)


def test_two_columns_never_feed_one_metric(load):
    text = dated("llm_model_load_time(ms),model_load_time(ms)", ",10", ",10", "90,10")
    assert [figures(each)["load_ms"] for each in load(text)[1]] == [10, 10, 10]


def test_a_status_is_obeyed_and_a_latency_must_be_above_zero(load):
    rows = ("ok,3", "TIMEOUT,60000", "throttled,5", "skipped,0", "odd,4", "ok,0", "ok,-1")
    done, results = load(dated("status,latency_ms", *rows))
    outcomes = [(each.status, each.trusted) for each in results]
    assert outcomes == [("measured", True), ("failed", False), ("measured", False)]
    assert [each.line for each in done.skipped] == [5, 6, 7, 8]


@pytest.mark.parametrize("column", ["exit_code,0,139", "success,true,false", "error,,no kernel"])
def test_other_ways_to_say_that_a_row_failed(load, column):
    name, good, bad = column.split(",")
    _, results = load(dated(f"{name},ms", f"{good},3", f"{bad},1"))
    assert [each.status for each in results] == ["measured", "failed"]


@pytest.mark.parametrize(
    ("text", "words", "hints", "expected"),
    [
        (dated("model,ms", "a,1", ",2"), "line 3: no model", {"blanks": "above"}, "a 03-02 2"),
        (dated("status,ms", "0,2"), "status=error", {"columns": {"status": "error"}}, "t 03-01 2"),
        ("date,ms\n24/03/15,2\n", "2015-03-24 or 2024-03-15", {"dates": "ymd"}, "t 03-15 2"),
        (
            "date,ms\n14/01/2025,1\n01/15/2025,1\n02/03/2025,2\n",
            "line 3 has another order",
            {"dates": "dmy"},
            "t 03-02 2",
        ),
        ("date\tkb\n01.03.2025\t2.500\n", "--decimal", {"decimal": "comma"}, "t 03-01 2500"),
        (dated("kb", "870", "2.500"), "--decimal", {"decimal": "point"}, "t 03-02 2.5"),
        (
            dated("tag,ms", "n-1,1", "n-2,1", "n-3,2"),
            "'tag' would put every row in a series of its own",
            {"columns": {"tag": "ignore"}},
            "t 03-03 2",
        ),
        (
            dated("threads,seed", "4,2"),
            "could be a measurement",
            {"columns": {"seed": "metric"}},
            "t 03-01 2",
        ),
    ],
)
def test_what_is_unclear_or_absurd_is_refused_until_a_flag_settles_it(
    load, text, words, hints, expected
):
    with pytest.raises(InputError, match=words):
        load(text, "t.csv")
    last = load(text, "t.csv", **hints)[1][-1]
    assert f"{last.model} {last.ended_at:%m-%d} {next(iter(figures(last).values())):g}" == expected


@pytest.mark.parametrize(
    ("time", "zone"),
    [
        ("2025-03-01 12:00 GMT+3", None),
        ("Sat Mar 01 2025 04:00:00 GMT-0500 (Eastern Standard Time)", None),
        ("2025-03-01 01:00 PST", None),
        ("2025-03-01 14:30 IST", "Asia/Kolkata"),
        ("2025-03-01T10:00", "Europe/Paris"),
        ("2025-03-01T11:00", "UTC+2"),
    ],
)
def test_a_zone_is_read_as_people_mean_it(load, time, zone):
    _, (result,) = load(f"date,ms\n{time},1\n", timezone=zone)
    assert result.ended_at.isoformat() == "2025-03-01T09:00:00+00:00"


def test_a_time_that_cannot_be_read_costs_its_row_and_moves_no_other(load):
    done, results = load("date,ms\n2025-03-02,2\n,9\n2025-03-01 10:00 CST,9\n2025-03-01,1\n")
    assert [figures(each)["ms"] for each in results] == [1, 2]
    assert "--timezone" in done.skipped[1].reason


def test_quoted_line_breaks_are_part_of_their_cell(load):
    log = '"Oops\n\n{""a"": 1}\nI 0 executorch:executor_runner.cpp:1] x"'
    done, results = load(dated('model,why,"load\n(ms)"', f"net,{log},3", "net,,4", "net,,x"))
    assert [figures(each) for each in results] == [{"load_ms": 3}, {"load_ms": 4}]
    assert (results[0].series, done.skipped[0].line) == (results[1].series, 8)


@pytest.mark.parametrize("spelling", ["{day} 0{hour}:00", "0{hour}:00,{day}"])
def test_a_series_newest_first_keeps_its_direction_despite_a_bad_time(tmp_path, spelling):
    values = series(60, 0, steps=[(30, 1.2)])
    times = [spelling.format(day=f"2025-03-{1 + at // 3:02}", hour=at % 3) for at in range(60)]
    times[50], times[10] = "," * spelling.count(","), "soon" + ",soon" * spelling.count(",")
    rows = [f"{time},{value}\n" for time, value in zip(times, values, strict=True)]
    header = "time,date" if "," in spelling else "time"
    (file := tmp_path / "series.csv").write_text(f"{header},value\n{''.join(reversed(rows))}")
    found = changes_in_file(file)
    assert [change.ratio for change in found.changes] == [pytest.approx(1.2, abs=0.03)]
    assert [each.line for each in found.skipped] == [11, 51]


def test_months_order_a_series_though_they_are_no_times_of_results(tmp_path):
    values = series(60, 0, steps=[(30, 1.2)])
    rows = [f"{1987 + at // 12}-{1 + at % 12:02},{value}\n" for at, value in enumerate(values)]
    (file := tmp_path / "series.csv").write_text(f"time,value\n{''.join(reversed(rows))}")
    assert [c.ratio for c in changes_in_file(file).changes] == [pytest.approx(1.2, abs=0.03)]


@pytest.mark.parametrize(
    ("column", "later", "earlier"),
    [
        ("when", "14/06/2025", "13/06/2025"),
        ("day", "Jun 14 2025", "Jun 13 2025"),
        ("start_time", "2025/06/14 10:00", "2025/06/13 10:00"),
        ("ts", 1749900000, 1749810000),
    ],
)
def test_times_order_the_rows_under_any_name(load, column, later, earlier):
    _, results = load(f"{column},sdk,latency_ms\n{later},14.1.23,4\n{earlier},14.1.23,3\n")
    assert [(each.ended_at.day, each.params) for each in results] == [
        (day, {"sdk": "14.1.23"}) for day in (13, 14)
    ]


@pytest.mark.parametrize(
    ("column", "good", "bad"), [("run_status", "no errors", "OOM"), ("check", "Pass", "Fail")]
)
def test_a_status_is_obeyed_under_any_name(load, column, good, bad):
    _, results = load(f"model,{column},latency_ms\na,{good},3\na,{bad},9\n")
    assert [(each.status, each.params) for each in results] == [("measured", {}), ("failed", {})]


@pytest.mark.parametrize("column", ["Inference time (us)", "mean_ms", "lat_ms", "elapsed_s"])
def test_no_spelling_of_a_latency_may_be_zero(load, column):
    done, _ = load(f"model,{column},idle_ms\na,0,1\na,3,0\n")
    assert (done.imported, done.skipped[0].line) == (1, 2)


def test_a_column_of_units_belongs_to_the_figure_beside_it(load):
    _, results = load("model,latency,unit\na,3100,us\na,3.2,ms\n")
    assert [(figures(each), each.params) for each in results] == [
        ({"latency_ms": ms}, {}) for ms in (3.1, 3.2)
    ]
    done, _ = load('[{"name": "a", "unit": "ops/s", "value": 300}]')
    assert done.files[0].columns[-1].higher_is_better


def test_a_bare_number_among_several_units_is_not_guessed_at(load):
    done, _ = load("model,latency\na,900 us\na,1.1 ms\na,5\n")
    assert (done.imported, "add its unit" in done.skipped[0].reason) == (2, True)
