import random

import pytest

from coldlap.store.changes import list_changes
from coldlap.store.results import save_results
from coldlap.system.clock import now
from coldlap.web import site
from tests.support.cli import coldlap, eventually
from tests.web.reading import words
from tests.web.story import NEW, OLD, measured, store_change, tell


@pytest.fixture
def stepped(home):
    """A step that no run has judged, a change that was acknowledged, and a dismissed one."""
    noise = random.Random(1)
    levels = [(10, OLD)] * 15 + [(12, NEW)] * 15
    step = [measured(40 - i, noise.gauss(ms, 0.01), c) for i, (ms, c) in enumerate(levels)]
    others = [measured(hours, model="other") for hours in (3, 2, 1)]
    save_results(home.db, [*step, *others])
    store_change(home, *others[:2], acknowledged_at=now())
    store_change(home, *others[1:], status="dismissed")


def test_the_page_lists_what_the_command_lists_and_each_can_be_acknowledged(stepped, client):
    ids = [change["id"] for change in coldlap("changes", "--json").json["changes"]]

    page = client.get("/changes")

    assert len(ids) == page.text.count('href="/changes/') == 2
    assert "Changes 3" in words(client.get("/changes?show=all"))
    assert "Changes 1" in words(client.get("/changes?show=open"))
    for each in ids:
        assert f'href="/changes/{each}"' in page.text
        assert "Undo" in words(client.post("/actions/acknowledge", data={"change": each}))


def test_a_large_store_is_searched_while_the_page_says_so(stepped, client, monkeypatch):
    monkeypatch.setattr(site, "MOST_RESULTS_WHILE_WAITING", 0)

    assert "Changes 1 Found" in (first := words(client.get("/changes")))
    assert "still being searched" in first
    eventually(lambda: client.get("/api/changes").json()["complete"])
    assert "Changes 2 Found" in words(client.get("/changes"))


def test_an_acknowledgement_takes_a_note_names_nobody_unasked_and_can_be_undone(home, client):
    form = {"change": tell(home).change.id}

    done = words(client.post("/actions/acknowledge", data=form | {"note": "<b>known"}))
    assert "acknowledged without a name" in done
    assert "acknowledged with <b>known" in done

    client.post("/actions/acknowledge", data=form | {"undo": "true"})
    (change,) = list_changes(home.db)
    assert (change.is_open_regression, change.acknowledged_note) == (True, None)


def test_the_command_takes_a_note_and_undoes(home):
    change = tell(home).change

    assert coldlap("acknowledge", change.id, "--note", "known").status == 0
    assert list_changes(home.db)[0].acknowledged_note == "known"
    assert "not acknowledged" in coldlap("acknowledge", change.id, "--undo").out
    assert list_changes(home.db)[0].is_open_regression
