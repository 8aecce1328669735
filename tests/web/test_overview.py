import time

from sqlalchemy import update

from coldlap.core.device import Sighting
from coldlap.store import devices, schema
from coldlap.store.results import save_results
from coldlap.store.series import Watch, replace_watches
from coldlap.system.clock import now
from tests.web.reading import link, words
from tests.web.story import failed, measured, store_change, tell


def test_every_page_answers_on_both_databases(any_home, client):
    story = tell(any_home)
    asked = [
        "/api",
        *(f"/measure?kind={kind}" for kind in ("compare", "profile", "choose")),
        "/measure",
        "/metrics",
        "/?q=MV&pool=mv3",
        f"/results?after={story.first.id}&model=mv3",
    ]
    for address in (*story.pages, *asked, "/results?status=measured", "/compare?a=a1&b=b2"):
        answer = client.get(address)
        assert answer.status_code == 200, address
        assert 'role="alert"' not in answer.text, address


def test_an_empty_store_shows_the_command_that_fills_it(client):
    for address in ("/", "/results", "/sweeps", "/compare"):
        assert "coldlap run mv3" in words(client.get(address))
    assert "coldlap changes" in words(client.get("/changes"))
    assert "Simulated" not in client.get("/").text


def test_what_needs_attention_comes_before_the_results(home, client):
    old, new = measured(50), measured(49, 11)
    save_results(home.db, [old, new, failed(1, "It crashed.", model="broken")])
    store_change(home, old, new)
    replace_watches(home.db, [Watch(new.series, new.title, "hourly", 3600)])
    ailing = Sighting(id="B7", pool="p", at=1, address="", state="set_aside", reason="it hangs")
    with home.db.write() as connection:
        connection.execute(update(schema.watches).values(since=time.time() - 10**6))
        devices.save_sightings(connection, "p", [ailing])

    news, _, results = words(client.get("/")).partition("Latest results")

    assert "Needs attention 4" in news
    assert "regression mv3 xnnpack_q8 threads=4 on pixels latency +10.0 %" in news
    assert "failing broken xnnpack_q8 threads=4 on pixels It crashed." in news
    assert "No trusted result for 2 d, though hourly should run every 60 min." in news
    assert "set aside B7 in p It hangs." in news
    assert "11.0 ms 11.0–11.0" in results


def test_it_is_quiet_about_what_is_settled_or_unconfirmed(home, client):
    results = [measured(hours) for hours in (5, 4, 3, 2)]
    save_results(home.db, [*results, failed(30), failed(200, model="long_ago")])
    store_change(home, *results[:2], acknowledged_at=now())
    store_change(home, *results[1:3], status="dismissed")
    store_change(home, *results[2:], status="suspected")

    assert "all quiet" in (said := words(client.get("/")))
    assert "1 unconfirmed change " in said


def test_a_failure_in_the_night_is_told_though_the_next_run_passed(home, client):
    save_results(home.db, [failed(9), failed(7), measured(5)])
    assert "2 times in a day. It has run since." in words(client.get("/"))


def test_the_latest_value_is_a_trusted_one_and_missing_is_a_dash(home, client):
    hot = measured(1, 99, trusted=False)
    save_results(home.db, [measured(2, 12), hot, failed(1, model="never")])

    said = words(client.get("/")).partition("Latest results")[2]

    assert "12.0 ms 12.0–12.0 60 min ago untrusted" in said
    assert "99" not in said
    assert "free clocks – 60 min ago failed" in said


def test_many_series_are_paged_and_filters_outlast_the_page(home, client):
    many = [measured(1, model=f"net{number:03}") for number in range(103)]
    save_results(home.db, [*many, measured(1, model="a_100%")])

    second = words(client.get(link(client.get("/?q=NET"), "Next")))

    assert "103 series" in second
    assert [f"net{n:03}" in second for n in (99, 100, 102)] == [False, True, True]
    assert "1 series" in words(client.get("/", params={"q": "%"}))


def test_imported_series_come_after_measured_ones(home, client):
    imported = [measured(1, pool="a", runtime="imported", params={"n": n}) for n in range(101)]
    save_results(home.db, [*imported, measured(1, model="own")])

    said = words(client.get("/"))

    assert said.index("own xnnpack_q8") < said.index("a (imported)")
