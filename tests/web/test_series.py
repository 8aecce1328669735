import csv
import random
from datetime import datetime

from coldlap.core.comparison import percent
from coldlap.core.metric import Estimate
from coldlap.store.changes import SEARCHED_POINTS, find_changes
from coldlap.store.results import save_results
from tests.web.reading import figure, link, words
from tests.web.story import NEW, around, failed, measured, store_change


def shown(home, client, results, **query):
    save_results(home.db, results)
    return client.get(f"/series/{results[0].series}", params=query)


def test_failures_and_untrusted_results_stand_apart_and_break_the_line(home, client):
    results = [measured(5, 10), failed(4), measured(3, 11), measured(2, 50, trusted=False)]
    _, traces = figure(shown(home, client, [*results, measured(1, 12)]), "trend")

    assert traces[None]["y"] == [10, None, 11, None, 12, None]
    assert traces["A1"]["y"] == [10, 11, 12]
    assert traces["untrusted"]["y"] == [50]
    assert traces["failed"]["customdata"] == [f"/results/{results[1].id}"]
    assert traces["failed"]["yaxis"] == "y2"


def test_a_long_silence_is_a_gap_in_the_line_and_in_the_band(home, client):
    results = [measured(h, metrics=around(10, 0.5)) for h in (50, 49, 48, 2, 1)]
    _, traces = figure(shown(home, client, results), "trend")

    assert traces[None]["y"] == [10, 10, 10, None, 10, 10, None]
    assert traces["95 % interval"]["y"] == [15, 15, 15, 5, 5, 5, None, 15, 15, 5, 5, None]


def test_units_differ_in_shape_and_keep_their_look_when_filtered(home, client):
    results = [measured(2, device="A1"), measured(1, device="B2")]
    _, both = figure(shown(home, client, results), "trend")
    _, one = figure(shown(home, client, results, unit="B2"), "trend")

    assert both["A1"]["marker"]["symbol"] != both["B2"]["marker"]["symbol"]
    assert "A1" not in one
    assert one["B2"]["marker"] == both["B2"]["marker"]


def test_the_address_chooses_the_metric_the_time_and_whether_untrusted_shows(home, client):
    def with_load(hours, load_ms, **fields):
        return measured(hours, metrics=around(1) | {"load_ms": Estimate(median=load_ms)}, **fields)

    results = [with_load(50, 5), with_load(20, 6), with_load(9, 7, trusted=False), with_load(1, 8)]
    query = {"metric": "load_ms", "since": "1d", "until": "2h", "untrusted": "hide"}
    layout, traces = figure(shown(home, client, results, **query), "trend")

    assert layout["yaxis"]["title"]["text"] == "load (ms)"
    assert traces.keys() == {None, "A1"}
    assert traces["A1"]["y"] == [6]


def test_a_step_is_marked_as_unconfirmed_until_it_is_judged_and_then_once(home, client):
    noise = random.Random(1)
    results = [measured(60 - i, noise.gauss(10 if i < 30 else 11, 0.01)) for i in range(60)]

    def labels():
        layout, _ = figure(shown(home, client, results), "trend")
        return [note["text"] for note in layout["annotations"]]

    assert [(round(float(label[:5])), label[-1]) for label in labels()] == [(10, "?")]
    store_change(home, results[29], results[30], ratio=1.09)
    assert labels() == ["+9.0 %"]


def test_the_chart_marks_what_changes_lists_however_it_is_filtered(home, client):
    noise = random.Random(2)
    results = [measured(60 - i, noise.gauss(10 if i < 30 else 11, 0.01)) for i in range(60)]
    # One slow result of a new build is not a step yet, but `changes` suspects it.
    results.append(measured(0, 14, NEW))
    save_results(home.db, results)
    listed = [f"{percent(change.ratio)}?" for change in find_changes(home)]

    assert len(listed) == 2
    # The second stretch has too few points before the step to find it in them.
    for query in ({}, {"since": "33h"}):
        layout, _ = figure(shown(home, client, results, **query), "trend")
        assert [note["text"] for note in layout["annotations"]] == listed


def test_older_results_are_a_link_away_and_none_is_lost_between(home, client):
    newest = shown(home, client, [measured(h, trusted=False) for h in range(SEARCHED_POINTS + 7)])
    older = client.get(link(newest, "Older results"))

    counts = [len(figure(page, "trend")[1]["untrusted"]["x"]) for page in (newest, older)]
    assert counts == [SEARCHED_POINTS, 7]


def test_a_series_that_only_failed_still_has_its_marks(home, client):
    assert figure(shown(home, client, [failed(1)]), "trend")[1].keys() == {"failed"}


def test_a_wrong_filter_is_named_with_its_mend(home, client):
    results = [measured(1)]
    for query, mend in (
        ({"metric": "latency"}, "Did you mean 'latency_ms'?"),
        ({"since": "yesterday"}, "since: 'yesterday' is not a time. Write it like 7d"),
        ({"untrusted": "x"}, "untrusted: Input should be"),
    ):
        answer = shown(home, client, results, **query)
        assert answer.status_code == 400
        assert mend in words(answer)


def test_the_csv_holds_what_the_filters_show(home, client):
    both = {"metrics": around(1) | {"load_ms": Estimate(median=5)}}
    wanted = measured(3, **both)
    others = [measured(2, device="B2", **both), measured(1, trusted=False, **both), measured(99)]
    query = {"metric": "load_ms", "unit": "A1", "untrusted": "hide", "since": "1d"}

    text = client.get(link(shown(home, client, [wanted, *others], **query), "Download CSV")).text

    rows = csv.DictReader(text.splitlines())
    assert [(row["id"], row["metric"]) for row in rows] == [(wanted.id, "load_ms")]


def test_a_single_point_gets_an_axis_of_days(home, client):
    layout, _ = figure(shown(home, client, [measured(1)]), "trend")
    start, end = map(datetime.fromisoformat, layout["xaxis"]["range"])
    assert (end - start).days == 2
