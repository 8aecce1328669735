import time

from sqlalchemy import update

from coldlap.core.device import Sighting
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device
from coldlap.store import devices, schema
from coldlap.store.results import save_results
from coldlap.store.series import Watch, replace_watches
from coldlap.system.clock import now
from tests.web.reading import link, words
from tests.web.story import NEW, failed, measured, store_change, tell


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

    news, _, results = words(client.get("/")).partition("Scheduled models")

    assert "Needs attention 4" in news
    assert "regression mv3 xnnpack_q8 threads=4 on pixels latency +10.0 %" in news
    assert "failing broken xnnpack_q8 threads=4 on pixels It crashed." in news
    assert "No trusted result for 2 d, though hourly should run every 60 min." in news
    assert "set aside B7 in p It hangs." in news
    assert "11.0 ms +10.0 % regression" in results


def test_a_step_that_nobody_has_looked_at_is_news_on_the_page_and_in_the_api(home, client):
    save_results(home.db, [measured(60 - n, 10 + n % 3 / 50) for n in range(30)])
    save_results(home.db, [measured(30 - n, 15 + n % 3 / 50, NEW) for n in range(20)])
    assert len(client.get("/api/attention").json()["suspected"]) == 1
    assert "suspected mv3 xnnpack_q8 threads=4 on pixels latency +49" in words(client.get("/"))


def test_scheduled_models_stand_against_pools_and_one_commit_takes_one_row(home, client):
    phone = Device(id="A", product="Google Pixel 8", os="Android 15")
    rates = {f"{name}_tokens_per_s": Estimate(median=50) for name in ("prefill", "decode")}
    chat = measured(1, model="chat", metrics=rates, unit=phone)
    watched = [Watch(chat.series, chat.title, "hourly", 10**6)]
    for pool in ("pixels", "boards"):
        old, new = measured(200, pool=pool), measured(1, 11, NEW, pool=pool, unit=phone)
        save_results(home.db, [old, new])
        store_change(home, old, new)
        watched.append(Watch(new.series, new.title, "hourly", 10**6))
    save_results(home.db, [chat, measured(1, model="once"), measured(1, runtime="imported")])
    replace_watches(
        home.db, [*watched, Watch("new", "late q8 threads=4 on boards", "daily", 10**6)]
    )

    news, _, table = words(client.get("/")).partition("Scheduled models")

    assert "Needs attention 1 regression 2 series" in news
    assert "Model Google Pixel 8 boards Google Pixel 8 pixels" in table
    assert "prefill 50.0 tokens/s decode 50.0 tokens/s steady late q8 not run yet" in table
    assert table.count("11.0 ms +10.0 % regression") == 2
    assert "once" not in table
    assert "once" in words(client.get("/series"))


def test_it_is_quiet_about_what_is_settled_or_a_doubtful_gain(home, client):
    results = [measured(hours) for hours in (5, 4, 3, 2)]
    save_results(home.db, [*results, failed(30), failed(200, model="long_ago")])
    store_change(home, *results[:2], acknowledged_at=now())
    store_change(home, *results[1:3], status="dismissed")
    store_change(home, *results[2:], status="suspected", ratio=0.9)

    assert "all quiet" in (said := words(client.get("/")))
    assert said.endswith("1 unconfirmed change")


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

    said = words(client.get("/series"))

    assert "imported)" not in words(client.get("/"))
    assert said.index("own xnnpack_q8") < said.index("a (imported)")
