import re
import socket

import httpx
import pytest

from coldlap.lab.lab import Lab
from coldlap.store.changes import list_changes
from coldlap.store.results import save_results
from coldlap.store.series import list_series
from coldlap.system.network import CREDENTIALS
from coldlap.web.actions import again, in_pairs
from tests.support.cli import coldlap, eventually, start
from tests.web.reading import hidden_fields, words
from tests.web.story import measured, tell


@pytest.fixture
def acknowledge(home, client):
    change = tell(home).change

    def send(by="", **options):
        answer = client.post(
            "/actions/acknowledge", data={"change": change.id, "by": by}, **options
        )
        return answer, list_changes(home.db)[0].acknowledged_by

    return send


def test_an_acknowledged_change_leaves_the_overview(client, acknowledge):
    answer, by = acknowledge("Ann", headers={"Origin": "http://127.0.0.1"})

    assert by == "Ann"
    assert "acknowledged by Ann" in words(answer)
    assert "regression" not in words(client.get("/"))


def test_another_site_can_do_nothing(client, acknowledge):
    for headers in (
        {"Origin": "http://127.0.0.1:8000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.test", "Origin": "http://rebound.test"},
    ):
        answer, by = acknowledge(headers=headers)
        assert (answer.status_code, by) == (403, None), headers
    assert client.get("/actions/acknowledge").status_code == 405
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]


def test_with_credentials_set_all_but_health_needs_them(client, acknowledge, monkeypatch):
    monkeypatch.setenv(CREDENTIALS, "ann:sécret")

    assert client.get("/health").is_success
    for address in ("/", "/api/results", "/api/openapi.json", "/metrics"):
        assert client.get(address).status_code == 401
    for auth in (None, ("ann", "wrong")):
        answer, by = acknowledge(auth=auth)
        assert (answer.status_code, by) == (401, None)
    assert acknowledge(auth=("ann", "sécret"))[1] == "ann"


def test_it_will_not_serve_off_loopback_without_credentials_or_on_a_taken_port():
    open_to_all = coldlap("dashboard", "--host", "0.0.0.0", "--port", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        clash = coldlap("dashboard", "--port", taken.getsockname()[1])

    assert (open_to_all.status, clash.status) == (2, 2)
    assert CREDENTIALS in open_to_all.err
    assert "Choose another port" in clash.err


def test_the_dashboard_serves_alone_and_stops_cleanly(tmp_path):
    with start("dashboard", "--port", 0, log=(log := tmp_path / "dashboard.log")) as process:
        try:
            url = eventually(lambda: re.search(r"http://\S+", log.read_text()), 60, log.read_text)
            assert "No results yet" in httpx.get(url[0], timeout=60).text
        finally:
            process.terminate()
    assert (process.returncode, "Traceback" in log.read_text()) == (0, False)


def test_the_buttons_ask_for_the_very_series_that_they_stand_by(home):
    shared = {"pool": "adb", "params": {"threads": 2}}
    save_results(home.db, [measured(1, **shared), measured(1, config="xnnpack_fp32", **shared)])
    fp32, q8 = list_series(home.db)

    assert again(Lab.open(), fp32) == {
        "models": ["mv3"],
        "configs": ["xnnpack_fp32"],
        "pools": ["adb"],
        "runtime": "android",
        "weights": "seeded",
        "params": {"threads": [2]},
    }
    sides = {"a": "mv3:xnnpack_fp32@android", "b": "mv3:xnnpack_q8@android"}
    assert in_pairs(Lab.open(), fp32, q8) == sides | shared | {"weights": "seeded"}


def test_a_button_that_would_spend_device_minutes_asks_first(home, client):
    save_results(home.db, [result := measured(1, pool="google_pixel_8_public", params={})])
    form = {"series": result.series}

    asked = client.post("/actions/measure", data=form)
    agreed = client.post("/actions/measure", data=hidden_fields(asked))

    assert "device minutes in 1 Device Farm run" in words(asked)
    assert "Nothing has started yet" in words(asked)
    assert "No Prefect server runs" in words(agreed)


@pytest.mark.slow
def test_a_button_says_so_when_prefect_hangs(home, client, monkeypatch):
    save_results(home.db, [result := measured(1, pool="adb")])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/api")
        answer = client.post("/actions/measure", data={"series": result.series})

    assert answer.status_code == 503
    assert "does not answer (timed out)" in words(answer)


def test_an_action_that_cannot_start_says_why(home, client):
    known, unknown = measured(1, pool="adb"), measured(1, model="imported_net")
    save_results(home.db, [known, unknown])

    for action, form, why in (
        ("measure", {"series": known.series}, "No Prefect server runs. Start coldlap up"),
        ("measure", {"series": unknown.series}, "The lab lacks this model"),
        ("compare", {"a": "mv3", "b": "mv33", "pool": "host"}, "Did you mean 'mv3'?"),
    ):
        answer = client.post(f"/actions/{action}", data=form)
        assert answer.status_code == 400
        assert "Nothing was done" in words(answer)
        assert why in words(answer)
