from fastapi.testclient import TestClient

from coldlap import api
from coldlap.lab.lab import Lab
from coldlap.store.results import save_results
from coldlap.store.series import list_series
from coldlap.web.actions import again
from coldlap.web.app import create_app
from tests.support.labs import edit
from tests.web.reading import words
from tests.web.story import measured


def test_a_switch_stays_in_the_series_that_has_it_as_a_number(lab, home):
    edit(lab / "models/tiny.yaml", {"{layers: 2}": "{big: no}"})
    about = {"model": "tiny", "pool": "adb"}
    results = [measured(2, params={"big": 1}, **about), measured(1, params={"big": True}, **about)]
    save_results(home.db, results)
    (series,) = list_series(home.db)
    for each in (series, *results):
        (job,) = api.plan(api.request(**again(Lab(lab), each))).jobs
        assert job.params["big"] is True


def test_the_measure_page_offers_the_rest_and_says_what_is_broken(lab, home):
    (lab / "models/bad.yaml").write_text("source: [")
    client = TestClient(create_app(home, Lab(lab)), base_url="http://127.0.0.1")
    page = words(client.get("/measure"))
    assert "bad.yaml:1: this is not YAML" in page
    assert "tiny" in page
