from datetime import timedelta

from coldlap.core.inputs import InputType, OutputCheck
from coldlap.core.lap import Conditions
from coldlap.core.program import Quality
from coldlap.core.request import Labels, Request
from coldlap.core.requirement import Check
from coldlap.store.results import save_results
from coldlap.store.runs import save_run
from coldlap.web.results import MOST_SAMPLES
from tests.support.results import NOON, a_lap, a_result
from tests.web.reading import figure, link, words
from tests.web.story import PROGRAM, around, compared, failed, measured, store_change


def shown(home, client, result, **query):
    save_results(home.db, [result])
    return client.get(f"/results/{result.id}", params=query)


def stored_everywhere(home, **fields):
    """A result that is part of a sweep, and has another config to be compared with."""
    results = [measured(1, params={"threads": n}, **fields) for n in (1, 2)]
    save_results(home.db, [*results, measured(1, config="fp32", params={"threads": 1})])
    return results[0]


def pages_with(result):
    own = (f"/results/{result.id}", f"/series/{result.series}", f"/sweeps/{result.series}")
    return ("/", "/results", "/compare?by=config", f"/runs/{result.run}", *own)


def two_laps():
    cool, hot = (
        Conditions(skin_c=c, clocks_khz={"big": khz}) for c, khz in ((30, 2000), (40, 1000))
    )
    first = a_lap(before=cool, after=cool, warmup_ms=(9,)).but(samples_ms=(2, 3), duration_s=1)
    later = a_lap(5, before=cool, after=hot, marks=("hot: too warm",))
    return first, later.but(started_at=NOON + timedelta(minutes=5), duration_s=1)


def test_samples_temperatures_and_clocks_share_one_time_axis(home, client):
    page = shown(home, client, measured(1, laps=two_laps()), axis="clock")
    layout, traces = figure(page, "laps")

    assert [name for name in layout if name.startswith("xaxis")] == ["xaxis"]
    assert {name: (trace["yaxis"], trace["y"]) for name, trace in traces.items()} == {
        "timed": ("y", [2, 3]),
        "warm-up": ("y", [9]),
        "in a marked lap": ("y", [5]),
        "skin": ("y2", [30, 30, 30, 40]),
        "big": ("y3", [2, 2, 2, 1]),
    }
    assert traces["skin"]["x"] == [0, 1, 300, 301]
    assert 300 < traces["in a marked lap"]["x"][0] <= 301


def test_pauses_are_cut_short_unless_asked_for(home, client):
    _, traces = figure(shown(home, client, measured(1, laps=two_laps())), "laps")
    assert traces["skin"]["x"][-1] < 3


def test_a_long_lap_is_thinned_and_keeps_its_outlier(home, client):
    samples_ms = [2.0] * (3 * MOST_SAMPLES)
    samples_ms[1234] = 77.0
    page = shown(home, client, measured(1, laps=(a_lap().but(samples_ms=tuple(samples_ms)),)))
    drawn = figure(page, "laps")[1]["timed"]["y"]

    assert len(drawn) <= MOST_SAMPLES
    assert 77 in drawn
    assert "least and greatest sample" in words(page)


def test_it_says_why_it_is_not_trusted_and_how_to_reproduce_it(home, client):
    result = measured(1, trusted=False, reasons=("Only 1 of 6 laps.",), laps=two_laps())
    save_run(home.db, result.run, Request(models=["mv3"]), "http://127.0.0.1:1/runs/flow-run/7")
    page = shown(home, client, result)

    for part in ("untrusted", "Only 1 of 6 laps.", "no hot: too warm", "Android 12", "c3" * 32):
        assert part in words(page)
    assert f"coldlap reproduce {result.id}" in words(page)
    assert link(page, "Prefect run") == "http://127.0.0.1:1/runs/flow-run/7"


def test_a_result_that_is_not_trusted_says_what_to_do(home, client):
    for result, advice in (
        (measured(1, trusted=False, laps=two_laps()), "Let the device cool"),
        (measured(1, trusted=False), "with more laps"),
        (failed(1, fault="lab"), "coldlap doctor --pool pixels"),
        (failed(1, fault="program"), "Fix the model"),
    ):
        assert advice in words(shown(home, client, result)).partition("What to do.")[2]
    assert "Laps 2 run, 1 counted" in words(shown(home, client, measured(1, laps=two_laps())))


def test_quality_and_calibration_on_noise_stand_wherever_a_programs_figures_do(home, client):
    quality = Quality(metric="top1", value=0.58, low=0.4, high=0.7, samples=24)
    program = PROGRAM.but(quality=quality, calibration="noise")
    one = stored_everywhere(home, program=program)
    change, comparison = store_change(home, one, one), compared(home, one, "mv3")
    others = (f"/changes/{change.id}", f"/comparisons/{comparison.id}", f"/runs/{comparison.id}")

    for address in (*pages_with(one), *others):
        said = words(client.get(address))
        assert "top1 0.580 (0.400–0.700)" in said, address
        assert "calibrated on noise" in said, address


def test_it_names_the_method_inputs_and_runner_and_the_check_of_outputs(home, client):
    fed = {"method": "encode", "inputs": [InputType(shape=(2, 64), dtype="float32")]}
    result = measured(1, runner="native", output=OutputCheck(sqnr_db=61.5), **fed)

    for part in ("method encode", "inputs 2x64 float32", "runner native", "61.5 dB against"):
        assert part in words(shown(home, client, result))


def test_a_result_that_missed_the_pools_precision_is_rough(home, client):
    rough = stored_everywhere(home, precise=False)

    for address in pages_with(rough):
        assert 'warn">rough<' in client.get(address).text, address
    assert 'good">trusted<' not in client.get(f"/results/{rough.id}").text


def test_a_broken_requirement_is_shown_with_its_figure(home, client):
    check = Check(requirement="latency_ms<5", estimate=around(10)["latency_ms"])

    broken = stored_everywhere(home, requirements=[check])

    assert "is broken: latency_ms is 10" in words(client.get(f"/results/{broken.id}"))
    for address in pages_with(broken):
        assert "latency_ms<5 is broken" in words(client.get(address)), address


def test_a_labelled_commit_has_the_builds_own_beside_it(home, client):
    one = stored_everywhere(home, labels=Labels(repo="me/app", commit="cc" * 20))
    change = store_change(home, one, one)

    for address in {*pages_with(one), "/changes", f"/changes/{change.id}"} - {f"/results/{one.id}"}:
        assert "cccccccccc on a1a1a1a1a1" in words(client.get(address)), address


def test_an_imported_result_offers_nothing_that_cannot_work(home, client):
    page = shown(home, client, a_result(runtime="imported", laps=()))

    assert "It was imported" in words(page)
    assert "coldlap reproduce" not in words(page)
    assert 'disabled aria-describedby="obstacle">Measure again' in page.text


def test_a_log_that_cannot_be_had_says_why(home, client, monkeypatch):
    run = "/runs/dd970230-1181-4b83-853f-e23083180ff2?log=1"
    save_results(home.db, [measured(1, run=run[6:-6])])
    assert "Start coldlap up" in words(page := client.get(run))
    assert "data-stale" not in page.text
    monkeypatch.setenv("PREFECT_API_URL", "http://ann:hunter2@127.0.0.1:9/api")
    assert "does not answer" in words(page := client.get(run))
    assert "hunter2" not in page.text
    assert "data-stale" in page.text, "a server that did not answer must be asked again"


def test_what_does_not_exist_is_a_page_that_says_so(client):
    for kind in ("results", "runs", "series", "changes", "sweeps", "comparisons", "static"):
        answer = client.get(f"/{kind}/nothing")
        assert answer.status_code == 404
        assert "'nothing'" in words(answer)
