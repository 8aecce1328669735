from datetime import timedelta

from coldlap.measure.record import give_up, record
from coldlap.store import jobs, outbox, series
from coldlap.store.results import get_result, iter_results, save_results
from coldlap.store.series import list_series, newest_points
from coldlap.system.clock import now
from tests.support.results import NOON, a_lap, a_result


def test_a_result_comes_back_whole_and_is_stored_once(any_home):
    result = a_result(model="Robert');--<b>é", laps=(a_lap(1.23456789, marks=("hot",)),))
    assert save_results(any_home.db, [result, result]) == 1
    assert save_results(any_home.db, [result]) == 0
    assert list(iter_results(any_home.db, models=[result.model])) == [result]


def test_a_series_knows_its_latest_results_in_whatever_order_they_came(any_home):
    old, good, bad = (a_result(ended_at=NOON + timedelta(days=n), trusted=n < 2) for n in range(3))
    for result in (bad, good, old, a_result(weights="pretrained")):
        save_results(any_home.db, [result])
    found = {each.weights: each for each in list_series(any_home.db)}["seeded"]
    assert (found.last_result, found.last_trusted_result) == (bad.id, good.id)
    trusted = newest_points(any_home.db, [found.id], None, status="trusted")
    assert [p.id for p in trusted[found.id]] == [old.id, good.id]
    assert list(iter_results(any_home.db, limit=2)) == [good, bad]


def test_a_measurement_replaces_a_failure_and_nothing_replaces_a_measurement(any_home):
    outline = a_result(id="job", status="failed", trusted=False, metrics={}, laps=())
    jobs.open_all(any_home.db, [outline])
    jobs.add_lap(any_home.db, outline.id, a_lap(7), None)
    give_up(any_home, jobs.unfinished(any_home.db), "It died.")
    assert get_result(any_home.db, "job").laps == (a_lap(7),)
    measured = record(any_home, a_result(id="job"))
    give_up(any_home, [outline], "It died again.")
    assert get_result(any_home.db, "job") == measured
    assert (outbox.backlog(any_home.db)[0], jobs.unfinished(any_home.db)) == (2, [])


def test_a_silent_series_is_reported_once_until_it_speaks_again(home, monkeypatch):
    result, at = a_result(), [now().timestamp()]
    monkeypatch.setattr(series, "now", lambda connection: at[0])

    def after(hours):
        at[0] += hours * 3600
        series.replace_watches(home.db, [series.Watch(result.series, "mv3", "pixels", 7200)])
        return [each.reported for each in series.silent(home.db)]

    assert (after(0), after(4), after(2)) == ([], [], [False])
    series.mark_reported(home.db, [result.series])
    assert after(1) == [True]
    save_results(home.db, [result.but(ended_at=now() + timedelta(hours=7))])
    assert (after(1), after(5)) == ([], [False])
