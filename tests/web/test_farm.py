import time

from coldlap.core.device import Reading, Sighting
from coldlap.core.lap import Conditions
from coldlap.core.lease import Claim
from coldlap.store import devices, farm, leases
from coldlap.store.activity import Held, times_held
from coldlap.web.farm import spells_of
from tests.support.cli import eventually
from tests.web.reading import figure, words


def test_the_timeline_covers_its_time_with_measuring_cooling_and_idle():
    readings = [
        Reading(200, 39, worked_s=100),
        Reading(300, 35),
        Reading(400, 32),
        Reading(500, 30),
    ]
    held = [Held(-50, 200), Held(800, 4000, by_hand=True)]

    assert spells_of(held, readings, 33, 0, 1000) == [
        ("measuring", 0, 200),
        ("cooling", 200, 400),
        ("idle", 400, 800),
        ("by hand", 800, 1000),
    ]


def test_cooling_between_laps_shows_inside_the_lease():
    readings = [Reading(10, 36, worked_s=10), Reading(70, 37, worked_s=20)]
    spells = spells_of([Held(0, 100)], readings, 33, 0, 100)
    assert spells == [("measuring", 0, 10), ("cooling", 10, 50), ("measuring", 50, 100)]


def test_nothing_is_assumed_across_a_silence():
    held, readings = [Held(0, 30)], [Reading(30, 40), Reading(5000, 25)]
    assert spells_of(held, readings, 33, 0, 6000) == [("measuring", 0, 30), ("idle", 30, 6000)]


def test_a_lease_whose_holder_vanished_ends_at_its_expiry(home):
    with home.db.write() as connection:
        lease = leases.grant(connection, "A", Claim(holder="job"), 0)
    leases.release(home.db, lease)
    assert times_held(home.db, 0) == {"A": [Held(lease.started_at, lease.expires_at)]}


def test_it_shows_states_holders_the_time_until_ready_and_the_queue(home, client):
    at = time.time()
    warm = Sighting(id="A", pool="p", at=at - 600, address="", state="cooling", limit_c=33)
    warm = warm.but(ready_in_s=600 + 5.4 * 3600, conditions=Conditions(skin_c=38.25))
    with home.db.write() as connection:
        devices.save_sightings(connection, "p", [warm, warm.but(id="B")])
        devices.add_reading(connection, "A", Reading(at - 600, 38.25))
        leases.grant(connection, "B", Claim(holder="Ann"), 3600, by_hand=True)
        leases.join(connection, Claim(holder="a nightly job", scheduled=True), 0, 3600)
        leases.join(connection, Claim(holder="an urgent job"), 3600, 3600)

    said = words(page := client.get("/farm"))

    assert "A cooling p 38.2 °C limit 33.0 °C Ready in about 5 h." in said
    assert "B leased p 38.2 °C limit 33.0 °C Held by Ann" in said
    assert "1 an urgent job on demand" in said
    assert "2 a nightly job scheduled" in said
    assert figure(page, "temperatures")[1]["A"]["y"] == [38.2, None]
    assert figure(page, "timeline")[1].keys() == {"by hand", "idle"}
    assert client.get("/api/farm").json()["units"][-2]["ready_in_s"] <= 5.4 * 3600


def test_device_farm_minutes_stand_against_the_cap_in_the_pools_file(lab, home, client):
    names = dict.fromkeys(("name", "run", "job", "batch", "project", "target"), "x")
    pool, limits = "google_pixel_8_public", {"timeout_minutes": 90, "minutes": 75}
    with home.db.write() as connection:
        farm.add(connection, farm.Booking(**names, **limits, pool=pool, private=False, slots=[0]))
    assert f"{pool} 75 of 240 min" in words(client.get("/farm"))

    file = lab / f"devices/{pool}.yaml"
    file.write_text(file.read_text().replace("minutes_per_day: 240", "minutes_per_day: 70"))
    assert f"{pool} 75 of 70 min spent" in words(client.get("/farm"))

    file.write_text("kind: nonsense")
    assert f"{pool} 75 min" in words(client.get("/farm"))


def test_looking_at_the_farm_asks_the_phones(bench, client):
    bench.add()
    eventually(lambda: "SIM1 ready Google Pixel 3" in words(client.get("/farm")))
