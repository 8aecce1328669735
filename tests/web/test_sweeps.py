import pytest

from coldlap.core.metric import Estimate
from coldlap.core.request import Labels
from coldlap.lab.lab import Lab
from coldlap.store.results import save_results
from coldlap.store.series import list_series
from coldlap.web.actions import measuring_all
from tests.web.reading import figure, link, words
from tests.web.story import NEW, OLD, failed, measured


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

    page = client.get(f"/sweeps/{results[0].series}?lines=y")

    assert figure(page, "sweep")[1]["y=1"]["y"] == [711, 712, 713]
    assert figure(client.get(link(page, "8</a>")), "sweep")[1]["y=1"]["y"] == [811, 812, 813]


def threads(count, hours_ago, latency_ms, commit):
    return measured(hours_ago, latency_ms, commit, pool="adb", params={"threads": count})


def test_a_sweep_shows_one_build_though_a_newer_one_has_measured_part_of_it(home, client):
    old = [threads(count, 9, 40 / count, OLD) for count in (2, 3, 4)]
    save_results(home.db, [*old, threads(4, 1, 14, NEW)])

    page = client.get(f"/sweeps/{old[0].series}")
    newest = client.get(link(page, "Show the newest"))

    assert figure(page, "sweep")[1]["xnnpack_q8"]["y"] == [20, 40 / 3, 10]
    assert "commit b2b2b2b2b2 has 1 of 3. So these figures are all from commit a1a1" in words(page)
    assert [f'name="series" value="{r.series}"' in page.text for r in old] == [True, True, False]
    assert "not like with like" in words(newest)


def test_a_line_never_joins_two_builds(home, client):
    save_results(home.db, [first := threads(3, 9, 13, OLD), threads(4, 1, 14, NEW)])

    page = client.get(f"/sweeps/{first.series}")
    _, lines = figure(page, "sweep")

    assert (lines["xnnpack_q8"]["y"], lines["another build"]["y"]) == ([None, 14], [13])
    assert "not like with like" in words(page)
    assert "▲ commit a1a1a1a1a1 , 9 h ago" in words(page)


def test_measuring_the_rest_asks_for_just_those_series(home):
    places = [(1, 1), (2, 1), (1, 4), (2, 4), (3, 8)]
    save_results(
        home.db, [measured(1, pool="adb", params={"threads": t, "batch": b}) for t, b in places]
    )

    runs = [run["params"] for run in measuring_all(Lab.open(), list_series(home.db))]

    assert len(runs) == 2
    assert sorted((t, b) for p in runs for t in p["threads"] for b in p["batch"]) == sorted(places)


@pytest.fixture
def kernels(home):
    """Two sizes that move together, and a flag that says which of them is the larger."""

    def row(batch, rows, columns):
        params = {"batch": batch, "rows": rows, "columns": columns, "tall": str(rows > columns)}
        times = {"plain": batch * rows, "int8": batch * rows / 2}
        return measured(1, params=params, metrics={k: Estimate(median=v) for k, v in times.items()})

    sizes = [pair for n in (10, 30, 50) for pair in ((n, 4 * n), (4 * n, n))]
    results = [row(batch, *size) for batch in (1, 2, 4) for size in sizes]
    save_results(home.db, results)
    return f"/sweeps/{results[0].series}"


def test_parameters_that_move_together_open_as_curves_through_every_row(client, kernels):
    for query, points in (({}, 3), ({"over": "rows"}, 6)):
        _, lines = figure(client.get(kernels, params=query), "sweep")
        assert [len(line["y"]) for line in lines.values()] == [points] * (18 // points)


def test_one_metric_can_be_shown_over_another(client, kernels):
    page = client.get(kernels, params={"metric": "int8", "per": "plain"})

    assert {y for line in figure(page, "sweep")[1].values() for y in line["y"]} == {0.5}
    assert "geometric mean 0.5000, below 1 in 18 of 18" in words(page)


def test_a_newer_failure_and_the_fastest_cell_are_marked(home, client):
    results = [measured(2, 12 / n, params={"threads": n}) for n in (1, 2, 4)]
    save_results(home.db, [*results, failed(1, params={"threads": 4})])
    said = words(client.get(f"/sweeps/{results[0].series}"))
    assert "6.00 ms 5.99–6.01 fastest 4 3.00 ms 2.99–3.01 The newest result failed" in said


@pytest.mark.parametrize("branch", [None, "pull/7/head"])
def test_one_new_point_of_another_build_leaves_the_lines(home, client, branch):
    results = [measured(5, 12 / n, params={"threads": n}) for n in (1, 2, 4)]
    later = measured(1, 1, NEW, params={"threads": 8}, labels=Labels(branch=branch))
    save_results(home.db, [*results, later])
    _, lines = figure(client.get(f"/sweeps/{results[0].series}"), "sweep")
    assert lines["xnnpack_q8"]["y"][:3] == [12, 6, 3]


def test_series_with_other_parameters_are_no_sweep_and_no_bad_request(home, client):
    results = [measured(1, params={"threads": 1}), measured(1, params={"threads": 1, "size": 2})]
    save_results(home.db, results)
    assert "/sweeps/" not in client.get("/sweeps").text
    assert client.get(f"/sweeps/{results[0].series}").url.path == f"/series/{results[0].series}"


def test_imported_figures_open_on_what_was_measured(home, client):
    def imported(model, size, **figures):
        metrics = {name: Estimate(median=value) for name, value in figures.items()}
        return measured(1, model=model, params={"size": size}, metrics=metrics)

    kernels = [imported("kernel", n, repeat=64, forward=n) for n in (1, 2)]
    save_results(home.db, [*kernels, chat := imported("chat", 1, load_ms=900, token_per_sec=20)])
    assert 'value="forward" selected' in client.get(f"/sweeps/{kernels[0].series}").text
    assert 'value="token_per_sec" selected' in client.get(f"/series/{chat.series}").text
