from datetime import timedelta

import pytest

from coldlap.core.errors import InputError
from coldlap.core.lease import Claim
from coldlap.judge.figures import metrics_of
from coldlap.measure.record import record
from coldlap.store import leases, outbox
from coldlap.store.home import Home
from coldlap.store.results import iter_results, save_results
from coldlap.store.series import list_series
from coldlap.store.upkeep import back_up, restore
from coldlap.system.clock import now
from tests.support.cli import coldlap_here
from tests.support.results import a_lap, a_result


def a_token(db):
    with db.write() as connection:
        lease = leases.grant(connection, "phone", Claim(holder="job"), 60)
    leases.release(db, lease)
    return lease.token


def contents(db):
    with db.read() as connection:
        last_end = leases.last_end(connection, "phone")
    return list(iter_results(db)), list_series(db), last_end, outbox.backlog(db)


def test_a_store_moves_to_postgresql_and_back_whole(home, postgres_url, tmp_path):
    for model in ("mv3", "é<b>"):
        record(home, a_result(model=model))
    tokens, before = [a_token(home.db), a_token(home.db)], contents(home.db)
    moved, back = Home(tmp_path / "moved", postgres_url), Home(tmp_path / "back")
    for source, target in ((home, moved), (moved, back)):
        assert back_up(source.db, source.path / "backup.db")["results"] == 2
        restore(target.db, source.path / "backup.db")
        assert contents(target.db) == before
    assert outbox.claim_next(back.db) == outbox.claim_next(home.db)
    assert min(a_token(moved.db), a_token(back.db)) > max(tokens)


def test_nothing_is_overwritten_by_a_backup_or_a_restore(home, tmp_path):
    save_results(home.db, [a_result()])
    back_up(home.db, file := tmp_path / "backup.db")
    with pytest.raises(InputError, match="not overwritten"):
        back_up(home.db, file)
    with pytest.raises(InputError, match="already has"):
        restore(home.db, file)
    file.write_text("notes")
    with pytest.raises(InputError, match="is not a coldlap store"):
        restore(Home(tmp_path / "new").db, file)


def test_pruning_old_samples_changes_no_figure(any_home, monkeypatch):
    laps = tuple(a_lap().but(samples_ms=(1.0, 2.0 + n, 9.0)) for n in range(6))
    old, new = (a_result(laps=laps, ended_at=now() - timedelta(days=days)) for days in (100, 80))
    save_results(any_home.db, [old, new])
    monkeypatch.setenv("COLDLAP_KEEP_SAMPLES", "90d")
    replies = [coldlap_here("store", "prune", "--json").json for _ in range(2)]
    assert [each["pruned"]["results"] for each in replies] == [1, 0]
    thinned, kept = iter_results(any_home.db)
    assert kept == new
    assert {(len(lap.samples_ms), lap.pruned_samples) for lap in thinned.laps} == {(1, 3)}
    assert metrics_of(thinned.laps) == metrics_of(laps)
