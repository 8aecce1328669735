import pytest

from coldlap.core.metric import Estimate
from coldlap.store.results import save_results
from tests.web.reading import figure, link, words
from tests.web.story import NEW, OLD, failed, measured


@pytest.fixture
def rows(home, client):
    def compare(results, **query):
        save_results(home.db, results)
        return client.get("/api/compare", params={"a": "a1", "b": "b2"} | query).json()["rows"]

    return compare


def test_two_commits_get_a_verdict_in_each_series_with_the_worst_first(rows):
    after_ms = {"same": 10.02, "faster": 9, "slower": 11, "unsure": 10.19}
    results = [measured(2, 10, OLD, model=name) for name in (*after_ms, "broken")]
    results += [measured(1, ms, NEW, model=name) for name, ms in after_ms.items()]

    found = rows([*results, failed(1, commit=NEW, model="broken")])

    assert [(row["series_a"]["model"], row["verdict"]) for row in found] == [
        *((name, name) for name in ("slower", "faster", "unsure", "same")),
        ("broken", None),
    ]
    assert found[0]["low"] < found[0]["ratio"] == pytest.approx(1.1)
    assert found[-1]["b"] is None


def test_a_slower_unit_is_not_taken_for_a_slower_commit(rows):
    (apart,) = rows([measured(9, 10, OLD, device="A"), measured(1, 12, NEW, device="B")])
    assert (apart["verdict"], apart["note"]) == ("unsure", "on different units")

    (together,) = rows([measured(2, 10, NEW, device="A")])
    assert together["verdict"] == "same"


def test_results_that_scatter_widen_the_interval_and_untrusted_ones_do_not_count(rows):
    scattered = [measured(9 - i, ms, OLD) for i, ms in enumerate((12, 8, 10))]
    (row,) = rows([*scattered, measured(2, 11, NEW), measured(1, 99, NEW, trusted=False)])

    assert (row["a"]["results"], row["b"]["value"]["median"], row["verdict"]) == (3, 11, "unsure")


def test_fewer_tokens_a_second_is_slower(rows):
    def decoding(rate, runtime):
        metrics = {"decode_tokens_per_s": Estimate(median=rate, low=rate - 0.1, high=rate + 0.1)}
        return measured(1, runtime=runtime, metrics=metrics)

    (row,) = rows([decoding(50, "old"), decoding(40, "new")], by="runtime", a="old", b="new")
    assert row["verdict"] == "slower"


def test_configs_are_matched_where_all_else_is_equal(rows):
    results = [measured(1, 20, config="fp32"), measured(1, 10, config="q8")]
    results.append(measured(1, 99, config="q8", params={"threads": 1}))

    assert [row["ratio"] for row in rows(results, by="config", a="fp32", b="q8")] == [0.5, None]


def test_the_page_opens_on_the_last_two_commits_and_names_a_wrong_one(home, client):
    save_results(home.db, [measured(3, 5, "a1ff"), measured(2, 10, OLD), measured(1, 11, NEW)])

    assert "A: a1a1a1a1a1 B: b2b2b2b2b2" in words(client.get("/compare"))
    assert "More than one starts so" in words(client.get("/compare?a=a1&b=b2"))
    assert "'zz' names no one commit" in words(client.get("/compare?a=zz&b=b2"))


def test_a_sweep_is_plotted_over_its_parameter_with_a_gap_where_it_failed(home, client):
    results = [
        measured(1, batch * 10 / threads, params={"threads": threads, "batch": batch})
        for threads in (1, 2, 10)
        for batch in (1, 4)
    ]
    save_results(home.db, [*results, failed(1, params={"threads": 5, "batch": 1})])

    page = client.get(link(client.get("/sweeps"), "mv3"))
    _, lines = figure(page, "sweep")
    _, turned = figure(client.get(page.url, params={"over": "batch"}), "sweep")

    assert (lines["batch=1"]["x"], lines["batch=1"]["y"]) == ([1, 2, 5, 10], [10, 5, None, 1])
    assert lines["batch=4"]["y"] == [40, 20, 4]
    assert turned["threads=2"]["y"] == [5, 20]


def test_a_sweep_holds_its_other_parameters_and_links_to_their_other_values(home, client):
    results = [
        measured(1, x + 10 * y + 100 * z, params={"x": x, "y": y, "z": z})
        for x in (1, 2, 3)
        for y in (1, 2)
        for z in (7, 8)
    ]
    save_results(home.db, results)

    page = client.get(f"/sweeps/{results[0].series}")

    assert figure(page, "sweep")[1]["y=1"]["y"] == [711, 712, 713]
    assert figure(client.get(link(page, "8</a>")), "sweep")[1]["y=1"]["y"] == [811, 812, 813]
