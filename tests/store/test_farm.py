from datetime import UTC, datetime

import pytest

from coldlap.store import farm as ledger
from coldlap.store.farm import Booking

ELSEWHERE = "1@another machine"


@pytest.fixture
def db(any_home):
    return any_home.db


def book(db, name, **changes):
    usual = {"pool": "pixels", "private": False, "run": "run", "job": name, "batch": "batch"}
    usual |= {"slots": (0, 1), "project": "p", "target": "t", "timeout_minutes": 17, "minutes": 20}
    with db.write() as connection:
        booking = ledger.add(connection, Booking(name=name, **usual))
    return ledger.amend(db, booking, **changes) if changes else booking


def test_a_run_counts_at_its_most_until_it_is_settled_and_only_on_its_day(db):
    today = book(db, "open").booked_at
    ledger.settle(db, book(db, "settled", run="other"), 4.5, 4)
    book(db, "yesterday", booked_at=today - 86_400)
    book(db, "apart", pool="iphones")
    with db.read() as connection:
        assert ledger.spent(connection, "pixels", "run") == (40, 24.5)
    day = datetime.fromtimestamp(today, UTC).date()
    rows = [
        ((each.day - day).days, each.pool, each.minutes, each.metered_minutes)
        for each in ledger.usage(db)
    ]
    assert rows == [(-1, "pixels", 20, 0), (0, "iphones", 20, 0), (0, "pixels", 24.5, 4)]


def test_only_the_run_of_a_silent_watcher_is_taken_over_and_only_once(db):
    theirs = book(db, "theirs", process=ELSEWHERE)
    assert ledger.take_over(db, "new run", "mine", "batch", "t") == []
    ledger.amend(db, theirs, watched_at=theirs.watched_at - 3600)
    assert ledger.take_over(db, "new run", "mine", "batch", "another unit") == []
    [taken] = ledger.take_over(db, "new run", "mine", "batch", "t")
    assert (taken.name, taken.job, taken.run, taken.slots) == ("theirs", "mine", "new run", (0, 1))
    assert ledger.take_over(db, "third run", "third", "batch", "t") == []


def test_a_job_whose_program_changed_lets_its_old_run_go(db):
    book(db, "job")
    assert ledger.take_over(db, "run", "job", "another batch", "t") == []
    assert [(each.name, each.process) for each in ledger.unwatched(db, "pixels")] == [("job", None)]
